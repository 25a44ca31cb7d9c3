"""The part of a config's `data` that says what imagery files do not."""

from dataclasses import dataclass

from data_pipelines.imagery.scene import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Reading:
    bands: str | int | list[int | str] | None = None
    sensor: str | None = None
    crs: str | None = None
    resolution: float | None = None

    @property
    def options(self) -> ReadOptions:
        bands = str(self.bands) if isinstance(self.bands, int) else self.bands
        return ReadOptions.of(bands, self.sensor, self.crs, None, self.resolution)
