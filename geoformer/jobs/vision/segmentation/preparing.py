"""The scenes and labels that a config names, as sheets."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_pipelines.errors import InputError, attempt, some_of
from data_pipelines.imagery.files import is_image, matching_paths
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.pairing import pair_by_name
from data_pipelines.imagery.scene import Scene
from data_pipelines.imagery.series import measure_level, series_of
from data_pipelines.imagery.stacks import Stack
from data_pipelines.labels.layers import MaskLayer, PolygonLayer, read_polygons, report_outside
from data_pipelines.labels.listing import class_key
from data_pipelines.labels.sheets import MOST_CLASSES, LabelledSeries, Sheet, cut_sheets, divide_sheets
from data_pipelines.labels.splits import SPLITS, check_split, splits_to_make
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.inputs import Matched, on_grid_of
from geoformer.jobs.vision.segmentation.settings import SceneData, Split
from geoformer.jobs.vision.sources import usual_resolution

BACKGROUND = "background"


@dataclass(frozen=True)
class Prepared:
    """`classes` are the names by code, in order. `imagery` lacks its statistics unless it is a trained model's."""

    sheets: list[Sheet]
    classes: dict[int, str]
    imagery: Imagery


def prepare(data: SceneData, wanted: Collection[str], folder: Path, model: Imagery | None = None) -> Prepared:
    """The sheets that hold the `wanted` splits, or one error for all that is wrong with them."""
    for name in wanted:
        check_split(name)
    given = {name: each for name in SPLITS if (each := getattr(data, name)).images or each.dates}
    made, problems = splits_to_make(given), list[object]()
    read = {
        name: given.get(name, Split()) for name in dict.fromkeys("train" if name in made else name for name in wanted)
    }
    if lacking := [name for name, each in read.items() if name not in given or not each.labels]:
        raise InputError(f"the config needs data.{lacking[0]}.images and data.{lacking[0]}.labels")
    scenes = {
        name: [_opened(paths, data, problems) for paths in each.dates or [each.images]] for name, each in read.items()
    }
    layers, classes = _layers(data, given, problems)
    every = [scene for dates in scenes.values() for date in dates for scene in date]
    if not every:
        InputError.raise_all(problems)
    imagery = model or _imagery(every, data, problems)
    complete = data.area == "all" or (bool(data.area) and read_polygons([data.area], None, ())[0][0])
    sheets, grids = [], []
    for name, dates in scenes.items():
        series = on_grid_of(imagery, dates, data.options, False, problems)
        sheets += cut_sheets(_paired(series, layers[name], complete, problems), name, folder, problems)
        grids += [each.given.grid for each in series]
    if len({len(dates) for dates in scenes.values()}) > 1:
        problems.append("data: every split needs the same number of dates")
    classes = classes or _mask_classes(data, sheets, [layer for each in layers.values() for layer in each], problems)
    if "train" in read and not model:
        present = {code for sheet in sheets if sheet.cells[0, 0] == "train" for code in sheet.codes}
        if absent := [name for code, name in classes.items() if code not in present]:
            problems.append(f"data.train.labels: no examples of {some_of(absent)} lie on the images; see data.classes")
        if len(classes) < 2 and not problems:
            problems.append("data.train.labels: hold only one class; if all else is background, set data.area: all")
    InputError.raise_all(problems or ([] if sheets else ["data: no labels lie on the images' data"]))
    if "train" in read and len(made) > 1:
        pool = [sheet for sheet in sheets if sheet.cells[0, 0] == "train"]
        sheets = divide_sheets(pool, classes, made, data.block) + sheets[len(pool) :]
    if not model:
        for layer in (each for each in layers["train"] if isinstance(each, PolygonLayer)):
            report_outside(layer, grids)
    return Prepared(sheets, classes, imagery)


def _opened(paths: Sequence[str], data: SceneData, problems: list[object]) -> list[Scene]:
    scenes, failures = open_scenes(paths, data.options.anywhere)
    problems += failures
    return scenes


