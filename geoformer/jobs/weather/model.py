"""The weather model: anomalies at a few times in, and those a step later out."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from geoformer.jobs.weather.domain import WHOLE_YEAR, Domain, Role
from geoformer.jobs.weather.transformer import EarthTransformer, TransformerConfig
from geoformer.jobs.weather.views import View
from geoformer.nn.norms import CONDITION_WIDTH

_YEAR = 365.2425 * 24
_EARLIER_WEIGHT = 0.3  # in the loss, of the times that are predicted only to be the next step's history
_MOST_VIEWS = 256
# Signs in the views of the sine and cosine of latitude, of local time once and twice, and of the year,
# and then of eastness and of two flags.
_CLOCK_SIGNS = ((-1, 1), (1, 1), (1, -1), (1, 1), (1, -1), (1, 1), (-1, 1), (-1, 1), (1, -1), (1, 1), (1, 1))


@dataclass(frozen=True)
class WeatherConfig(TransformerConfig):
    """`steps` are in hours. The model sees `history` times, the shortest step apart. Training fills in `domain`.

    With `blend`, a lead that is one long step away gives half of its `views` to a short step from the lead before.
    """

    steps: tuple[int, ...] = (6, 24)
    history: int = 2
    views: int = 1
    blend: bool = False
    domain: Domain = field(default_factory=Domain)

    @property
    def shortest(self) -> int:
        return min(self.steps)

    @property
    def offsets(self) -> list[int]:
        """The hours of the times that the model sees, counted from the last."""
        return [self.shortest * back for back in range(1 - self.history, 1)]


class WeatherModel(nn.Module):
    """A state [B, history, C, H, W] is anomalies from the mean for that hour of the day, in spreads.

    Times are float64 hours since 1970. Training fills the buffers:

    Attributes:
        mean: [hours, C, H, W], NaN where cells are always missing.
        monthly: [12, hours, C, H, W], or empty. It serves only to score forecasts.
        spreads: [C], of the anomalies.
        memory: [multiples of the shortest step, C]: how much of an anomaly is left after that long. The network
            predicts the rest, which keeps long forecasts near the climate.
        statics: [S, H, W], standardised.
    """

    mean: Tensor
    monthly: Tensor
    spreads: Tensor
    memory: Tensor
    statics: Tensor

    def __init__(self, config: WeatherConfig, pretrained: bool = False) -> None:
        super().__init__()
        if not config.steps or config.shortest < 1 or any(step % config.shortest for step in config.steps):
            raise ValueError("steps must be hours, each a multiple of the shortest")
        if config.history < 1 or not 1 <= config.views <= _MOST_VIEWS:
            raise ValueError(f"history must be at least 1, and views from 1 to {_MOST_VIEWS}")
        if config.blend and config.views < 2:
            raise ValueError("blend needs two views or more")
        self.config, domain, lattice = config, config.domain, config.domain.lattice
        count, shape = len(domain.maps), (len(lattice.latitudes), len(lattice.longitudes))
        self.aloft = domain.upper * len(lattice.levels)
        sizes = count - self.aloft, domain.upper
        inputs = [(config.history + 1) * size for size in sizes]
        inputs[0] += len(domain.statics) + len(_CLOCK_SIGNS)
        outputs = config.history * sizes[0], config.history * sizes[1]
        self.transformer = EarthTransformer(config, lattice, (inputs[0], inputs[1]), outputs)
        self.register_buffer("mean", torch.zeros(len(domain.hours), count, *shape))
        self.register_buffer("monthly", torch.zeros(12 * domain.by_month, *self.mean.shape))
        self.register_buffer("spreads", torch.ones(count))
        self.register_buffer("memory", torch.zeros(max(config.steps) // config.shortest + 1, count))
        self.register_buffer("statics", torch.zeros(len(domain.statics), *shape))

    @property
    def climatology(self) -> Tensor:
        """[12 or 1, hours, C, H, W]."""
        return self.monthly if len(self.monthly) else self.mean[None]

    def hour_slots(self, times: Tensor) -> Tensor:
        """The nearest of the climatology's hours."""
        return ((times[..., None] - times.new_tensor(self.config.domain.hours) + 12) % 24 - 12).abs().argmin(dim=-1)

    def means(self, times: Tensor) -> Tensor:
        """[..., C, H, W] for `times` [...]."""
        return self.mean[self.hour_slots(times)]

    def anomalies(self, values: Tensor, times: Tensor) -> Tensor:
        """Zero where values are missing."""
        return ((values - self.means(times)) / self.spreads[:, None, None]).nan_to_num_()

    def values(self, anomalies: Tensor, times: Tensor) -> Tensor:
        return torch.addcmul(self.means(times), anomalies, self.spreads[:, None, None])

    def forward(self, state: Tensor, times: Tensor, hours: int, known: Tensor, view: View | None = None) -> Tensor:
        """The state `hours` after `times` [B]. Where `known` [B] is false, only the last time of `state` is."""
        if not known.all():
            state = torch.where(known.view(-1, 1, 1, 1, 1), state, state[:, -1:])
        angles = math.log2(hours / self.config.shortest) * 0.4 * torch.arange(1, 1 + CONDITION_WIDTH // 2)
        condition = torch.cat([angles.sin(), angles.cos()]).to(state.device) / 2
        surface, upper = self.transformer(*self._inputs(state, times, known, view), condition)
        news = self._joined(surface, upper, view)
        seen, moves, later = self._lacks_role("output"), self._lacks_role("input"), []
        for new, lead in zip(news.unbind(1), self._leads(hours), strict=True):
            kept = 1 - moves + moves * seen * self.memory[max(lead, 0), :, None, None]
            later.append(state[:, lead - 1] if lead <= 0 else kept * state[:, -1] + (1 - kept**2).sqrt() * new)
        return torch.stack(later, dim=1) * self.mean[0].isfinite()

    def advance(self, state: Tensor, times: Tensor, hours: int, known: Tensor, part: int = 0, parts: int = 1) -> Tensor:
        """`forward`, averaged over the config's views, whose errors partly cancel; or over one of their `parts`."""
        if (config := self.config).views == 1:
            return self(state, times, hours, known)
        own = torch.arange(config.views, device=state.device).tensor_split(parts)[part]
        numbers = own.repeat(len(state))
        turned = numbers * (2 * config.patch[2] + 1) * config.domain.lattice.periodic
        view = View(turned, (numbers % 2 == 1) & config.domain.mirrors, numbers < 0)
        state, times, known = (each.repeat_interleave(len(own), dim=0) for each in (state, times, known))
        return self(state, times, hours, known, view).unflatten(0, (-1, len(own))).mean(dim=1)

    def _leads(self, hours: int) -> list[int]:
        """In shortest steps, of each time of the next state."""
        return [(hours + offset) // self.config.shortest for offset in self.config.offsets]

    def _lacks_role(self, role: Role) -> Tensor:
        """[C, 1, 1] of ones and zeros."""
        return self.spreads.new_tensor([each.role != role for each in self.config.domain.maps])[:, None, None]

    def _inputs(self, state: Tensor, times: Tensor, known: Tensor, view: View | None) -> tuple[Tensor, Tensor]:
        """For the surface and the levels: the last anomalies, their changes and the means; and masks and the clock."""
        domain, seen, means = self.config.domain, self._lacks_role("output"), self.means(times)
        landscape = ((means - means.nanmean(dim=(2, 3), keepdim=True)) / self.spreads[:, None, None]).nan_to_num_()
        changes = state.diff(dim=1) * (seen / (2 - 2 * self.memory[1, :, None, None]).sqrt())
        frames = torch.cat([state[:, -1:] * seen, changes, landscape[:, None]], dim=1)
        clock = self._clock(times, view.reversed if view else torch.zeros_like(known), ~known)
        setting = torch.cat([self.statics.expand(len(state), -1, -1, -1), clock], dim=1)
        if view:
            frames = view.apply(frames.flatten(1, 2), [each.signs for each in domain.maps] * frames.shape[1]).view_as(
                frames
            )
            setting = view.apply(setting, [*(each.signs for each in domain.statics), *_CLOCK_SIGNS])
        upper = frames[:, :, : self.aloft].unflatten(2, (len(domain.lattice.levels), domain.upper))
        return torch.cat([frames[:, :, self.aloft :].flatten(1, 2), setting], dim=1), upper.transpose(1, 2).flatten(
            2, 3
        )

    def _joined(self, surface: Tensor, upper: Tensor, view: View | None) -> Tensor:
        """The Transformer's outputs as [B, history, C, H, W], out of the view."""
        domain, history = self.config.domain, self.config.history
        upper = upper.unflatten(2, (history, domain.upper)).transpose(1, 2).flatten(2, 3)
        news = torch.cat([upper, surface.unflatten(1, (history, surface.shape[1] // history))], dim=2)
        if view:
            return view.apply(news.flatten(1, 2), [each.signs for each in domain.maps] * history, undo=True).view_as(
                news
            )
        return news

    def _clock(self, times: Tensor, *flags: Tensor) -> Tensor:
        """[B, 11, H, W]. A cycle that training did not see whole is left out, since it would only name the example."""
        domain, hours = self.config.domain, times[:, None, None]
        north, east = (
            self.spreads.new_tensor(each).deg2rad() for each in (domain.lattice.latitudes, domain.lattice.longitudes)
        )
        north = north[:, None]
        day, year = (hours % 24 * math.tau / 24).float() + east, (hours % _YEAR * math.tau / _YEAR).float()
        daily, yearly = north.cos() * (len(domain.hours) > 1), domain.seasons == WHOLE_YEAR
        maps = [north.sin(), 2 * north.cos() - 1]
        maps += [daily * wave(harmonic * day) for harmonic in (1, 2) for wave in (torch.sin, torch.cos)]
        maps += [
            yearly * year.sin(),
            yearly * year.cos(),
            torch.linspace(-2, 2, len(east)).to(east) * (not domain.lattice.periodic),
        ]
        return torch.stack(torch.broadcast_tensors(*maps, *(flag.float()[:, None, None] for flag in flags)), dim=1)

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The squared error by area along a chain of steps, as a share of that of fading the anomaly."""
        hours, times, known = int(batch["hours"]), batch["times"], batch["known"]
        view = View(batch["turned"], batch["mirrored"], batch["reversed"]) if "turned" in batch else None
        truth, leads = self.anomalies(batch["values"], times), self._leads(hours)
        truth = truth * batch["gains"].view(-1, 1, 1, 1, 1, 1) if view else truth
        shares = truth.new_tensor([each.weight * (each.role != "input") for each in self.config.domain.maps])
        by_time = truth.new_tensor([(lead > 0) * (1 if lead == leads[-1] else _EARLIER_WEIGHT) for lead in leads])
        weights = by_time[:, None] / by_time.sum() * shares / shares.sum()
        weights = weights / (1 - self.memory[[max(lead, 1) for lead in leads]] ** 2)
        state, errors = truth[:, 0], []
        for link in range(1, truth.shape[1]):
            state = self(state, times[:, link - 1, -1], hours, known if link == 1 else torch.ones_like(known), view)
            errors.append(
                (((state - truth[:, link]).square().mean(dim=(0, 4)) * batch["areas"]).sum(dim=2) * weights).sum()
            )
        return {"loss": torch.stack(errors).mean()}
