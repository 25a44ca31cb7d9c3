"""The last blocks and the projections of CLIP's two towers, tuned on what the frozen blocks before them give."""

import copy
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from annotated_types import Interval
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.utils.checkpoint import checkpoint

from geoformer.nn.context import Clue, Context
from geoformer.tokenizers.clip import read_out
from geoformer.tokenizers.defaults import DEFAULT_MODEL

_CHUNK = 256


@dataclass(frozen=True)
class AlignerConfig:
    """docs/vision.md describes the choices. `fingerprint` is that of `clip`."""

    clip: str = DEFAULT_MODEL
    image_blocks: Annotated[int, Interval(ge=0)] = 1
    text_blocks: Annotated[int, Interval(ge=0)] = 1
    context: tuple[Clue, ...] = ()
    hidden: Annotated[float, Interval(ge=0, lt=1)] = 0.3
    sharpness: Annotated[float, Interval(gt=0)] = 15.0
    fingerprint: str = ""


def _last_blocks(transformer: Any, count: int) -> nn.Module:
    """Under the names that they have in CLIP, so that the weights load into it."""
    if count > (depth := len(transformer.resblocks)):
        raise ValueError(f"the tower has {depth} blocks, not {count}")
    tuned = nn.Module()
    tuned.resblocks = nn.ModuleDict(
        {str(at): copy.deepcopy(transformer.resblocks[at]) for at in range(depth - count, depth)}
    )
    return tuned


class Aligner(nn.Module):
    visual: Any
    transformer: Any

    def __init__(self, config: AlignerConfig, clip: Any) -> None:
        super().__init__()
        self.config, self.visual = config, nn.Module()
        self.visual.transformer = _last_blocks(clip.visual.transformer, config.image_blocks)
        self.visual.ln_post, self.visual.proj = (
            copy.deepcopy(clip.visual.ln_post),
            nn.Parameter(clip.visual.proj.clone()),
        )
        self.transformer = _last_blocks(clip.transformer, config.text_blocks)
        self.ln_final, self.text_projection = copy.deepcopy(clip.ln_final), nn.Parameter(clip.text_projection.clone())
        self.context = Context(config.context, clip.visual.proj.shape[1])
        self.float().requires_grad_(True)

    def images(self, tokens: Tensor, places: Tensor) -> Tensor:
        """Unit vectors from tokens [B, N, D] that start with the class token, and `places` as `Context` takes them."""
        first = _through(self.visual.transformer, tokens, tokens.new_zeros(len(tokens), dtype=torch.long), None)
        return self.context(normalize(self.visual.ln_post(first) @ self.visual.proj), places)

    def texts(self, tokens: Tensor, ends: Tensor) -> Tensor:
        """Unit vectors from tokens [B, N, D] with their end marks at `ends` [B]."""
        causal = torch.full((tokens.shape[1],) * 2, -torch.inf, device=tokens.device).triu(1)
        return normalize(self.ln_final(_through(self.transformer, tokens, ends, causal)) @ self.text_projection)

    def similarities(self, batch: dict[str, Tensor]) -> Tensor:
        """Cosines [images, texts]."""
        images = _chunked(self.images, batch["images"], batch["places"])
        return (images @ _chunked(self.texts, batch["texts"], batch["ends"]).T).float()

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """`pairs` [images, texts] counts how often each image has each distinct text, so no repeat is a negative."""
        logits, pairs = self.config.sharpness * self.similarities(batch), batch["pairs"]
        both = (logits + pairs.sum(dim=0).log()).log_softmax(dim=1) + logits.log_softmax(dim=0)
        return {"loss": -(both * pairs).sum() / pairs.sum() / 2}

    def rate_share(self, name: str) -> float:
        """The context starts from nothing, unlike the rest."""
        return 10.0 if name.startswith("context.") else 1.0


def _through(tuned: Any, tokens: Tensor, at: Tensor, mask: Tensor | None) -> Tensor:
    """Token `at` of each set after the blocks."""
    tokens, blocks = tokens.float(), list(tuned.resblocks.values())
    for block in blocks[:-1]:
        tokens = block(tokens, attn_mask=mask)
    if blocks:
        return read_out(blocks[-1], tokens, at, None if mask is None else mask[at])
    return tokens[torch.arange(len(tokens), device=at.device), at]


def _chunked(embed: Any, *inputs: Tensor) -> Tensor:
    """Activations are kept for one chunk at a time, so the loss spans a batch that would not fit in memory."""
    if len(inputs[0]) <= _CHUNK:
        return embed(*inputs)
    chunks = zip(*(each.split(_CHUNK) for each in inputs), strict=True)
    return torch.cat([checkpoint(embed, *chunk, use_reentrant=False) for chunk in chunks])
