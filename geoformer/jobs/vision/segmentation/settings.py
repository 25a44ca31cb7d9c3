"""The `data` of a segmentation config."""

from dataclasses import dataclass, field

from geoformer.jobs.vision.sources import Metres
from geoformer.runtime.configs import OnePath, Paths
from geoformer.runtime.reading import Reading


@dataclass(frozen=True)
class Split:
    """`images` are of one date, or else `dates` lists those of each. `labels` are masks or polygon layers."""

    images: Paths = field(default_factory=list)
    dates: list[Paths] = field(default_factory=list)
    labels: Paths = field(default_factory=list)


@dataclass(frozen=True)
class SceneData(Reading):
    """docs/vision.md describes the settings."""

    train: Split = field(default_factory=Split)
    val: Split = field(default_factory=Split)
    test: Split = field(default_factory=Split)
    target: str | None = None
    classes: dict[int, str] | list[str] = field(default_factory=list)
    ignore: list[int] | int = field(default_factory=list)
    area: OnePath = ""
    block: Metres | None = None
