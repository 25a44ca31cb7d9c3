"""OpenCLIP's towers as tokenizers. Both give unit vectors in one space."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, linear, normalize, scaled_dot_product_attention

from geoformer.tokenizers.templates import Templates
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
        output = self.visual(self._normalised(pixels))
        return output[0] if isinstance(output, tuple) else output

    def before(self, blocks: int, pixels: Tensor) -> Tensor:
        """A plain ViT's tokens [B, N, D] before its last `blocks`."""
        visual: Any = self.visual
        tokens, every = visual._embeds(self._normalised(pixels)), visual.transformer.resblocks
        for block in every[: len(every) - blocks]:
            tokens = block(tokens)
        return tokens

    def dense(self, pixels: Tensor) -> Tensor:
        """An embedding [B, patches, D] for each patch. In the last block, patches attend to those with like queries
        and nothing is added to that, which keeps what is local, as in ClearCLIP."""
        visual: Any = self.visual
        last = visual.transformer.resblocks[-1]
        projected = linear(last.ln_1(self.before(1, pixels)), last.attn.in_proj_weight, last.attn.in_proj_bias)
        queries, _, values = projected.unflatten(2, (3, last.attn.num_heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = scaled_dot_product_attention(queries, queries, values).transpose(1, 2).flatten(2)
        return visual.ln_post(last.attn.out_proj(mixed[:, 1:])) @ visual.proj

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels.to(self.mean.device) - self.mean) / self.std


def read_out(block: Any, tokens: Tensor, at: Tensor, mask: Tensor | None = None) -> Tensor:
    """What a residual block makes of the token `at` [B] of each set [B, N, D]. `mask` [B, N] is added to its logits.

    With one query, it is cheaper to project that query and its result than every token's key and value.
    """
    attention, sets = block.attn, torch.arange(len(tokens), device=tokens.device)
    dtype, by_head = attention.in_proj_weight.dtype, (3, attention.num_heads, -1)
    to_query, to_key, to_value = attention.in_proj_weight.unflatten(0, by_head)
    query_bias, _, value_bias = attention.in_proj_bias.unflatten(0, by_head)  # softmax drops the keys' bias
    normed = block.ln_1(tokens).to(dtype)
    query = (torch.einsum("bd,hcd->bhc", normed[sets, at], to_query) + query_bias) * to_key.shape[1] ** -0.5
    logits = torch.einsum("bhc,hcd->bhd", query, to_key) @ normed.mT
    mixed = (logits if mask is None else logits + mask[:, None]).softmax(dim=-1) @ normed
    token = tokens[sets, at] + attention.out_proj(
        (torch.einsum("bhd,hcd->bhc", mixed, to_value) + value_bias).flatten(1)
    )
    return token + block.mlp(block.ln_2(token).to(dtype))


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
        self.keeps_openings = self.skips_padding and all(
            type(block).__name__ == "ResidualAttentionBlock" for block in clip.transformer.resblocks
        )
        self._templates: dict[tuple[str, ...], Templates] = {}

    def fits(self, text: str) -> bool:
        """Whether the tower would see all of `text`: it does if one more word still changes the tokens."""
        return not torch.equal(*self.vocabulary([f"{text} x", f"{text} y"]))

    def forward(self, texts: Sequence[str]) -> TokenSet:
        """N sentences to [1, N, D]."""
        if self.skips_padding:
            x, ends = self.before(0, texts)
            features = self._projected(x[torch.arange(len(x)), ends])
        else:
            features = self.clip.encode_text(self.vocabulary(list(texts)))
        return TokenSet.of(Kind.TEXT, normalize(features.float())[None])

    def _projected(self, ends: Tensor) -> Tensor:
        x, projection = self.clip.ln_final(ends), self.clip.text_projection
        return projection(x) if isinstance(projection, nn.Module) else x if projection is None else x @ projection

    def before(self, blocks: int, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """A causal tower's tokens [N, words, D] before its last `blocks`, and where each sentence ends [N]."""
        words, every = self.vocabulary(list(texts)), self.clip.transformer.resblocks
        length = int(words.argmax(dim=1).max()) + 1
        tokens = self.clip.token_embedding(words[:, :length]) + self.clip.positional_embedding[:length]
        for block in every[: len(every) - blocks]:
            tokens = block(tokens, attn_mask=self.clip.attn_mask[:length, :length])
        return tokens, words.argmax(dim=1)

    @torch.no_grad()
    def phrases(self, phrases: Sequence[str], templates: Sequence[str]) -> Tensor:
        """Unit vectors [phrases, D], each the mean over the phrase set in every template."""
        if len(phrases) == 1 and self.keeps_openings:
            if (key := tuple(templates)) not in self._templates:
                self._templates[key] = Templates(self.clip, self.vocabulary, key)
            features = normalize(self._projected(self._templates[key].ends(phrases[0])).float())
        else:
            texts = [template.replace("{}", phrase) for phrase in phrases for template in templates]
            features = self(texts).features[0]
        return normalize(features.unflatten(0, (len(phrases), -1)).mean(dim=1))
