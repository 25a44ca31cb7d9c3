"""The pre-norm residual block, with four slots that a config fills by name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from torch import Tensor, nn

from geoformer.nn.attention import CausalAttention, CrossAttention, LinearAttention, SelfAttention, WindowAttention
from geoformer.nn.correlation import AutoCorrelation
from geoformer.nn.deformable import DeformableAttention
from geoformer.nn.feed_forwards import Experts, Mlp, SwiGlu
from geoformer.nn.fourier import FourierMixer
from geoformer.nn.neighbours import NearestAttention
from geoformer.nn.norms import AdaptiveNorm
from geoformer.nn.positions import DistanceBias, Learned, Position, Rotary, Sinusoidal
from geoformer.nn.state_space import StateSpace
from geoformer.nn.tables import EarthBias, RelativeBias
from geoformer.tokens import TokenSet

_WINDOWED = ("window", "shifted_window")
_ATTENTIONS = {
    "self": SelfAttention,
    "cross": CrossAttention,
    "causal": CausalAttention,
    "linear": LinearAttention,
    "auto_correlation": AutoCorrelation,
}
_FEED_FORWARDS = {"mlp": Mlp, "swiglu": SwiGlu}
_NORMS = {"layer": nn.LayerNorm, "rms": nn.RMSNorm, "adaptive": AdaptiveNorm}


@dataclass(frozen=True)
class BlockConfig:
    """docs/training.md describes the choices. `scales` are in the unit of the tokens' coordinates."""

    mixer: Literal[
        "self", "cross", "causal", "linear", "window", "shifted_window", "deformable", "afno",
        "nearest", "auto_correlation", "state_space",
    ] = "self"  # fmt: skip
    position: Literal["none", "rope", "alibi", "sinusoidal", "learned", "relative", "earth"] = "rope"
    feed_forward: Literal["mlp", "swiglu", "experts"] = "mlp"
    norm: Literal["layer", "rms", "adaptive"] = "layer"
    heads: int = 4
    expansion: float = 2.0
    window: int | tuple[int, int, int] = 8
    scales: tuple[float, float] = (16.0, 256.0)
    drop_path: float = 0.0
    experts: int = 4
    neighbours: int = 16

    @property
    def needs_grid(self) -> bool:
        return self.mixer in (*_WINDOWED, "afno")

    @property
    def sides(self) -> tuple[int, int, int]:
        """A window's levels, rows and columns."""
        return (1, self.window, self.window) if isinstance(self.window, int) else self.window


class Block(nn.Module):
    """Tokens of `width` features in and out. The context's sets have `context_widths` features."""

    def __init__(self, config: BlockConfig, width: int, context_widths: Sequence[int] = ()) -> None:
        super().__init__()
        self.mixer_norm, self.mixer = _NORMS[config.norm](width), _mixer(config, width, context_widths)
        self.drop = nn.Dropout(config.drop_path)
        self.feed_norm = _NORMS[config.norm](width)
        self.feed_forward = _feed_forward(config, width)

    def forward(self, tokens: TokenSet, context: Sequence[TokenSet] = (), condition: Tensor | None = None) -> TokenSet:
        """`condition` is for adaptive norms."""
        given = () if condition is None else (condition,)
        normed = replace(tokens, features=self.mixer_norm(tokens.features, *given))
        features = tokens.features + self._dropped(self.mixer(normed, context))
        routed = (tokens.mask,) if isinstance(self.feed_forward, Experts) else ()
        change = self.feed_forward(self.feed_norm(features, *given), *routed)
        return replace(tokens, features=features + self._dropped(change))

    def _dropped(self, change: Tensor) -> Tensor:
        """In training, some sets skip a branch."""
        return change * self.drop(change.new_ones(len(change), 1, 1)) if self.training and self.drop.p else change


def _mixer(config: BlockConfig, width: int, context_widths: Sequence[int]) -> nn.Module:
    if min(config.heads, config.neighbours, *config.sides, *config.scales) <= 0 or width % config.heads:
        raise ValueError(
            f"heads, neighbours, window and scales must be above 0, and heads must divide the width of {width}"
        )
    if config.mixer == "deformable":
        return DeformableAttention(width, config.heads, context_widths)
    if config.mixer == "afno":
        return FourierMixer(width, config.heads)
    if config.mixer == "state_space":
        return StateSpace(width, config.heads)
    if config.mixer == "cross" and set(context_widths) != {width}:
        raise ValueError(f"cross attention needs a context of width {width}, not {list(context_widths)}")
    if config.mixer == "linear" and config.position == "alibi":
        raise ValueError("linear attention has no logits for alibi to bias")
    position = _position(config, width)
    if config.mixer in _WINDOWED:
        return WindowAttention(width, config.heads, position, config.sides, config.mixer == "shifted_window")
    if config.mixer == "nearest":
        return NearestAttention(width, config.heads, position, config.neighbours)
    return _ATTENTIONS[config.mixer](width, config.heads, position)


def _feed_forward(config: BlockConfig, width: int) -> nn.Module:
    hidden = round(config.expansion * width)
    if config.feed_forward == "experts":
        return Experts(width, hidden, config.experts)
    return _FEED_FORWARDS[config.feed_forward](width, hidden)


def _position(config: BlockConfig, width: int) -> Position:
    match config.position:
        case "none":
            return Position()
        case "rope":
            return Rotary(width // config.heads, config.scales)
        case "alibi":
            return DistanceBias(config.heads, config.scales)
        case "sinusoidal":
            return Sinusoidal(width, config.scales)
        case "learned":
            return Learned(width, config.scales)
    if config.mixer not in _WINDOWED:
        raise ValueError(f"the position {config.position} needs a window mixer")
    return {"relative": RelativeBias, "earth": EarthBias}[config.position](config.heads, config.sides)
