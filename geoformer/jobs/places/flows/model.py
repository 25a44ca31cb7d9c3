"""One token for each sensor, made from its recent and its usual readings."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.ground import Frame
from geoformer.tokens import Axis, Kind, TokenSet
from geoformer.waves import DAY_WIDTH, day_waves, is_weekend

_STEP_FEATURES, _TIME_WIDTH = 5, 16
_TIME_AXES = (Axis("step", "1"), Axis("lead", "1"))


@dataclass(frozen=True)
class FlowConfig:
    """docs/places.md describes the settings. Those from `sensors` on come from the training data."""

    past: int = 12
    future: int = 12
    width: int = 64
    depth: int = 3
    block: BlockConfig = BlockConfig("nearest", "rope", scales=(500.0, 20_000.0), drop_path=0.1)
    time_block: BlockConfig | None = None
    dropout: float = 0.1
    sensors: tuple[str, ...] = ()
    step_seconds: int = 300
    timezone: str | None = None
    zero_is_missing: bool = False
    has_links: bool = False
    shapes: tuple[str, ...] = ()

    @property
    def slots(self) -> int:
        """Steps in a day."""
        return max(86_400 // self.step_seconds, 1)


class Flow(nn.Module):
    """A batch is in the readings' units, with NaN for what is missing.

    past: [B, sensors, past]. future: [B, sensors, future].
    usual: [B, sensors, past + future], the means at those times on other days.
    seconds: float64 [B], the clock time of the last past step.
    """

    locations: Tensor
    links: Tensor
    usual: Tensor
    mean: Tensor
    spread: Tensor
    least: Tensor

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        if any(
            each and (each.needs_grid or each.mixer in ("cross", "deformable"))
            for each in (config.block, config.time_block)
        ):
            raise ValueError("sensors form no grid and have no context, so choose another mixer")
        if min(config.past, config.future) < 1:
            raise ValueError("past and future must be 1 or more")
        self.config, width, count = config, config.width, len(config.sensors)
        self.register_buffer("locations", torch.zeros(count, 2, dtype=torch.float64))
        self.register_buffer("links", torch.zeros((count * config.has_links,) * 2))
        self.register_buffer("usual", torch.zeros(2, config.slots, count))
        for name in ("mean", "spread", "least"):
            self.register_buffer(name, torch.ones(()))
        if config.time_block:
            self.time_embed = nn.Linear(_STEP_FEATURES, _TIME_WIDTH)
            self.time_block = Block(config.time_block, _TIME_WIDTH)
        each_step = _STEP_FEATURES + _TIME_WIDTH * bool(config.time_block)
        self.embed = nn.Linear(each_step * config.past + config.future, width)
        self.clock = nn.Linear(2 * DAY_WIDTH + 1, width)
        self.identity = nn.Parameter(0.1 * torch.randn(count, width))
        self.blocks = nn.ModuleList(Block(config.block, width) for _ in range(config.depth))
        self.drop = nn.Dropout(config.dropout)
        self.head = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, config.future))

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """The readings to come [B, sensors, future]."""
        past, usual = ((batch[name] - self.mean) / self.spread for name in ("past", "usual"))
        before, ahead = usual.split([self.config.past, self.config.future], dim=2)
        known = past.isfinite()
        past = before + carried_forward(past - before, torch.zeros_like(past))
        last = past[..., -1:]
        around = (self.links @ (past - before)).float() if self.config.has_links else torch.zeros_like(past)
        steps = torch.stack([past, 3 * (past - last), (~known).float(), before, around], dim=-1)
        if self.config.time_block:
            steps = torch.cat([steps, self._along_time(steps)], dim=-1)
        weekend, day = is_weekend(batch["seconds"]).float()[:, None], day_waves(batch["seconds"])
        clock = self.clock(torch.cat([day * weekend, day * (1 - weekend), weekend], dim=1))[:, None]
        features = self.embed(torch.cat([steps.flatten(2), ahead - before[..., -1:]], dim=2))
        sensors = Frame.around(self.locations).tokens(Kind.SENSOR, features[:1], self.locations[None])
        coords, mask, kinds = (
            each.expand(len(past), *each.shape[1:]) for each in (sensors.coords, sensors.mask, sensors.kinds)
        )
        tokens = TokenSet(features + self.drop(self.identity + clock), coords, sensors.axes, mask, kinds)
        for block in self.blocks:
            tokens = block(tokens)
        readings = (last + self.head(tokens.features).float()) * self.spread + self.mean
        return readings if self.training else readings.maximum(self.least)

    def _along_time(self, steps: Tensor) -> Tensor:
        features = self.time_embed(steps.flatten(0, 1))
        order = torch.arange(self.config.past).expand(features.shape[:2])
        tokens = TokenSet.of(Kind.SENSOR, features, torch.stack([order, order.flip(1)], -1), _TIME_AXES)
        return self.time_block(tokens).features.unflatten(0, steps.shape[:2])

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        known = batch["future"].isfinite()
        errors = (self(batch) - batch["future"].nan_to_num()) * known / self.spread
        # Errors grow with the lead. Unweighted, the far steps would drown the near ones.
        weights = torch.arange(1, self.config.future + 1, device=errors.device) ** -0.5
        return {"loss": (errors.square() * weights / weights.mean()).sum() / known.sum().clamp(min=1)}


def carried_forward(values: Tensor, otherwise: Tensor) -> Tensor:
    """Each NaN as the last number before it on the last axis, if there is one."""
    latest = (values.isfinite() * torch.arange(values.shape[-1], device=values.device)).cummax(dim=-1).values
    carried = values.gather(-1, latest)
    return carried.where(carried.isfinite(), otherwise)
