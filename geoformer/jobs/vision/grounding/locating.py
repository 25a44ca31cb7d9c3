"""The `locate` verb."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from data_pipelines import figures, vectors
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.grid import Box
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.imagery.series import Series
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.workspace import workspace
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.gallery import draw_box, draw_gallery, picture_of
from geoformer.jobs.vision.grounding.finders import TrainedFinder, Windows, ZeroShotFinder
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig
from geoformer.jobs.vision.inputs import job_key, open_for
from geoformer.jobs.vision.places import PIXEL_COLUMNS, places_table
from geoformer.jobs.vision.plot import drawing_step
from geoformer.jobs.vision.walking import Walk
from geoformer.runtime.clip_files import find_clip
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder, find_model
from geoformer.runtime.sentences import check_length
from geoformer.runtime.workers import Threads
from geoformer.tokenizers.defaults import DEFAULT_MODEL

_MOST_PANELS = 4


def locate(
    scenes: Sources,
    text: str,
    output: StrPath | None = None,
    *,
    model: StrPath | None = None,
    k: int = 1,
    area: AreaLike | None = None,
    bands: str | Sequence[int | str] | None = None,
    sensor: str | None = None,
    crs: str | None = None,
    resolution: float | None = None,
    device: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> gpd.GeoDataFrame:
    """The `k` boxes that fit a sentence best, as WGS 84 footprints with their rank, score, scene and pixels.

    `model` is a trained grounding model. Without one, or with a CLIP model, the answer is zero-shot and rough.
    """
    for path, suffixes in ((output, vectors.SUFFIXES), (plot, figures.SUFFIXES)):
        if path:
            check_output(path, overwrite, suffixes)
    if k < 1 or not text.strip():
        raise InputError("locate needs a sentence, and -k of 1 or more")
    chosen = choose_device(device)
    region = Area.parse(area) if area is not None else None
    options = ReadOptions.of(bands, sensor, crs, None, resolution)
    folder = ModelFolder.open(model) if model and find_model(model) else None
    finder: Any
    if folder and folder.card.task == "grounding":
        finder = TrainedFinder(adapting.load(Grounder, GrounderConfig, folder).to(chosen), chosen)
        imagery, version = finder.model.config.imagery, folder.version
    else:
        files = find_clip(str(model or DEFAULT_MODEL))
        finder = ZeroShotFinder(files, chosen)
        imagery = None
        version = files.fingerprint
    check_length(text, finder.text.fits)
    matched, failures = open_for(imagery, scenes, options, region)
    stretches = [None if imagery else MosaicReader(each.given.mosaics[0]).measure_stretch() for each in matched]
    jobs = [
        (at, *each) for at, scene in enumerate(matched) for each in _windows(scene.for_model, finder.windows, region)
    ]

    def work(job: tuple[int, Box, Box]) -> NDArray:
        """Rows of a box in the scene's own pixels and its score, for the boxes centred in the window's core."""
        at, core, window = job
        series = matched[at].for_model
        pixels, valid = _read(series, window, stretches[at])
        if not valid.any():
            return np.zeros((0, 5))
        shares, scores = finder.ask(finder.look(torch.from_numpy(pixels)), text)
        boxes = np.tile(window[:2], 2) + (shares.numpy() + 0.5) * np.tile(valid.shape[::-1], 2)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        is_own = ((centres >= core[:2]) & (centres < core[2:])).all(axis=1)
        is_own &= valid[*(centres - window[:2]).astype(int).clip(0, np.subtract(valid.shape[::-1], 1)).T[::-1]]
        return np.c_[boxes * np.tile(np.divide(matched[at].given.grid.box[2:], series.grid.box[2:]), 2), scores][is_own]

    workers = Threads(device)
    with workspace(output, job_key(version, matched, options, region, workers.arithmetic, text)) as scratch:
        found = [np.load(path) for path in Walk(scratch, workers, progress).run("Locating", work, jobs)]
        if not sum(map(len, found)):
            raise InputError(f"{matched[0].given.name}: has no data to look at")
        owners = np.repeat([at for at, *_ in jobs], list(map(len, found)))
        places = [(matched[at].given, rows[:, :4]) for (at, *_), rows in zip(jobs, found, strict=True)]
        boxes = places_table(pd.DataFrame({"score": np.vstack(found)[:, 4]}), places)
        boxes = (boxes[region.contains(boxes["lon"], boxes["lat"])] if region else boxes).nlargest(k, "score")
        owners, boxes = owners[boxes.index], boxes.reset_index(drop=True)
        boxes.insert(0, "rank", boxes.index + 1)
        if output:
            vectors.write_features(boxes, output, overwrite)
    if plot:
        with figures.saved_figure(plot, (12, 10), overwrite) as figure:
            _draw(figure, text, boxes, owners, [each.given for each in matched], stretches, imagery or Imagery())
    boxes.attrs["failures"] = tuple(map(str, failures))
    return boxes


def _read(series: Series, box: Box, stretch: Stretch | None) -> tuple[NDArray, NDArray]:
    (pixels,), valid = series.read(box)
    return stretch.apply(np.nan_to_num(pixels)) if stretch else pixels, valid


def _windows(series: Series, sizes: Windows, area: Area | None) -> list[tuple[Box, Box]]:
    """Cores that cover the scene, each with the window around it."""
    grid, margin = series.grid, sizes.margin
    cores = [grid.box] if max(grid.box) <= sizes.whole else grid.even_windows(sizes.core)
    is_wanted = area.intersects(grid.footprints(cores)) if area else [True] * len(cores)
    return [(core, grid.around(core, margin)) for core, wanted in zip(cores, is_wanted, strict=True) if wanted]


def _draw(
    figure: Any,
    text: str,
    boxes: gpd.GeoDataFrame,
    owners: NDArray,
    scenes: list[Series],
    stretches: list[Stretch | None],
    imagery: Imagery,
) -> None:
    shown = list(dict.fromkeys(owners.tolist()))[:_MOST_PANELS]
    steps = [drawing_step(scenes[at]) for at in shown]
    small = [scenes[at].on(scenes[at].grid.coarsened(step)) for at, step in zip(shown, steps, strict=True)]
    pictures = [
        picture_of(_read(each, each.grid.box, stretches[at])[0], imagery) for at, each in zip(shown, small, strict=True)
    ]
    panels = draw_gallery(figure, pictures, [each.stem for each in small], text, min(2, len(shown) or 1))
    for at, step, axes in zip(shown, steps, panels, strict=True):
        for _, row in boxes[owners == at].iterrows():
            colour = "red" if row["rank"] == 1 else "yellow"
            draw_box(axes, row[PIXEL_COLUMNS].to_numpy() / step, colour, f"{row['rank']}: {row['score']:.2f}")
