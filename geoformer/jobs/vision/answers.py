"""A model's answers over scenes, as the file that `predict` was asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines import cog, vectors
from data_pipelines.area import Area
from data_pipelines.atomic import staged
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.grid import Box
from data_pipelines.imagery.series import Series
from geoformer.jobs.vision.surfaces import Legend, Surface
from geoformer.jobs.vision.tiles import tiles_table


class AnswerWriter:
    """By the name of `output`: a map, a folder of maps, or a table of tiles or else of polygons."""

    def __init__(self, output: Path, legend: Legend, has_tiles: bool, probabilities: bool, area: Area | None) -> None:
        self.output, self.legend, self.area = output, legend, area
        self.is_table = output.suffix.lower() in vectors.SUFFIXES
        self.lists_tiles = self.is_table and has_tiles
        self.classes = legend.classes if legend.answer == "class" and not probabilities else None
        self._counts = Counter[str]()
        if self.classes and len(self.classes) > cog.NO_CLASS and not self.is_table:
            raise InputError(f"a map holds at most {cog.NO_CLASS} classes; write a table")

    @property
    def shares(self) -> dict[str, float]:
        """Of each class in what was written."""
        return {name: count / self._counts.total() for name, count in self._counts.most_common() if count}

    def check(self, places: Sequence[Series]) -> None:
        if self.output.suffix.lower() in cog.SUFFIXES and len(places) > 1:
            advice = "name a folder or a table for them"
            raise InputError(f"{self.output}: the inputs are {len(places):,} separate places; {advice}")
        if self.is_table and not self.lists_tiles and not all(each.grid.crs for each in places):
            raise InputError(f"{self.output}: polygons need imagery with a CRS; write a .tif")

    def write(self, surfaces: Sequence[Surface], scratch: Path, overwrite: bool) -> gpd.GeoDataFrame | None:
        """Gives the table, if it is one."""
        is_alone = len(surfaces) == 1
        if self.lists_tiles:
            if (table := tiles_table(surfaces, self.legend, self.area)).empty:
                raise InputError(f"{surfaces[0].series.name}: holds no tile with data")
            self._counts.update(table["label"] if self.classes else ())
        elif self.is_table:
            maps = (self._map(surface, scratch / "map.tif", is_alone) for surface in surfaces)
            table = _joined([cog.class_polygons(path, self.legend.classes) for path in maps], self.output)
        elif self.output.suffix:
            self._map(surfaces[0], self.output, is_alone, overwrite)
            return None
        else:
            with staged(self.output) as draft:
                for surface, name in zip(surfaces, _file_names(surfaces), strict=True):
                    self._map(surface, draft / name, is_alone)
            return None
        vectors.write_features(table, self.output, overwrite)
        return table

    def _map(self, surface: Surface, path: Path, is_alone: bool, overwrite: bool = True) -> Path:
        bands = ["class"] if self.classes else self.legend.names
        cog.write_cog(path, surface.series.output_grid, self._pieces(surface, is_alone), bands, overwrite, self.classes)
        return path

    def _pieces(self, surface: Surface, is_alone: bool) -> Iterator[tuple[Box, NDArray]]:
        """Counted as they pass. A blank map is refused if it is the only one."""
        has_data = False
        for box, values in surface.pieces(list(self.classes or ()), self.area):
            if self.classes:
                found = np.bincount(values.ravel(), minlength=cog.NO_CLASS + 1)
                self._counts.update({label: int(found[code]) for code, label in self.classes.items()})
            has_data = has_data or bool(found[: cog.NO_CLASS].any() if self.classes else np.isfinite(values).any())
            yield box, values
        if is_alone and not has_data:
            raise InputError(f"{surface.series.name}: is all nodata, or plain black or white")


def _joined(layers: list[gpd.GeoDataFrame], output: Path) -> gpd.GeoDataFrame:
    """In the scenes' CRS, if they share one and the format can say so."""
    is_kept = len({each.crs for each in layers}) == 1 and output.suffix.lower() in (".gpkg", *vectors.PARQUET_SUFFIXES)
    return pd.concat([each if is_kept else each.to_crs(WGS84) for each in layers], ignore_index=True)


def _file_names(surfaces: Sequence[Surface]) -> list[str]:
    stems = [surface.series.stem for surface in surfaces]
    is_unique = len({stem.lower() for stem in stems}) == len(stems)
    return [f"{stem}.tif" if is_unique else f"{number}-{stem}.tif" for number, stem in enumerate(stems, start=1)]
