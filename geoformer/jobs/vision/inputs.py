"""Scenes as a trained model takes them: in its bands, on its scale, and in its pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from data_pipelines.area import Area
from data_pipelines.errors import InputError, attempt
from data_pipelines.imagery.opening import Sources, open_scenes
from data_pipelines.imagery.scene import ReadOptions, Scene
from data_pipelines.imagery.series import Series, series_of
from data_pipelines.imagery.stacks import Stack
from geoformer.jobs.vision.encoder import Imagery

_COARSEST = 3.05  # times the model's resolution


@dataclass(frozen=True)
class Matched:
    """One series on the grid that it was `given` on, and on that `for_model`."""

    given: Series
    for_model: Series

    def without(self, path: str) -> Matched | None:
        """See `Series.without`."""
        given = self.given.without(path)
        return Matched(given, given.on(self.for_model.grid)) if given else None


def on_grid_of(
    model: Imagery | None, dates: Sequence[Sequence[Scene]], options: ReadOptions, joins: bool, problems: list[object]
) -> list[Matched]:
    """The scenes of each date as series; with no `model`, in colour. Any that it cannot take add to `problems`.

    Pictures whose resolution is unknown are taken pixel for pixel.
    """

    def select(scene: Scene) -> Scene:
        stack = Stack(model.bands, model.is_picture) if model else Stack((), scene.is_picture)
        return stack.select(scene if len(dates) > 1 else replace(scene, date=None))  # sheets of many days are one map

    def matched(series: Series) -> Matched:
        series, size = (
            series.at_level(Stack(model.bands, model.is_picture), model.level) if model else series,
            series.grid.pixel_size,
        )
        if not (model and model.resolution and (series.grid.crs or options.resolution)):
            return Matched(series, series)
        if size > _COARSEST * model.resolution:
            raise InputError(
                f"{series.name}: its pixels are {size:.3g} m, too coarse for a model of {model.resolution:.3g} m"
            )
        return Matched(series, series.on(series.grid.resampled(model.resolution)))

    selected = [[each for scene in date if (each := attempt(problems, select, scene))] for date in dates]
    every = attempt(problems, lambda: list(series_of(selected, joins))) or []
    return [found for series in every if (found := attempt(problems, matched, series))]


def open_for(
    model: Imagery | None, sources: Sources, options: ReadOptions, area: Area | None, dates: int = 1, joins: bool = True
) -> tuple[list[Matched], list[object]]:
    """What a verb was given and can use, and why it cannot use the rest. With several `dates`, each is one source."""
    by_date: list[Any] = [sources] if dates == 1 or not isinstance(sources, list | tuple) else list(sources)
    if len(by_date) != dates:
        raise InputError(
            f"the model takes {dates} dates: give one file, folder or quoted glob for each, the earliest first"
        )
    opened = [open_scenes(each, options.anywhere) for each in by_date]
    problems: list[object] = [failure for _, failures in opened for failure in failures]
    found = on_grid_of(model, [scenes for scenes, _ in opened], options, joins, problems)
    if not found:
        InputError.raise_all(problems or ["no input was given"])
    if area:
        if unplaced := [each.given.name for each in found if not each.given.grid.crs]:
            raise InputError(f"{unplaced[0]}: has no CRS, so --area cannot be placed on it")
        if not (
            found := [each for each in found if area.intersects(each.given.grid.footprints([each.given.grid.box]))[0]]
        ):
            raise InputError("the area lies outside the imagery")
    InputError.log(problems)
    return found, problems


def job_key(model: str, scenes: Sequence[Matched], options: ReadOptions, area: Area | None, *others: object) -> str:
    """All that results in a workspace depend on."""
    files = [(scene.name, scene.version) for each in scenes for mosaic in each.given.mosaics for scene in mosaic.scenes]
    return repr((model, files, options, area and (area.shape.wkb_hex, area.crs), others))
