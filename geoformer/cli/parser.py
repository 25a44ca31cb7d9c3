"""The commands and their options. Each option's `dest` is an argument of the verb's Python function."""

import argparse
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

_AREA = "vector file, or west,south,east,north in degrees"
_DEVICE = "cpu or cuda[:N] (default: a GPU if there is one)"
_CRS = "for files that have none, as in EPSG:32632; for places, also GCJ-02 or BD-09"
_POIS = "CSV, Excel, GeoJSON, GeoPackage, Shapefile, GeoParquet or OSM PBF"
_TEXT_MODEL = "a Model2Vec hub id or folder, to embed POIs"
_SETTING = r"(model|training)\.[\w.]+="
_TABLE = ".geojson, .gpkg, .parquet or .csv"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Options that are left out keep the Python function's defaults.
        super().__init__(argument_default=argparse.SUPPRESS, **settings)
        # Western longitudes, as in --like -115.2,36.1, are values and not options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


class _Print(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, namespace: Any, shell: Any, option: str | None = None) -> None:
        from importlib.metadata import version  # both are slow to import

        import shtab

        print(shtab.complete(parser, shell) if shell else f"geoformer {version('geoformer')}")
        parser.exit()


def parse_arguments(words: Sequence[str] | None) -> dict[str, Any]:
    """The verb and its arguments. Overrides may stand anywhere, as KEY=VALUE, --KEY=VALUE or --KEY VALUE."""
    parser = build_parser()
    words = list(sys.argv[1:] if words is None else words)
    # After an option that takes many files, these would be taken for more.
    settings = [word for word in words if words[0] in ("regions", "stability") and re.match(_SETTING, word)]
    arguments, rest = parser.parse_known_args([word for word in words if word not in settings])
    rest += settings
    if rest and "overrides" not in arguments:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    while rest:
        word = rest.pop(0)
        takes_next = word.startswith("--") and "=" not in word and rest
        arguments.overrides.append(word.removeprefix("--") + (f"={rest.pop(0)}" if takes_next else ""))
    return vars(arguments)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="geoformer",
        description="Find places in imagery and POIs, make road networks, forecast weather, and train models.",
    )
    parser.add_argument("--version", action=_Print, nargs=0, help="print the version")
    parser.add_argument(
        "--completion", action=_Print, choices=["bash", "zsh", "tcsh"], help="print a shell's completion script"
    )
    commands = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def verb(name: str, summary: str, plot: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        output = command.add_argument_group("output")
        output.add_argument("--json", action="store_true", help="print the result as JSON")
        output.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
        if plot:
            output.add_argument("--plot", metavar="FILE.png", help=f"draw {plot}")
        return command

    demo = verb("demo", "search the bundled scenes, trace their roads and forecast a storm")
    demo.add_argument("-o", "--output", metavar="FOLDER", help="default: geoformer-demo")

    info = verb(
        "info",
        "show what is understood of imagery, weather, places, an index or a model",
        plot="the data as a model sees it",
    )
    info.add_argument("source", nargs="+", metavar="FILE")
    _add_reading_options(info)
    _add_table_options(info)

    index = verb(
        "index", "embed scenes, POIs and photos so that they can be searched", plot="the imagery as the model sees it"
    )
    index.add_argument("scenes", nargs="*", default=None, metavar="SCENE", help="file, folder, glob, archive or URL")
    index.add_argument("--pois", nargs="+", action="extend", metavar="FILE", help=_POIS)
    index.add_argument("--photos", nargs="+", action="extend", metavar="FOLDER", help="geotagged street photos")
    index.add_argument("--text-model", metavar="MODEL", help=_TEXT_MODEL)
    index.add_argument("-o", "--output", required=True, metavar="INDEX", help="the index to make or add to")
    index.add_argument("--tile", type=metres, action="extend", metavar="METRES", help="tile sides, as in 100,200")
    index.add_argument("--overlap", type=float, metavar="FRACTION", help="of neighbouring tiles (default: 0.5)")
    index.add_argument("--model", help="OpenCLIP NAME[:TAG], hub id, [NAME:]CHECKPOINT, folder or alignment model")
    index.add_argument("--area", metavar="POLYGONS", help=_AREA)
    _add_hardware_options(index)
    _add_reading_options(index)
    _add_table_options(index, has_times=False)

    search = verb("search", "find places by a sentence or an example", plot="the hits")
    search.add_argument("index", metavar="INDEX")
    search.add_argument("text", nargs="?", default=None, metavar="TEXT", help='as in "an athletics track"')
    search.add_argument("-k", type=int, metavar="N", help="how many places (default: 10)")
    search.add_argument("--all", action="store_true", help="every place that matches")
    search.add_argument("--like", action="append", metavar="EXAMPLE", help="add a sentence, picture file or lon,lat")
    search.add_argument("--not", action="append", dest="unlike", metavar="EXAMPLE", help="take one away")
    search.add_argument("--area", metavar="POLYGONS", help=_AREA)
    search.add_argument("--date", metavar="PERIOD", help="2020, 2020-06, 2020-06-30 or START..END")
    search.add_argument("--model", help="where the index's model is now, if it has moved")
    search.add_argument("--text-model", metavar="MODEL", help="likewise, the model of its POIs")
    search.add_argument("-o", "--output", metavar="FILE", help="write the hits as .geojson, .gpkg, .parquet or .csv")
    search.add_argument("--heatmap", metavar="FILE.tif", help="write every tile's score as a GeoTIFF")

    export = verb("export", "write an index's tiles and embeddings as GeoParquet")
    export.add_argument("index", metavar="INDEX")
    export.add_argument("-o", "--output", required=True, metavar="FILE.parquet")

    roads = verb("roads", "make a routable network from imagery, a mask or lines with gaps", plot="the network")
    roads.add_argument("scenes", nargs="*", default=None, metavar="SCENE", help="imagery of 2 m or finer")
    roads.add_argument("--mask", nargs="+", metavar="RASTER", help="masks or probabilities of roads or water")
    roads.add_argument("--network", metavar="LINES", help="a line layer or OSM extract to complete")
    roads.add_argument("-o", "--output", metavar="FILE", help=".gpkg, .parquet, .geojson, .graphml or .osm")
    roads.add_argument("--threshold", type=float, metavar="PROBABILITY", help="of a road pixel (default: 0.4)")
    roads.add_argument("--gap", type=float, metavar="METRES", help="the longest gap to close (default: 100)")
    roads.add_argument("--topology", choices=["model", "cone"], help="what closes gaps (default: model)")
    roads.add_argument("--model", action="append", help="a finder or topology model of your own; may be repeated")
    roads.add_argument("--area", metavar="POLYGONS", help=_AREA)
    _add_hardware_options(roads)
    _add_reading_options(roads, is_placed=False)

    _add_forecast_options(verb("forecast", "forecast weather from NetCDF, GRIB or Zarr", plot="maps at a few leads"))

    train = verb("train", "train a model from a YAML config", plot="the loss curves")
    train.add_argument("config", metavar="CONFIG.yaml")
    train.add_argument("-o", "--output", required=True, metavar="MODEL", help="the model's folder")
    train.add_argument("--from", dest="start", metavar="MODEL", help="a folder or bundled name to start from")
    train.add_argument("--device", help=_DEVICE)
    train.add_argument("--devices", type=int, metavar="N", help="GPUs, or processes on a CPU (default: 1)")

    evaluate = verb("evaluate", "score a model and its baselines on a config's data", plot="the errors")
    evaluate.add_argument("model", metavar="MODEL", help="a folder or a bundled name")
    evaluate.add_argument("config", metavar="CONFIG.yaml")
    evaluate.add_argument("--split", choices=["train", "val", "test"], help="default: test")
    for command in (train, evaluate):
        command.set_defaults(overrides=[])
        command.epilog = "Further words override the config, as in training.epochs=3."

    predict = verb("predict", "run a trained model on imagery, visits or readings", plot="the answers")
    predict.add_argument("model", metavar="MODEL", help="a folder from train")
    predict.add_argument("inputs", nargs="+", metavar="INPUT", help="imagery; for several dates, one for each in order")
    predict.add_argument(
        "-o", "--output", required=True, metavar="OUT", help=".tif, a folder for many, or .gpkg, .csv..."
    )
    predict.add_argument("--probabilities", action="store_true", help="a band for each class, not the likeliest one")
    _add_hardware_options(predict)
    visits = predict.add_argument_group("next places")
    visits.add_argument("-k", type=int, metavar="N", help="how many for each user or track (default: 5)")
    visits.add_argument("--at", metavar="TIME", help="when the next visit is, if that is known")
    visits.add_argument("--venues", metavar="FILE", help="positions of venues that the model does not know")
    visits.add_argument("--embeddings", action="store_true", help="instead, embed each trip for `similar`")
    _add_table_options(predict)

    locate = verb("locate", "find the box that a sentence refers to", plot="the boxes")
    locate.add_argument("scenes", nargs="+", metavar="SCENE")
    locate.add_argument("text", metavar="TEXT", help='as in "the tennis court left of the baseball diamond"')
    locate.add_argument("--model", help="a grounding model from train (default: CLIP, zero-shot)")
    locate.add_argument("-k", type=int, metavar="N", help="how many boxes (default: 1)")
    locate.add_argument("-o", "--output", metavar="FILE", help=_TABLE)
    locate.add_argument("--device", help=_DEVICE)
    for command in (predict, locate):
        command.add_argument("--area", metavar="POLYGONS", help=_AREA)
        _add_reading_options(command, is_placed=False)

    regions = verb("regions", "embed and cluster areas by what is in them", plot="the clusters and the regression")
    regions.add_argument("units", metavar="UNITS", help="a file of polygons, h3:RESOLUTION or grid:METRES")
    stability = verb("stability", "repeat `regions` over sizes and offsets of units", plot="what stays the same")
    stability.add_argument("units", metavar="UNITS", help="as in grid:500,1000 or h3:8,9")
    stability.add_argument("--offsets", type=int, metavar="N", help="how many for each size (default: 3)")
    for command in (regions, stability):
        _add_region_options(command)

    similar = verb("similar", "find the regions or trips that are most like one", plot="them")
    similar.add_argument("embeddings", metavar="FILE.parquet", help="from regions, or predict --embeddings")
    similar.add_argument("example", metavar="ID", help="a region's or trip's id, or lon,lat in a region")
    similar.add_argument("-k", type=int, metavar="N", help="how many (default: 10)")
    similar.add_argument("-o", "--output", metavar="FILE", help=_TABLE)

    view = verb("view", "show results and imagery on a map, in a browser")
    view.add_argument("paths", nargs="+", metavar="PATH", help="indexes, imagery, roads, weather, maps, vector layers")
    view.add_argument("--port", type=int, help="on 127.0.0.1 (default: any free one)")
    view.add_argument("--export", metavar="PAGE.html", help="write one page that needs no server")
    view.add_argument("--query", action="append", dest="queries", metavar="TEXT", help="a search for that page to hold")
    _add_reading_options(view, has_more=False)
    _add_table_options(view)

    score = verb("score", "score a road network or a forecast against the truth", plot="the errors")
    score.add_argument("kind", choices=["roads", "forecast"])
    score.add_argument("truth", metavar="TRUTH", help="a line layer or a mask; or a weather file, folder or glob")
    score.add_argument("candidate", metavar="CANDIDATE", help="a line layer or a mask; or a forecast")
    of_roads, of_forecasts = score.add_argument_group("roads"), score.add_argument_group("forecast")
    of_roads.add_argument("--planar", action="store_true", help="coordinates are metres, whatever CRS the files claim")
    of_roads.add_argument("--resolution", type=float, metavar="METRES", help="of a pixel, for masks with no CRS")
    of_roads.add_argument("--radius", type=float, metavar="METRES", help="how far TOPO follows roads (default: 300)")
    of_forecasts.add_argument("--climatology", metavar="FILE", help="means or a series (default: the model's)")
    of_forecasts.add_argument(
        "--region", action="append", dest="regions", metavar="REGION", help="north, tropics, south or NAME=W,S,E,N"
    )
    of_forecasts.add_argument("--regrid", action="store_true", help="interpolate the truth to the forecast's grid")
    return parser


def _add_forecast_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("states", nargs="+", metavar="STATE", help="file, folder, glob, zip or Zarr URL")
    command.add_argument("--model", help="a folder or a bundled name (default: weather-2p5)")
    command.add_argument(
        "--init", action="append", metavar="TIME", help="2026-02-01T12 or START..END (default: the last)"
    )
    command.add_argument("--lead", metavar="HOURS", help="how far ahead, as in 48h or 10d (default: 120h)")
    command.add_argument("--every", metavar="HOURS", help="which leads to keep (default: the model's shortest step)")
    command.add_argument("-o", "--output", metavar="FILE", help=".nc or .zarr")
    command.add_argument("--members", type=int, metavar="N", help="an ensemble from perturbed starts")
    command.add_argument("--perturbation", type=float, metavar="SHARE", help="of the anomalies (default: 0.2)")
    command.add_argument("--seed", type=int, help="of the perturbations (default: 0)")
    command.add_argument("--regrid", action="store_true", help="interpolate the states to the model's grid")
    command.add_argument("--any-season", action="store_true", help="go on outside the seasons that the model saw")
    command.add_argument("--animation", metavar="FILE.gif", help="draw every lead")
    command.add_argument("--show", metavar="VARIABLE", help="what to draw, as in msl or t850")
    _add_hardware_options(command)


def _add_region_options(command: argparse.ArgumentParser) -> None:
    sources = command.add_argument_group("sources, one or more")
    sources.add_argument("--pois", nargs="+", action="extend", metavar="FILE", help=_POIS)
    sources.add_argument("--tracks", nargs="+", action="extend", metavar="FILE", help="CSV or GPX")
    sources.add_argument("--index", metavar="INDEX", help="imagery, as `index` embedded it")
    if command.prog.endswith("regions"):
        sources.add_argument("--counts", nargs="+", action="extend", metavar="TABLE", help="amounts by unit id")
        sources.add_argument("--trips", nargs="+", action="extend", metavar="TABLE", help="trips between the units")
    command.add_argument("-o", "--output", metavar="FILE", help=_TABLE)
    command.add_argument("--clusters", type=int, metavar="N", help="default: 6")
    command.add_argument("--regress", metavar="COLUMN", help="predict this column of the units or of --labels")
    command.add_argument("--labels", metavar="FILE", help="points or polygons, whose values are averaged by unit")
    command.add_argument("--text-model", metavar="MODEL", help=_TEXT_MODEL)
    command.add_argument("--device", help=_DEVICE)
    command.add_argument("--crs", help=_CRS)
    _add_table_options(command).add_argument("--timezone", metavar="ZONE", help="as in Europe/Lisbon (default: UTC)")
    command.set_defaults(overrides=[])
    command.epilog = "Further words set the model and its training, as in training.seed=1."


def _add_table_options(command: argparse.ArgumentParser, has_times: bool = True) -> argparse._ArgumentGroup:
    group = command.add_argument_group("what tables of places do not say")
    group.add_argument("--column", action="append", dest="columns", metavar="ROLE=NAME", help="as in lon=Easting")
    group.add_argument("--encoding", help="as in gbk or cp1252 (default: UTF-8)")
    if has_times:
        group.add_argument("--date-order", choices=["day-first", "month-first"], help="for dates such as 03/04/2020")
    return group


def metres(text: str) -> list[float]:
    """argparse puts this function's name in its message for a bad value."""
    return [float(size) for size in text.split(",")]


def _add_hardware_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--device", help=_DEVICE)
    command.add_argument("--precision", choices=["int8", "bf16", "fp16", "fp32"], help="default: the fastest here")
    command.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to run the model on")


def _add_reading_options(command: argparse.ArgumentParser, is_placed: bool = True, has_more: bool = True) -> None:
    group = command.add_argument_group("what the files do not say")
    group.add_argument("--bands", help="red, green and blue by number (3,2,1), one band, or a name for every band")
    group.add_argument(
        "--sensor", help="sentinel2, landsat5, landsat7, landsat8, landsat9, naip, planetscope or worldview"
    )
    group.add_argument("--crs", help=_CRS)
    if is_placed and has_more:
        group.add_argument("--date", help="when the scenes were taken, as in 2020-06-30")
    elif has_more:
        group.add_argument("--resolution", type=float, metavar="METRES", help="of a pixel, for a raster with no CRS")
