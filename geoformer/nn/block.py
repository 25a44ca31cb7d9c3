"""The pre-norm residual block, with four slots that a config fills by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from torch import nn

from geoformer.nn.attention import CrossAttention, SelfAttention, WindowAttention
from geoformer.nn.deformable import DeformableAttention
from geoformer.nn.feed_forwards import Mlp, SwiGlu
from geoformer.nn.positions import DistanceBias, Position, Rotary
from geoformer.tokens import TokenSet

_POSITIONS = {"none": Position, "rope": Rotary, "alibi": DistanceBias}
_FEED_FORWARDS = {"mlp": Mlp, "swiglu": SwiGlu}
_NORMS = {"layer": nn.LayerNorm, "rms": nn.RMSNorm}


@dataclass(frozen=True)
class BlockConfig:
    """docs/training.md describes the choices. `scales` are in the unit of the tokens' coordinates."""

    mixer: Literal["self", "cross", "window", "shifted_window", "deformable"] = "self"
    position: Literal["none", "rope", "alibi"] = "rope"
    feed_forward: Literal["mlp", "swiglu"] = "mlp"
    norm: Literal["layer", "rms"] = "layer"
    heads: int = 4
    expansion: float = 2.0
    window: int = 8
    scales: tuple[float, float] = (16.0, 256.0)


class Block(nn.Module):
    """Tokens of `width` features in and out. The context's sets have `context_widths` features."""

    def __init__(self, config: BlockConfig, width: int, context_widths: Sequence[int] = ()) -> None:
        super().__init__()
        self.mixer_norm, self.mixer = _NORMS[config.norm](width), _mixer(config, width, context_widths)
        self.feed_norm = _NORMS[config.norm](width)
        self.feed_forward = _FEED_FORWARDS[config.feed_forward](width, round(config.expansion * width))

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = ()) -> TokenSet:
        features = tokens.features + self.mixer(replace(tokens, features=self.mixer_norm(tokens.features)), context)
        return replace(tokens, features=features + self.feed_forward(self.feed_norm(features)))


def _mixer(config: BlockConfig, width: int, context_widths: Sequence[int]) -> nn.Module:
    if min(config.heads, config.window, *config.scales) <= 0 or width % config.heads:
        raise ValueError(f"heads, window and scales must be above 0, and heads must divide the width of {width}")
    if config.mixer == "deformable":
        return DeformableAttention(width, config.heads, context_widths)
    if config.mixer == "cross" and set(context_widths) != {width}:
        raise ValueError(f"cross attention needs a context of width {width}, not {list(context_widths)}")
    position = _POSITIONS[config.position](config.heads, width // config.heads, config.scales)
    if config.mixer in ("window", "shifted_window"):
        return WindowAttention(width, config.heads, position, config.window, config.mixer == "shifted_window")
    return {"self": SelfAttention, "cross": CrossAttention}[config.mixer](width, config.heads, position)
