"""Opening and checking the rasters that `roads` is given."""

import math
from dataclasses import dataclass
from pathlib import Path

from data_pipelines.area import Area
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.probability import open_masks
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks.writing import LONLAT_SUFFIXES
from geoformer.jobs.roads.scenes import open_imagery

_MOST_PIXELS = 4e10


@dataclass(frozen=True)
class Rasters:
    """Mosaics of imagery and of masks, and why each of the other inputs cannot be used."""

    images: list[Mosaic]
    masks: list[Mosaic]
    failures: list[InputError]

    @classmethod
    def open(cls, scenes: Sources | None, mask: Sources | None, options: ReadOptions, resolution: float) -> Rasters:
        """With both kinds, the options for bands are the imagery's. `resolution` is the finder's."""
        found, failures = open_imagery(scenes, options, resolution) if scenes else ([], [])
        masks, unread = open_masks(mask, options.for_masks if scenes else options) if mask else ([], [])
        if scenes and not found:
            raise InputError.last_of(failures)
        if mask and not masks:
            raise InputError.last_of(unread)
        return cls(group_mosaics(found), masks, failures + unread)

    @property
    def crs(self) -> str | None:
        """The result's CRS. It is empty for rasters with no place on the Earth, and None if there are no rasters."""
        return next((mosaic.grid.crs for mosaic in (*self.images, *self.masks)), None)

    def check(self, resolution: float) -> None:
        for mosaics in (self.images, self.masks):
            for mosaic in mosaics:
                grid, name = mosaic.grid, mosaic.scenes[0].name
                scale = math.prod(grid.resolution) / resolution**2 if mosaics is self.images else 1
                if grid.width * grid.height * scale > _MOST_PIXELS:
                    raise InputError(f"{name}: is past the limit of 200,000 x 200,000 pixels; give a part of it")
                is_alone = len(mosaics) == len(mosaic.scenes) == 1
                if not grid.crs and not (is_alone and not any(each.grid.crs for each in (*self.images, *self.masks))):
                    raise InputError(f"{name}: has no CRS, so it cannot be placed beside other files; give it alone")


def check_unplaced(name: object, output: StrPath | None, area: Area | None) -> None:
    """For an input with no CRS."""
    if area or (output and Path(output).suffix.lower() in LONLAT_SUFFIXES):
        raise InputError(f"{name}: has no CRS and so no longitudes; leave out --area, and write .gpkg or .parquet")
