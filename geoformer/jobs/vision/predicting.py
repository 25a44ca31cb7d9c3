"""The `predict` verb for imagery."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from data_pipelines import cog, figures, vectors
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.workspace import workspace
from geoformer.jobs.vision.answers import AnswerWriter
from geoformer.jobs.vision.inputs import open_for
from geoformer.jobs.vision.plot import plot_surfaces
from geoformer.jobs.vision.runners import load_runner, readable_surfaces, work
from geoformer.jobs.vision.tiles import TileModel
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
    if output.suffix:
        check_output(output, overwrite, (*cog.SUFFIXES, *vectors.SUFFIXES))
    elif output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output}: already exists, and a folder of maps is never replaced")
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    if probabilities and output.suffix.lower() in vectors.SUFFIXES:
        raise InputError("--probabilities is for maps; name a .tif")
    region = None if area is None else Area.parse(area)
    options, dates = ReadOptions.of(bands, sensor, crs, None, resolution), folder.card.architecture.get("dates", 1)
    with open_workers(scheduler, device, precision) as workers:
        runner = load_runner(folder, *workers.hardware_here)
        writer = AnswerWriter(output, runner.legend, isinstance(runner, TileModel), probabilities, region)
        scenes, failures = open_for(runner.imagery, inputs, options, region, dates, joins=not writer.lists_tiles)
        writer.check([scene.given for scene in scenes])
        with workspace(output, repr((folder.version, precision, workers.arithmetic))) as scratch:
            run = partial(Walk(scratch, workers, progress).run, "Predicting", partial(work, folder, device, precision))
            surfaces = readable_surfaces(runner, scenes, region, run, failures)
            table = writer.write(surfaces, scratch, overwrite)
            if plot:
                plot_surfaces(surfaces, runner.imagery, runner.legend, region, plot, overwrite)
    return Prediction(output, writer.shares, table, tuple(map(str, failures)))
