"""Inputs in layouts that nothing was tuned for. Each is written once, at `scale` times the usual size."""

import math
from collections.abc import Callable
from functools import wraps
from itertools import product
from pathlib import Path

import eccodes
import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
import xarray as xr

import geoformer
from benchmarks.places.scale import write_pois
from benchmarks.support import UTM, data, slot, write_scene
from data_pipelines.atomic import staged

type Input = Callable[[Path, int], Path]

_SIDE, _SCENES, _DAYS, _JUNCTIONS, _POIS = 1500, 200, 30, 5000, 20_000
_SENTINEL_2 = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
QUICK = ["training.epochs=1", "training.steps=1", "training.batch_size=2"]


def kept(suffix: str = "") -> Callable[[Callable[[Path, Path, int], object]], Input]:
    """From a function that writes a path, given the folder of all inputs and the scale."""

    def keep(write: Callable[[Path, Path, int], object]) -> Input:
        @wraps(write)
        def find(folder: Path, scale: int) -> Path:
            if not (path := folder / f"{write.__name__}{scale}{suffix}").exists():
                with staged(path) as draft:
                    write(draft, folder, scale)
            return path

        return find

    return keep


def _town(kind: str = "image") -> np.ndarray:
    with rasterio.open(data("roads", "massachusetts", "test", f"22829035_15_{kind}.tif")) as town:
        return town.read()


def _side(scale: int) -> int:
    return round(_SIDE * math.sqrt(scale))


@kept(".tif")
def striped(path: Path, folder: Path, scale: int) -> None:
    """It grows in width alone, which is the worst for strips."""
    pixels = np.tile(_town(), scale)
    write_scene(path, pixels, slot(0, 1), compress="lzw")


@kept(".tif")
def jpeg(path: Path, folder: Path, scale: int) -> None:
    write_scene(path, _town(), slot(0, 1), _side(scale), tiled=True, compress="jpeg", photometric="ycbcr")


@kept(".tif")
def mask(path: Path, folder: Path, scale: int) -> None:
    write_scene(path, _town("unet"), slot(0, 1), _side(scale), compress="deflate")


@kept(".tif")
def thirteen_bands(path: Path, folder: Path, scale: int) -> None:
    """Interleaved by pixel, so that reading three bands decodes them all."""
    side, random = _side(scale), np.random.default_rng(0)
    town = np.tile(_town(), (1, 4, 4))[::-1, :side, :side].astype("uint16")
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "interleave": "pixel"}
    with rasterio.open(path, "w", "GTiff", side, side, 13, UTM, slot(0, 10), "uint16", **layout) as scene:
        scene.write(
            np.stack([9 * town[(at - 1) % 3] + random.integers(200, 209, (side, side), "uint16") for at in range(13)])
        )
        scene.descriptions = _SENTINEL_2


@kept()
def small_scenes(path: Path, folder: Path, scale: int) -> None:
    town, random = _town(), np.random.default_rng(0)
    path.mkdir()
    for number, (top, left) in enumerate(random.integers(0, _SIDE - 100, (_SCENES * scale, 2))):
        write_scene(path / f"{number}.tif", town[:, top : top + 100, left : left + 100], slot(number, 1))


@kept(".gpkg")
def city(path: Path, folder: Path, scale: int) -> None:
    """Blocks of 40 m, with one street in twenty cut short."""
    side, random = round(math.sqrt(_JUNCTIONS * scale)), np.random.default_rng(0)
    nodes = np.stack(np.mgrid[:side, :side], axis=-1) * 40 + random.normal(0, 3, (side, side, 2)) + (4e5, 5e6)
    pairs = ((nodes[:-1], nodes[1:]), (nodes[:, :-1], nodes[:, 1:]))
    ends = np.concatenate([np.stack(pair, axis=2).reshape(-1, 2, 2) for pair in pairs])
    is_cut = random.random(len(ends)) < 0.05
    ends[is_cut, 1] = ends[is_cut].mean(axis=1)
    gpd.GeoSeries(shapely.linestrings(ends), crs=UTM).to_file(path)


@kept(".gpkg")
def city_completed(path: Path, folder: Path, scale: int) -> None:
    geoformer.roads(network=city(folder, scale), output=path, topology="cone")


