"""What we understood of one acquisition. These are plain values, so they can be sent to another process."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from data_pipelines.dates import Period
from data_pipelines.errors import InputError
from data_pipelines.grid import Grid
from data_pipelines.imagery.sensors import sensor_named


@dataclass(frozen=True)
class ReadOptions:
    """What the user says that the files do not. See docs/imagery.md."""

    bands: str | None = None
    sensor: str | None = None
    crs: str | None = None
    date: str | None = None
    resolution: float | None = None

    @classmethod
    def of(
        cls,
        bands: str | Sequence[int | str] | None,
        sensor: str | None,
        crs: object,
        date: object,
        resolution: float | None = None,
    ) -> ReadOptions:
        """From the spellings that the verbs accept."""
        words = bands if bands is None or isinstance(bands, str) else ",".join(map(str, bands))
        day = Period.parse(date if isinstance(date, datetime.date) else str(date)).first.isoformat() if date else None
        if resolution is not None and not 0 < resolution < math.inf:
            raise InputError(f"--resolution is in metres a pixel, above 0, not {resolution:g}")
        return cls(words, sensor and sensor_named(sensor), str(crs) if crs else None, day, resolution)

    @property
    def anywhere(self) -> ReadOptions:
        """With which a picture that has no place opens too, in pixels of a nominal metre."""
        return replace(self, resolution=self.resolution or 1)

    @property
    def for_masks(self) -> ReadOptions:
        """For masks that are given beside imagery, whose bands they do not share."""
        return replace(self, bands=None, sensor=None)


@dataclass(frozen=True)
class Band:
    """One band of one file. Its physical value is `scale * stored + offset`.

    `label` is what the file calls it, and `name` its common name if that is known.
    """

    path: str
    index: int
    grid: Grid
    dtype: str
    label: str
    name: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    nodata: float | None = None
    has_mask: bool = False
    palette: tuple[tuple[int, ...], ...] | None = None
    has_sidecars: bool = field(default=True, repr=False)  # a GIS may add one, which is no reason to start a run again

    @property
    def title(self) -> str:
        return f"{self.label} ({self.name})" if self.name and self.name != self.label.lower() else self.label


@dataclass(frozen=True)
class MaskBand:
    """A band that says which pixels hold a view of the ground."""

    band: Band
    kind: Literal["alpha", "scl", "qa_pixel", "bqa", "pixel_qa", "fmask"]

    def valid(self, values: NDArray[np.integer]) -> NDArray[np.bool_]:
        """False for fill, cloud and cloud shadow."""
        if self.kind == "alpha":
            return values > 0
        if self.kind == "scl":  # no data, defective, shadow, two grades of cloud, cirrus
            return ~np.isin(values, (0, 1, 3, 8, 9, 10))
        bits = {"qa_pixel": 0b11111, "bqa": 0b10001, "pixel_qa": 0b101001, "fmask": 0b1110}[self.kind]
        return values.astype(np.uint16) & bits == 0


@dataclass(frozen=True)
class Colour:
    """The bands to show, and `mix` [3, bands]: their weights in red, green and blue. With no mix, all are read."""

    bands: tuple[Band, ...]
    mix: tuple[tuple[float, ...], ...]
    description: str


@dataclass(frozen=True)
class Scene:
    """One file, or the files of a product that has one for each band.

    Attributes:
        name: the path or URL to store and show.
        files: what to open to get this scene again.
        colour: None if the colour bands cannot be known.
        naming: how the bands' names were learnt.
        is_picture: the bands are 8-bit and meant for the eye, so they are never stretched.
        is_reflectance: the bands' physical values are reflectances from 0 to 1.
        version: changes when a file does.
    """

    name: str
    files: tuple[str, ...]
    grid: Grid
    bands: tuple[Band, ...]
    colour: Colour | None
    mask: MaskBand | None
    naming: str
    is_picture: bool
    is_reflectance: bool
    date: datetime.date | None
    version: str
