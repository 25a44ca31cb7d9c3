"""From one state to the forecast at each lead, by the fewest steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from geoformer.jobs.weather.model import WeatherConfig, WeatherModel


@lru_cache(maxsize=8)
def last_steps(steps: tuple[int, ...], longest_lead: int) -> dict[int, int]:
    """For each lead that `steps` reach, the last of the fewest that add up to it. The longest come first."""
    counts, last = {0: 0}, {}
    for lead in range(min(steps), longest_lead + 1, min(steps)):
        counts[lead], last[lead] = min((counts[lead - step] + 1, step) for step in steps if step <= lead)
    return last


def _sources(config: WeatherConfig, longest_lead: int) -> dict[int, list[int]]:
    """For each lead, the one or two that it is a step from. A long step and a chain of short ones err differently."""
    return {
        lead: [0, lead - config.shortest] if config.blend and lead == step > config.shortest else [lead - step]
        for lead, step in last_steps(config.steps, longest_lead).items()
    }


@dataclass(frozen=True)
class Rollout:
    """Forecasts from `times` [B] that have yet to reach `leads`, in rising hours. `known` is as the model takes it.

    `states` are those by lead that later steps start from.
    """

    states: dict[int, Tensor]
    times: Tensor
    known: Tensor
    leads: Sequence[int]

    def __reduce__(self) -> tuple[Any, ...]:
        """The process that gets it may have no GPU."""
        return Rollout, ({lead: each.cpu() for lead, each in self.states.items()}, self.times, self.known, self.leads)

    @torch.inference_mode()
    def advance(self, model: WeatherModel, count: int) -> tuple[dict[int, Tensor], Rollout]:
        """The values [B, C, H, W] at the next `count` leads, and the rest of the rollout."""
        sources, needed = _sources(model.config, self.leads[-1]), set(self.leads)
        for lead in reversed(sources):
            if lead in needed:
                needed.update(start for start in sources[lead] if start not in self.states)
        final_uses = {start: lead for lead in sorted(needed) for start in sources[lead]}
        device, wanted, values = model.mean.device, self.leads[:count], {}
        states = {lead: each.to(device) for lead, each in self.states.items()}
        times, known = self.times.to(device), self.known.to(device)
        for lead in sorted(each for each in needed if each <= wanted[-1]):
            for part, start in enumerate(sources[lead]):
                hours, parts = lead - start, len(sources[lead])
                later = model.advance(states[start], times + start, hours, known | (start > 0), part, parts)
                states[lead] = states[lead].lerp(later, 0.5) if part else later
            if lead in wanted:
                values[lead] = model.values(states[lead][:, -1], times + lead)
            states = {each: kept for each, kept in states.items() if final_uses.get(each, 0) > lead}
        return values, replace(self, states=states, leads=self.leads[count:])