def _winter(scale: int) -> xr.Dataset:
    """ERA5's first 30 days, over and over."""
    series = xr.load_dataset(next(data("weather", "series").glob("era5_global*.nc"))).drop_encoding()
    steps = np.arange(4 * _DAYS * scale)
    times = series.time.values[0] + steps * np.timedelta64(6, "h")
    return series.isel(time=steps % (4 * _DAYS)).assign_coords(time=times).astype("float32")


@kept(".zarr")
def zarr_along_time(path: Path, folder: Path, scale: int) -> None:
    """As for time series: a chunk holds all times of a few cells."""
    _winter(scale).chunk(time=-1, latitude=10, longitude=12).to_zarr(path, zarr_format=2)


@kept(".grib")
def grib(path: Path, folder: Path, scale: int) -> None:
    winter, messages = _winter(scale), {}
    grid = {"Ni": 144, "Nj": 73, "iDirectionIncrementInDegrees": 2.5, "jDirectionIncrementInDegrees": 2.5}
    for axis in ("latitude", "longitude"):
        first, last = winter[axis].values[[0, -1]].tolist()
        grid |= {f"{axis}OfFirstGridPointInDegrees": first, f"{axis}OfLastGridPointInDegrees": last}
    for name, kind, level in (("msl", "sfc", {}), ("vo", "pl", {"level": 850})):
        messages[name] = eccodes.codes_grib_new_from_samples(f"regular_ll_{kind}_grib2")
        eccodes.codes_set_key_vals(messages[name], grid | {"shortName": name, "bitsPerValue": 16} | level)
    with path.open("wb") as file:
        for (at, time), (name, message) in product(enumerate(winter.indexes["time"]), messages.items()):
            eccodes.codes_set_key_vals(message, {"dataDate": int(f"{time:%Y%m%d}"), "dataTime": 100 * time.hour})
            eccodes.codes_set_values(message, winter[name].values[at].ravel().astype(float))
            eccodes.codes_write(message, file)


def starts(scale: int) -> str:
    return f"2025-12-02..{pd.Timestamp('2025-12-01') + pd.Timedelta(days=scale):%Y-%m-%d}"


@kept(".nc")
def forecasts(path: Path, folder: Path, scale: int) -> None:
    geoformer.forecast(grib(folder, scale), init=starts(scale), lead="48h", output=path).close()


@kept(".csv")
def pois(path: Path, folder: Path, scale: int) -> None:
    write_pois(path, _POIS * scale)


@kept(".index")
def index(path: Path, folder: Path, scale: int) -> None:
    geoformer.index(small_scenes(folder, scale), path, tile=100)


@kept(".parquet")
def regions(path: Path, folder: Path, scale: int) -> None:
    geoformer.regions("grid:5000", path, pois=pois(folder, scale), overrides=QUICK)


@kept()
def chips(path: Path, folder: Path, scale: int) -> None:
    """Class folders of links to EuroSAT's chips."""
    source = data("imagery", "eurosat_rgb")
    for row in pd.read_csv(source / "labels.csv").sample(400 * scale, random_state=0).itertuples():
        (path / row.label).mkdir(parents=True, exist_ok=True)
        (path / row.label / Path(row.file).name).symlink_to(source / row.file)


@kept()
def classifier(path: Path, folder: Path, scale: int) -> None:
    """Like the segmenters, it is barely trained: only its cost matters."""
    data = {"chips": chips(folder, 1), "resolution": 1}
    geoformer.train({"task": "classification", "data": data, "model": {"size": 64}}, path, overrides=QUICK)


def _segmenter(path: Path, image: Path) -> None:
    with rasterio.open(image) as scene:
        labels = write_scene(path.with_name("labels.tif"), (_town("label") > 0).astype("uint8"), scene.transform)
    data = {"train": {"images": image, "labels": labels}}
    geoformer.train({"task": "segmentation", "data": data, "model": {"depth": 6}}, path, overrides=QUICK)


@kept()
def segmenter(path: Path, folder: Path, scale: int) -> None:
    _segmenter(path, jpeg(folder, 1))


@kept()
def segmenter_of_bands(path: Path, folder: Path, scale: int) -> None:
    _segmenter(path, thirteen_bands(folder, 1))
