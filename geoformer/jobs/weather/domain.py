"""What a weather model takes from its training data, and keeps in its card."""

from dataclasses import dataclass
from typing import Literal

from geoformer.tokenizers.fields import Lattice

type Role = Literal["state", "input", "output", "static"]

WHOLE_YEAR = ((1, 366),)


@dataclass(frozen=True)
class Map:
    """One of the model's 2-D fields: a quantity on a `level` in hPa or on none, summed over `hours` unless 0.

    `weight` is its share of the loss, and `signs` its signs when latitudes are mirrored and when time runs backwards.
    `label` and `label_units` are the name and units that the training files gave it.
    """

    name: str
    level: float | None = None
    units: str = ""
    hours: int = 0
    role: Role = "state"
    weight: float = 1.0
    signs: tuple[int, int] = (1, 1)
    label: str = ""
    label_units: str = ""


@dataclass(frozen=True)
class Domain:
    """The grid, fields and times that a model is for.

    Attributes:
        maps: the fields that change. They start with `upper` quantities on each of the lattice's levels in turn.
        statics: the fields that do not.
        hours, by_month: the hours of the day that the climatology tells apart, and whether it does months.
        seasons: the first and last day of the year of each stretch that training saw.
        mirrors: whether it also saw the Earth with north and south swapped.
    """

    lattice: Lattice = Lattice((), (1.0, 0.0), (0.0, 1.0), periodic=False)  # noqa: RUF009
    maps: tuple[Map, ...] = (Map("msl"),)
    upper: int = 0
    statics: tuple[Map, ...] = ()
    hours: tuple[int, ...] = (0,)
    by_month: bool = False
    seasons: tuple[tuple[int, int], ...] = WHOLE_YEAR
    mirrors: bool = False