def _imagery(scenes: list[Scene], data: SceneData, problems: list[object]) -> Imagery:
    stack = Stack.commonest(scenes, False, problems)
    resolution = usual_resolution((scene.grid for scene in scenes), data.resolution)
    first = next(filter(None, (attempt([], stack.select, scene) for scene in scenes)))
    level = 1.0 if stack.is_picture else measure_level(next(series_of([[first]], False)).mosaics[0]) or 1.0
    return Imagery(stack.bands, is_picture=stack.is_picture, level=level, resolution=resolution)


def _layers(
    data: SceneData, splits: dict[str, Split], problems: list[object]
) -> tuple[dict[str, list], dict[int, str]]:
    """Each split's layers, and the classes of all if they are polygons, so that a code means one class everywhere."""
    files = {
        name: [str(each) for path in split.labels for each in attempt(problems, matching_paths, Path(path), path) or ()]
        for name, split in splits.items()
    }
    vectors = list(
        dict.fromkeys(file for each in files.values() for file in each if not is_image(file) and Path(file).is_file())
    )
    if not vectors:
        options = data.options.anywhere.for_masks
        opened = {name: open_scenes(each, options) for name, each in files.items()}
        problems += [failure for _, failures in opened.values() for failure in failures]
        return {name: list(map(MaskLayer, masks)) for name, (masks, _) in opened.items()}, {}
    if any(file not in vectors for each in files.values() for file in each):
        raise InputError("data: labels must be all masks or all polygon layers")
    wanted = data.classes.values() if isinstance(data.classes, dict) else data.classes
    polygons, names = read_polygons(
        vectors, data.target, [name for name in wanted if not data.area or class_key(name) != BACKGROUND]
    )
    if len(names) > MOST_CLASSES:
        raise InputError(f"{vectors[0]}: has more than {MOST_CLASSES} classes; data.target names the column of classes")
    classes = ({0: BACKGROUND} if data.area else {}) | dict(enumerate(names, start=1))
    return {name: [polygons[vectors.index(file)] for file in each] for name, each in files.items()}, classes


def _paired(
    scenes: Sequence[Matched], layers: list, complete: PolygonLayer | bool, problems: list[object]
) -> list[LabelledSeries]:
    """A mask that is named like an image is that image's alone, as one place may have one for each year."""
    is_masks = bool(layers) and isinstance(layers[0], MaskLayer)
    partners = is_masks and pair_by_name([each.given.name for each in scenes], [layer.name for layer in layers])
    found, used = [], set()
    for at, scene in enumerate(scenes):
        grid, partner = scene.given.grid, layers[partners[at]] if partners else None
        if partner and not (grid.crs and partner.scene.grid.crs):
            own = [partner]
            if partner.scene.grid.box != grid.box:
                problems.append(f"{partner.name}: without a CRS, a mask must have as many pixels as its image")
        elif partner and partner.touches(grid):
            own = [partner]
        else:
            own = [layer for layer in layers if attempt(problems, layer.touches, grid)]
            if is_masks and not own:
                problems.append(f"{scene.given.name}: no mask covers it, or is named like it")
        used |= set(map(id, own))
        found.append(LabelledSeries(scene.for_model, own, not is_masks and complete))
    problems += [f"{layer.name}: lies outside the images; check its CRS" for layer in layers if id(layer) not in used]
    return found


def _mask_classes(
    data: SceneData, sheets: Sequence[Sheet], masks: Sequence[MaskLayer], problems: list[object]
) -> dict[int, str]:
    """A nodata value of 0 marks unlabelled pixels, unless the masks would be left with one class."""
    codes = {code for sheet in sheets for code in sheet.codes} - set(np.ravel(data.ignore).tolist())
    named = data.classes if isinstance(data.classes, dict) else {}
    if len(codes) > 2 and 0 not in named and all(mask.scene.bands[0].nodata == 0 for mask in masks):
        codes -= {0}
    if isinstance(data.classes, list) and data.classes:
        named = dict(zip(sorted(codes), data.classes, strict=False))
        if len(codes) != len(data.classes):
            problems.append(
                f"data.classes: names {len(data.classes)} classes, and the masks hold {some_of(sorted(codes), 12)}"
            )
    elif named and (others := codes - named.keys()):
        problems.append(
            f"data.classes: does not name the masks' {some_of(sorted(others))}; name them, or add them to data.ignore"
        )
    return dict(sorted((named or {code: str(code) for code in codes}).items()))
