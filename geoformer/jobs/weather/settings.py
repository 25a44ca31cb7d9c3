"""The `data` of a weather config, and what it picks out of the files."""

from dataclasses import dataclass, field
from itertools import combinations
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from data_pipelines.dates import Period
from data_pipelines.errors import InputError
from data_pipelines.labels.splits import SPLITS
from data_pipelines.weather.fields import Channel, Weather
from data_pipelines.weather.quantities import level_in_name, quantity_named
from data_pipelines.weather.times import Times, parse_hours, span_text, within
from geoformer.jobs.weather.domain import Map, Role
from geoformer.runtime.configs import Paths

type Dates = Annotated[str, BeforeValidator(str)] | None


@dataclass(frozen=True)
class WeatherData:
    """docs/weather.md describes these."""

    files: Paths
    variables: list[str] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    statics: list[str] = field(default_factory=list)
    static_files: Paths = field(default_factory=list)
    weights: dict[str, Annotated[float, Field(gt=0)]] = field(default_factory=dict)
    train: Dates = None
    val: Dates = None
    test: Dates = None
    symmetries: list[Literal["mirror", "reverse"]] = field(default_factory=list)
    jitter: Annotated[float, Field(ge=0, le=1)] = 0.0
    chain: Annotated[int, Field(ge=1, le=100)] = 3
    chain_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    leads: list[Annotated[int, BeforeValidator(parse_hours)]] = field(default_factory=list)
    regrid: bool = False

    def splits(self, times: Times) -> dict[str, Times]:
        """What the config leaves out comes off the end of the training period, a tenth for each."""
        periods = {name: Period.parse(text) for name in SPLITS if (text := getattr(self, name))}
        for (first, one), (second, other) in combinations(periods.items(), 2):
            if one.first <= other.last and other.first <= one.last:
                raise InputError(f"data.{first} and data.{second} overlap, so scores would not be honest")
        splits = {name: times[within(times, period)] for name, period in periods.items()}
        if empty := [name for name, found in splits.items() if not len(found)]:
            raise InputError(
                f"data.{empty[0]}: {getattr(self, empty[0])} is not in the files, which have {span_text(times)}"
            )
        train = splits.get("train", np.setdiff1d(times, np.concatenate([times[:0], *splits.values()])))
        tenth = max(1, len(train) // 10)
        for name in ("val",) if periods else ("test", "val"):
            if name not in splits:
                train, splits[name] = train[:-tenth], train[-tenth:]
        return {"test": times[:0]} | splits | {"train": train}

    def maps(self, weather: Weather, hours: int) -> tuple[tuple[Map, ...], tuple[float, ...], int]:
        """The fields that change, the levels that they share, and how many quantities are on those."""
        roles: dict[str, Role] = dict.fromkeys(self.variables or self._all_variables(weather), "state")
        roles |= {name: "input" if name in self.inputs else "output" for name in (*self.inputs, *self.outputs)}
        chosen = {channel: role for name, role in roles.items() for channel in self._channels(weather, name)}
        if not set(chosen.values()) & {"state"}:
            raise InputError(f"{weather.name}: has no variable that changes in time and is both input and output")
        weather.check(list(chosen), regrid=self.regrid)
        weights = {
            channel: weight for name, weight in self.weights.items() for channel in self._channels(weather, name)
        }
        if unused := [channel.name for channel in weights if channel not in chosen]:
            raise InputError(f"data.weights: {unused[0]} is not among the variables")
        maps = [map_of(weather, channel, role, weights.get(channel, 1.0), hours) for channel, role in chosen.items()]
        by_name = {
            each.name: sorted(other.level for other in maps if other.name == each.name and other.level) for each in maps
        }
        levels = max(by_name.values(), key=len)
        upper = [name for name, own in by_name.items() if own == levels and len(levels) > 1]
        aloft = [
            each for level in levels for name in upper for each in maps if (each.name, each.level) == (name, level)
        ]
        return (*aloft, *(each for each in maps if each not in aloft)), tuple(levels) if upper else (), len(upper)

    def _all_variables(self, weather: Weather) -> list[str]:
        dated = (piece.quantity.name for piece in weather.pieces if piece.times is not None)
        others = {quantity_named(name).name for name in ("lsm", "orog", *self.statics, *self.inputs, *self.outputs)}
        return sorted(set(dated) - others)

    def _channels(self, weather: Weather, name: str) -> list[Channel]:
        """By our name for a quantity, any other, or the file's."""
        if found := level_in_name(name):
            return [Channel(found[0].name, found[1])]
        quantity = quantity_named(name)
        if not weather.levels_of(quantity.name):
            quantity = next((piece.quantity for piece in weather.pieces if piece.name == name), quantity)
        held = weather.levels_of(quantity.name)
        is_aloft = any(held) if held else quantity.aloft and bool(quantity.units)
        return [
            Channel(quantity.name, level) for level in (self.levels if is_aloft and self.levels else held or [None])
        ]


def map_of(weather: Weather, channel: Channel, role: Role, weight: float = 1.0, hours: int = 0) -> Map:
    """An accumulation is over `hours`."""
    piece = weather.holders(channel)[0]
    return Map(
        channel.name,
        channel.level,
        units=piece.quantity.units or piece.unit.base,
        hours=hours * (piece.hours != 0),
        role=role,
        weight=weight,
        signs=piece.quantity.signs,
        label=piece.name,
        label_units=piece.attrs.get("units", ""),
    )


def channels_of(maps: tuple[Map, ...] | list[Map]) -> list[Channel]:
    return [Channel(each.name, each.level, each.units, each.hours) for each in maps]
