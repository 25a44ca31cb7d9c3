"""The `predict` verb for imagery."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from data_pipelines import cog, figures, vectors
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output, staged
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.grid import Box
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.workspace import workspace
from geoformer.jobs.vision.inputs import open_for
from geoformer.jobs.vision.plot import plot_surfaces
from geoformer.jobs.vision.runners import load_runner, readable_surfaces, work
from geoformer.jobs.vision.surfaces import Surface
from geoformer.jobs.vision.tiles import TileModel, tiles_table
from geoformer.jobs.vision.walking import Walk
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.prediction import Prediction
from geoformer.runtime.workers import open_workers


def predict(
    model: StrPath,
    inputs: Sources,
    output: StrPath,
    *,
    probabilities: bool = False,
    area: AreaLike | None = None,
    bands: str | Sequence[int | str] | None = None,
    sensor: str | None = None,
    crs: str | None = None,
    resolution: float | None = None,
    device: str | None = None,
    precision: str | None = None,
    scheduler: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Prediction:
    """Run a trained imagery model on chips or scenes. After a kill, the same call goes on.

    Args:
        inputs: files, folders, globs or URLs. For a model of several dates, one for each date, the earliest first.
        output: a `.tif` for one mosaic; a new folder for one map each; or a vector file or CSV of tiles or polygons.
        probabilities: maps hold a band for each class in place of the likeliest one.
        scheduler: the address of a Dask scheduler, whose workers then read and run the model; see docs/scale.md.
    """
    output, folder = Path(output), ModelFolder.open(model)
    is_table = output.suffix.lower() in vectors.SUFFIXES
    if output.suffix:
        check_output(output, overwrite, (*cog.SUFFIXES, *vectors.SUFFIXES))
    elif output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output}: already exists, and a folder of maps is never replaced")
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    if probabilities and is_table:
        raise InputError("--probabilities is for maps; name a .tif")
    region, options = None if area is None else Area.parse(area), ReadOptions.of(bands, sensor, crs, None, resolution)
    counts: Counter[str] = Counter()
    with open_workers(scheduler, device, precision) as workers, ExitStack() as stack:
        runner = load_runner(folder, *workers.hardware_here)
        legend, is_tiles = runner.legend, isinstance(runner, TileModel)
        classes = legend.classes if legend.answer == "class" and not probabilities else None
        if classes and len(classes) > cog.NO_CLASS and not is_table:
            raise InputError(f"a map holds at most {cog.NO_CLASS} classes; write a table")
        dates = folder.card.architecture.get("dates", 1)
        scenes, failures = open_for(runner.imagery, inputs, options, region, dates, joins=not (is_table and is_tiles))
        if output.suffix.lower() in cog.SUFFIXES and len(scenes) > 1:
            raise InputError(
                f"{output}: the inputs are {len(scenes):,} separate places; name a folder or a table for them"
            )
        if is_table and not is_tiles and not all(scene.given.grid.crs for scene in scenes):
            raise InputError(f"{output}: polygons need imagery with a CRS; write a .tif")

        scratch = stack.enter_context(workspace(output, repr((folder.version, device, precision))))
        run = partial(Walk(scratch, workers, progress).run, "Predicting", partial(work, folder, device, precision))
        surfaces = readable_surfaces(runner, scenes, region, run, failures)

        def write(surface: Surface, path: Path, replaces: bool = True) -> Path:
            only = surface.series.name if len(surfaces) == 1 else None
            pieces = _counted(surface.pieces(list(classes or ()), region), classes, counts, only)
            cog.write_cog(
                path, surface.series.output_grid, pieces, ["class"] if classes else legend.names, replaces, classes
            )
            return path

        table = None
        if is_table and is_tiles:
            if (table := tiles_table(surfaces, legend, region)).empty:
                raise InputError(f"{surfaces[0].series.name}: holds no tile with data")
            counts.update(table["label"] if classes else ())
        elif is_table:
            table = _joined(
                [cog.class_polygons(write(each, scratch / "map.tif"), legend.classes) for each in surfaces], output
            )
        if table is not None:
            vectors.write_features(table, output, overwrite)
        elif output.suffix:
            write(surfaces[0], output, overwrite)
        else:
            with staged(output) as draft:
                for surface, name in zip(surfaces, _file_names(surfaces), strict=True):
                    write(surface, draft / name)
        if plot:
            plot_surfaces(surfaces, runner.imagery, legend, region, plot, overwrite)
    shares = {name: count / counts.total() for name, count in counts.most_common() if count}
    return Prediction(output, shares, table, tuple(map(str, failures)))


def _counted(
    pieces: Iterator[tuple[Box, NDArray]], classes: dict[int, str] | None, counts: Counter[str], only: str | None
) -> Iterator[tuple[Box, NDArray]]:
    """A blank map is refused if it is of the `only` scene."""
    has_data = False
    for box, values in pieces:
        if classes:
            found = np.bincount(values.ravel(), minlength=cog.NO_CLASS + 1)
            counts.update({label: int(found[code]) for code, label in classes.items()})
        has_data = has_data or bool(found[: cog.NO_CLASS].any() if classes else np.isfinite(values).any())
        yield box, values
    if only and not has_data:
        raise InputError(f"{only}: is all nodata, or plain black or white")


def _joined(layers: list[gpd.GeoDataFrame], output: Path) -> gpd.GeoDataFrame:
    """In the scenes' CRS, if they share one and the format can say so."""
    is_kept = len({each.crs for each in layers}) == 1 and output.suffix.lower() in (".gpkg", *vectors.PARQUET_SUFFIXES)
    return pd.concat([each if is_kept else each.to_crs(WGS84) for each in layers], ignore_index=True)


def _file_names(surfaces: Sequence[Surface]) -> list[str]:
    stems = [surface.series.stem for surface in surfaces]
    is_unique = len({stem.lower() for stem in stems}) == len(stems)
    return [f"{stem}.tif" if is_unique else f"{number}-{stem}.tif" for number, stem in enumerate(stems, start=1)]
