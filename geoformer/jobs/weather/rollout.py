"""From one state to the forecast at each lead, by the fewest steps."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import torch
from torch import Tensor

from geoformer.jobs.weather.model import WeatherModel


@lru_cache(maxsize=8)
def last_steps(steps: tuple[int, ...], longest_lead: int) -> dict[int, int]:
    """For each lead that `steps` reach, the last of the fewest that add up to it. The longest come first."""
    counts, last = {0: 0}, {}
    for lead in range(min(steps), longest_lead + 1, min(steps)):
        counts[lead], last[lead] = min((counts[lead - step] + 1, step) for step in steps if step <= lead)
    return last


@torch.inference_mode()
def rollout(
    model: WeatherModel, state: Tensor, times: Tensor, known: Tensor, leads: Sequence[int]
) -> Iterator[tuple[int, Tensor]]:
    """Each of the `leads`, in rising hours, with its values [B, C, H, W]. It keeps only the states it needs."""
    last, needed = last_steps(model.config.steps, max(leads)), set(leads)
    for lead in reversed(last):
        if lead in needed and lead > last[lead]:
            needed.add(lead - last[lead])
    final_uses = {lead - last[lead]: lead for lead in sorted(needed)}
    states, wanted = {0: state}, set(leads)
    for lead in sorted(needed):
        start = lead - last[lead]
        states[lead] = model.advance(states[start], times + start, last[lead], known | (start > 0))
        if lead in wanted:
            yield lead, model.values(states[lead][:, -1], times + lead)
        states = {each: kept for each, kept in states.items() if final_uses.get(each, 0) > lead}
