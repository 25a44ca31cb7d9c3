"""What is timed: a verb's arguments, given a function that finds inputs at one scale, and that scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.verbs import inputs as made


class Call(NamedTuple):
    """An `output` is a name in a scratch folder."""

    verb: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def words(self) -> list[object]:
        """The same call as a command."""
        words: list[object] = [self.verb, *(each for each in self.arguments if each is not None)]
        for name, value in self.options.items():
            words += value if name == "overrides" else [f"--{name}", value]
        return words


def call(verb: str, *arguments: Any, **options: Any) -> Call:
    return Call(verb, arguments, options)


def _forecast(states: object, scale: int) -> Call:
    return call("forecast", states, init=made.starts(scale), lead="48h", output="x.nc")


def _chips(at: Any) -> list[str]:
    return [f"data.chips={at(made.chips)}", "data.resolution=1", "model.size=64", "model.views=1"]


_BRIEFLY = ["training.epochs=1", "training.steps=100"]
CASES: dict[str, Callable[[Any, int], Call]] = {
    "info, small scenes": lambda at, _: call("info", at(made.small_scenes)),
    "info, GRIB": lambda at, _: call("info", at(made.grib)),
    "index, striped": lambda at, _: call("index", at(made.striped), output="x", overlap=0),
    "index, JPEG": lambda at, _: call("index", at(made.jpeg), output="x", overlap=0),
    "index, 13 bands": lambda at, _: call("index", at(made.thirteen_bands), output="x", tile=2240, overlap=0),
    "index, small scenes": lambda at, _: call("index", at(made.small_scenes), output="x", tile=100),
    "index, POIs": lambda at, _: call("index", None, pois=at(made.pois), output="x"),
    "search": lambda at, _: call("search", at(made.index), "a car park", output="x.geojson"),
    "export": lambda at, _: call("export", at(made.index), output="x.parquet"),
    "roads, striped": lambda at, _: call("roads", at(made.striped), output="x.gpkg"),
    "roads, JPEG": lambda at, _: call("roads", at(made.jpeg), output="x.gpkg"),
    "roads, mask": lambda at, _: call("roads", mask=at(made.mask), output="x.gpkg"),
    "roads, city": lambda at, _: call("roads", network=at(made.city), output="x.gpkg"),
    "score roads, city": lambda at, _: call("score", "roads", at(made.city), at(made.city_completed)),
    "predict, striped": lambda at, _: call("predict", at(made.segmenter, 1), at(made.striped), output="x.tif"),
    "predict, JPEG": lambda at, _: call("predict", at(made.segmenter, 1), at(made.jpeg), output="x.tif"),
    "predict, JPEG in fp32": lambda at, _: call(
        "predict", at(made.segmenter, 1), at(made.jpeg), output="x.tif", precision="fp32"
    ),
    "predict, 13 bands": lambda at, _: call(
        "predict", at(made.segmenter_of_bands, 1), at(made.thirteen_bands), output="x.tif"
    ),
    "predict, small scenes": lambda at, _: call(
        "predict", at(made.classifier, 1), at(made.small_scenes), output="x.csv"
    ),
    "locate, JPEG": lambda at, _: call("locate", at(made.jpeg), "a baseball diamond", output="x.geojson"),
    "forecast, GRIB": lambda at, scale: _forecast(at(made.grib), scale),
    "forecast, Zarr": lambda at, scale: _forecast(at(made.zarr_along_time), scale),
    "score forecast, Zarr": lambda at, _: call("score", "forecast", at(made.zarr_along_time), at(made.forecasts)),
    "train, Zarr": lambda at, scale: call(
        "train",
        "weather/era5_2p5",
        output="x",
        overrides=[
            *(f"data.{split}=null" for split in ("train", "val", "test")),
            *(f"data.files={at(made.zarr_along_time)}", "training.epochs=1", f"training.steps={10 * scale}"),
        ],
    ),
    "train, chips": lambda at, scale: call(
        "train",
        "vision/eurosat",
        output="x",
        overrides=[*_chips(at), "training.epochs=1", f"training.steps={4 * scale}"],
    ),
    "evaluate, chips": lambda at, _: call("evaluate", at(made.classifier, 1), "vision/eurosat", overrides=_chips(at)),
    "regions": lambda at, _: call("regions", "grid:5000", pois=at(made.pois), output="x.parquet", overrides=_BRIEFLY),
    "stability": lambda at, _: call("stability", "grid:10000", pois=at(made.pois), offsets=2, overrides=_BRIEFLY),
    "similar": lambda at, _: call("similar", at(made.regions), "-73.95,40.75"),
    "view, city": lambda at, _: call("view", at(made.city_completed), export="x.html"),
    "view, striped": lambda at, _: call("view", at(made.striped), export="x.html"),
    "demo": lambda at, _: call("demo", output="x"),
}
