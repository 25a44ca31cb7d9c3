"""Opening the imagery that roads are found in."""

from dataclasses import replace

from data_pipelines.errors import InputError
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import Sources, offering_resolution, open_scenes
from data_pipelines.imagery.reader import colour_of
from data_pipelines.imagery.scene import ReadOptions, Scene

_COARSEST = 2.05  # times the model's resolution; a projection's scale can make 2 m pixels a little larger


def open_imagery(sources: Sources, options: ReadOptions, resolution: float) -> tuple[list[Scene], list[InputError]]:
    """The scenes that a model of `resolution` metres can use, and why it cannot use each of the others."""
    scenes, failures = open_scenes(sources, options)
    usable = []
    for scene in scenes:
        try:
            colour_of(scene)
            if (size := scene.grid.pixel_size) > _COARSEST * resolution:
                raise InputError(
                    f"{scene.name}: its pixels are {size:.3g} m, and roads need {2 * resolution:g} m or finer; "
                    "if it is a mask, pass it as --mask"
                )
            usable.append(replace(scene, date=None))  # sheets flown on different days still make one network
        except InputError as error:
            failures.append(error)
    return usable, offering_resolution(failures)


def resampled(mosaic: Mosaic, resolution: float) -> Mosaic:
    return Mosaic(mosaic.scenes, mosaic.grid.resampled(resolution))
