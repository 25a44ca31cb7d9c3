"""The commands and their options. Each option's `dest` is an argument of the verb's Python function."""

import argparse
import re
from typing import Any, NoReturn

_AREA = "vector file, or west,south,east,north in degrees"
_CRS = "for files that have none, as in EPSG:32632"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Options that are left out keep the Python function's defaults.
        super().__init__(argument_default=argparse.SUPPRESS, **settings)
        # Western longitudes, as in --like -115.2,36.1, are values and not options.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see {self.prog} --help\n")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="geoformer", description="Find places in overhead imagery, and make road networks.")
    commands = parser.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def verb(name: str, summary: str, plot: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        output = command.add_argument_group("output")
        output.add_argument("--json", action="store_true", help="print the result as JSON")
        output.add_argument("--overwrite", action="store_true", help="replace outputs that exist")
        if plot:
            output.add_argument("--plot", metavar="FILE.png", help=f"draw {plot}")
        return command

    demo = verb("demo", "index the bundled scenes and draw a few searches")
    demo.add_argument("-o", "--output", metavar="FOLDER", help="default: geoformer-demo")

    info = verb("info", "show what is understood of imagery or an index", plot="the imagery as the model sees it")
    info.add_argument("source", nargs="+", metavar="FILE")
    _add_reading_options(info)

    index = verb("index", "embed scenes so that they can be searched", plot="the imagery as the model sees it")
    index.add_argument("scenes", nargs="+", metavar="SCENE", help="file, folder, glob, archive or URL")
    index.add_argument("-o", "--output", required=True, metavar="INDEX", help="the index to make or add to")
    index.add_argument("--tile", type=metres, action="extend", metavar="METRES", help="tile sides, as in 100,200")
    index.add_argument("--overlap", type=float, metavar="FRACTION", help="of neighbouring tiles (default: 0.5)")
    index.add_argument("--model", help="OpenCLIP NAME[:TAG], hub id, [NAME:]CHECKPOINT or folder")
    index.add_argument("--area", metavar="POLYGONS", help=_AREA)
    index.add_argument("--device", help="cpu or cuda[:N] (default: a GPU if there is one)")
    index.add_argument("--precision", choices=["int8", "bf16", "fp16", "fp32"], help="default: the fastest here")
    _add_reading_options(index)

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
    search.add_argument("-o", "--output", metavar="FILE", help="write the hits as .geojson, .gpkg, .parquet or .csv")
    search.add_argument("--heatmap", metavar="FILE.tif", help="write every tile's score as a GeoTIFF")

    export = verb("export", "write an index's tiles and embeddings as GeoParquet")
    export.add_argument("index", metavar="INDEX")
    export.add_argument("-o", "--output", required=True, metavar="FILE.parquet")

    roads = verb("roads", "make a routable network from a road or water mask", plot="the network over the mask")
    roads.add_argument("--mask", nargs="+", required=True, metavar="RASTER", help="masks or probabilities")
    roads.add_argument("-o", "--output", metavar="FILE", help=".gpkg, .parquet, .geojson, .graphml or .osm")
    roads.add_argument("--threshold", type=float, metavar="PROBABILITY", help="of a road pixel (default: 0.5)")
    roads.add_argument("--gap", type=float, metavar="METRES", help="the longest gap to close (default: 60)")
    roads.add_argument("--area", metavar="POLYGONS", help=_AREA)
    roads.add_argument("--resolution", type=float, metavar="METRES", help="of a pixel, for a mask with no CRS")
    roads.add_argument("--crs", help=_CRS)
    roads.add_argument("--bands", metavar="N", help="the band that holds the mask, if there are several")

    score = verb("score", "score a road network against the truth", plot="missed and invented roads")
    score.add_argument("kind", choices=["roads"])
    score.add_argument("truth", metavar="TRUTH", help="a line layer or a mask")
    score.add_argument("candidate", metavar="CANDIDATE", help="a line layer or a mask")
    score.add_argument("--planar", action="store_true", help="coordinates are metres, whatever CRS the files claim")
    score.add_argument("--resolution", type=float, metavar="METRES", help="of a pixel, for masks with no CRS")
    score.add_argument("--radius", type=float, metavar="METRES", help="how far TOPO follows roads (default: 300)")
    return parser


def metres(text: str) -> list[float]:
    """argparse puts this function's name in its message for a bad value."""
    return [float(size) for size in text.split(",")]


def _add_reading_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("what the files do not say")
    group.add_argument("--bands", help="red, green and blue by number (3,2,1), one band, or a name for every band")
    group.add_argument(
        "--sensor", help="sentinel2, landsat5, landsat7, landsat8, landsat9, naip, planetscope or worldview"
    )
    group.add_argument("--crs", help=_CRS)
    group.add_argument("--date", help="when the scenes were taken, as in 2020-06-30")
