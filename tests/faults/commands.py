"""Each command that writes, on small inputs, and how to read what it wrote."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import xarray as xr
from PIL import Image
from safetensors.numpy import load_file

import geoformer
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import IndexStore, is_index, matrix
from tests.places import town
from tests.rasters import SAMPLES, texture, write
from tests.roads import draw
from tests.vision import at, fields, painted
from tests.weather import config_for, waves

JOBS = Path(__file__).parents[1] / "geoformer" / "jobs"


@dataclass(frozen=True)
class Command:
    """`words` and the `earlier` command write `output`. Inputs are under IN/, or under URL/ if they may be served.

    `fragile` are the inputs whose format shows that they are cut short. An index `grows`: it is never replaced.
    """

    words: str
    output: str
    earlier: str
    fragile: str = ""
    grows: bool = False


def _replacing(words, output, change, fragile=""):
    """The earlier result is that of the same command with `change`."""
    return Command(f"{words} {output} --overwrite", output, f"{words} {output} {change}", fragile)


_INDEX, _REGIONS = (
    "--tile 24 --model IN/clip",
    "--pois IN/town.gpkg --text-model IN/words training.epochs=2 training.steps=3",
)
_FORECAST, _SEGMENT = "--model IN/weather --lead 24h", "predict IN/segmentation URL/fields.tif"
COMMANDS = {
    "index": Command(f"index URL/b.tif IN/c.tif {_INDEX} -o x", "x", f"index IN/a.tif {_INDEX} -o x", "b.tif", True),
    "index afresh": _replacing(
        f"index URL/b.tif {_INDEX} -o", "x", "--overlap 0", "b.tif clip/open_clip_model.safetensors"
    ),
    "index POIs": Command(
        "index --pois IN/town.gpkg --text-model IN/words -o x", "x", f"index IN/a.tif {_INDEX} -o x", "town.gpkg", True
    ),
    "search": _replacing("search IN/a.index lake -k 40 -o", "x.geojson", "-k 2", "a.index/index.json"),
    "heat map": _replacing("search IN/a.index lake --heatmap", "x.tif", "--like road"),
    "export": Command("export IN/a.index -o x.parquet --overwrite", "x.parquet", "search IN/a.index lake -o x.parquet"),
    "roads": _replacing("roads URL/park.tif -o", "x.gpkg", "--threshold 0.9", "park.tif"),
    "roads of a mask": _replacing("roads --mask URL/mask.tif -o", "x.geojson", "--area 7.9,46.3163,8,46.4", "mask.tif"),
    "roads of lines": _replacing("roads --network IN/lines.gpkg -o", "x.graphml", "--mask IN/mask.tif", "lines.gpkg"),
    "forecast": _replacing(
        f"forecast IN/waves.nc {_FORECAST} --members 3 -o", "x.nc", "--seed 1", "waves.nc weather/model.json"
    ),
    "forecast of NetCDF 3": _replacing(f"forecast IN/classic.nc {_FORECAST} -o", "x.nc", "--lead 6h", "classic.nc"),
    "forecast in Zarr": _replacing(
        f"forecast URL/waves.zarr {_FORECAST} -o", "x.zarr", "--lead 6h", "waves.zarr/msl/0.0.0"
    ),
    "train": _replacing("train IN/config.yaml training.epochs=3 -o", "x", "training.epochs=1", "waves.nc"),
    "predict": _replacing(
        f"{_SEGMENT} --probabilities -o", "x.tif", "--precision bf16", "fields.tif segmentation/weights.safetensors"
    ),
    "predict polygons": Command(
        f"{_SEGMENT} -o x.gpkg --overwrite", "x.gpkg", "roads --mask IN/mask.tif -o x.gpkg", "fields.tif"
    ),
    "predict tiles": _replacing(
        "predict IN/classification URL/fields.tif -o", "x.csv", "--precision bf16", "fields.tif"
    ),
    "locate": _replacing("locate IN/a.tif lake --model IN/clip -o", "x.gpkg", "--bands 2", "a.tif"),
    "regions": _replacing(f"regions grid:500 {_REGIONS} -o", "x.parquet", "--clusters 2", "town.gpkg"),
    "view": Command(
        "view IN/lines.gpkg IN/a.tif --export x.html --overwrite",
        "x.html",
        "view IN/a.tif --export x.html",
        "lines.gpkg",
    ),
    "plot": Command("info URL/b.tif --plot x.png --overwrite", "x.png", "info IN/a.tif --plot x.png", "b.tif"),
}


def write_inputs(folder, clip, words):
    for number, name in enumerate("abc"):
        write(folder / f"{name}.tif", texture(320, 320, seed=number), at(3000 * number), tiled=True)
    write(folder / "fields.tif", painted(fields(0, 240)), compress="deflate")
    write(folder / "mask.tif", draw())
    geoformer.roads(mask=folder / "mask.tif", gap=0).roads.geometry[1:].reset_index(drop=True).to_file(
        folder / "lines.gpkg"
    )
    shutil.copy(SAMPLES / "rotterdam_park.tif", folder / "park.tif")
    pois = town(200)
    gpd.GeoDataFrame(pois, geometry=gpd.points_from_xy(pois.pop("lon"), pois.pop("lat")), crs=4326).to_file(
        folder / "town.gpkg"
    )
    waves().to_netcdf(folder / "waves.nc")
    waves(8).to_netcdf(folder / "classic.nc", format="NETCDF3_64BIT", unlimited_dims=["time"])
    waves(8).to_zarr(folder / "waves.zarr", zarr_format=2)
    (folder / "config.yaml").write_text(json.dumps(config_for(folder / "waves.nc", steps=2)))
    models = {task: JOBS / "vision" / "format1_models" / task for task in ("segmentation", "classification")}
    for name, model in (models | {"weather": JOBS / "weather" / "format1_model", "clip": clip, "words": words}).items():
        shutil.copytree(model, folder / name)
    geoformer.index(folder / "a.tif", folder / "a.index", tile=24, model=folder / "clip")


def contents(path):
    """What a user gets from a result, as a set of plain values; None if it is not there."""
    if not path.exists():
        return None
    if is_index(path):
        tiles = IndexStore.open(path).tiles(["lon", "lat", "vector"])
        rows = list(
            zip(tiles["lon"].to_pylist(), tiles["lat"].to_pylist(), map(_bytes, matrix(tiles["vector"])), strict=True)
        )
        assert len(rows) == len(set(rows)), "a tile is stored twice"
        return {*rows, *(_bytes(layer.embeddings) for layer in read_layers(path))}
    match path.suffix:
        case "":
            Image.open(path / "curves.png").load()
            return {(path / "model.json").read_text(), *map(_bytes, load_file(path / "weights.safetensors").values())}
        case ".nc" | ".zarr":
            with xr.open_datatree(path) as tree:
                return {
                    (group.path, name, _bytes(values))
                    for group in tree.subtree
                    for name, values in group.variables.items()
                }
        case ".tif":
            with rasterio.open(path) as raster:
                return {raster.transform, _bytes(raster.read())}
        case ".gpkg":
            return {_rows(gpd.read_file(path, layer=name)) for name in gpd.list_layers(path)["name"]}
        case ".parquet":
            return {_rows(gpd.read_parquet(path))}
        case ".csv":
            return {_rows(pd.read_csv(path))}
    return {path.read_bytes()}


def says_it_is_unfinished(path):
    return is_index(path) and (IndexStore.open(path).is_unfinished or not contents(path))


def _bytes(values):
    return np.asarray(values).tobytes()


def _rows(table):
    return table.to_csv()
