"""From the paths that the user names to layers."""

from collections.abc import Sequence
from pathlib import Path

from data_pipelines.errors import InputError
from data_pipelines.imagery.mosaic import group_mosaics
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.reader import colour_of
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.index_store import is_index
from data_pipelines.places.options import TableOptions
from data_pipelines.places.summary import is_places
from data_pipelines.weather.kinds import is_weather
from geoformer.viewer.features import Features
from geoformer.viewer.imagery import Imagery, Sheet
from geoformer.viewer.layers import Layer
from geoformer.viewer.rasters import ResultMap, is_result
from geoformer.viewer.roads import Roads, is_network
from geoformer.viewer.tables import read_shapes


def open_layers(sources: Sequence[str], scratch: Path, reading: ReadOptions, tables: TableOptions) -> list[Layer]:
    """In the order given, but with all imagery as one layer, and weather last."""
    layers: list[Layer] = []
    scenes, weather = [], []
    for source, path in zip(sources, map(Path, sources), strict=True):
        if is_index(path):
            from geoformer.viewer.indexes import Index  # slow to import

            layers.append(Index(path))
        elif is_places(path):
            table = read_shapes(path, tables)
            layers.append(Roads(path, table) if is_network(table) else Features(path, table))
        elif is_weather(source):
            weather.append(source)
        elif is_result(path):
            layers.append(ResultMap(path))
        else:
            scenes.append(source)
    if scenes:
        layers.append(_imagery(scenes, reading))
    return layers + (_weather(weather, scratch) if weather else [])


def _imagery(sources: Sequence[str], options: ReadOptions) -> Imagery:
    scenes, failures = open_scenes(sources, options)
    InputError.raise_all(failures)
    for scene in scenes:
        colour_of(scene)
    name = Path(scenes[0].name).name if len(scenes) == 1 else f"{len(scenes):,} scenes"
    return Imagery(name, [Sheet.of(mosaic) for mosaic in group_mosaics(scenes)])


def _weather(sources: Sequence[str], scratch: Path) -> list[Layer]:
    """What is no forecast is the truth for those that are."""
    from data_pipelines.weather.fields import Weather  # slow to import
    from geoformer.viewer.weather import Fields

    opened = [Weather(source, scratch) for source in dict.fromkeys(sources)]
    if not (forecasts := [each for each in opened if any(each.pieces[0].leads)]):
        return [Fields(each, None) for each in opened]
    others = [piece for each in opened if each not in forecasts for piece in each.pieces]
    truth = Weather(others, scratch) if others else None
    return [Fields(each, truth) for each in forecasts]
