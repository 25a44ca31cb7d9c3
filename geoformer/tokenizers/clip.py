"""OpenCLIP's towers as tokenizers. Both give unit vectors in one space."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from geoformer.tokens import Kind, TokenSet


class Normalised(nn.Module):
    """A vision tower that takes uint8 pixels. `mean` and `std` are [3, 1, 1] in pixel values."""

    mean: Tensor
    std: Tensor

    def __init__(self, visual: nn.Module, mean: Tensor, std: Tensor) -> None:
        super().__init__()
        self.visual = visual
        self.register_buffer("mean", mean)
        self.register_buffer("std", std)

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.visual((pixels.to(self.mean.device) - self.mean) / self.std)
        return output[0] if isinstance(output, tuple) else output


def resize(images: Sequence[Tensor], size: tuple[int, int]) -> Tensor:
    """uint8 images [3, H, W] of any sizes to [B, 3, *size], as OpenCLIP's bicubic preprocessing does it."""
    return torch.stack(
        [
            image if image.shape[1:] == size else interpolate(image[None], size, mode="bicubic", antialias=True)[0]
            for image in images
        ]
    )


class ImageTokenizer(nn.Module):
    """One token for each whole image."""

    def __init__(self, tower: nn.Module, size: tuple[int, int]) -> None:
        """`tower` maps uint8 pixels [B, 3, *size] to embeddings [B, D]."""
        super().__init__()
        self.tower, self.size = tower, size

    def forward(self, images: Sequence[Tensor]) -> TokenSet:
        """N uint8 images [3, H, W] to [1, N, D]."""
        return TokenSet.of(Kind.TILE, normalize(self.tower(resize(images, self.size)).float())[None])


class TextTokenizer(nn.Module):
    """One token for each whole sentence."""

    def __init__(self, clip: Any, vocabulary: Any) -> None:
        """`clip` is an OpenCLIP model and `vocabulary` its tokenizer."""
        super().__init__()
        self.clip, self.vocabulary = clip, vocabulary
        # A causal tower that is read at the end mark never sees the padding after it, which is most of a short text.
        self.skips_padding = getattr(clip, "text_pool_type", None) == "argmax" and clip.attn_mask is not None

    def fits(self, text: str) -> bool:
        """Whether the tower would see all of `text`: it does if one more word still changes the tokens."""
        return not torch.equal(*self.vocabulary([f"{text} x", f"{text} y"]))

    def forward(self, texts: Sequence[str]) -> TokenSet:
        """N sentences to [1, N, D]."""
        words = self.vocabulary(list(texts))
        if self.skips_padding:
            length = int(words.argmax(dim=1).max()) + 1
            x = self.clip.token_embedding(words[:, :length]) + self.clip.positional_embedding[:length]
            x = self.clip.transformer(x, attn_mask=self.clip.attn_mask[:length, :length])
            x = self.clip.ln_final(x[torch.arange(len(x)), words.argmax(dim=1)])
            projection = self.clip.text_projection
            features = (
                projection(x) if isinstance(projection, nn.Module) else x if projection is None else x @ projection
            )
        else:
            features = self.clip.encode_text(words)
        return TokenSet.of(Kind.TEXT, normalize(features.float())[None])
