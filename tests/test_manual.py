"""Each page's commands, in order, on small stand-ins for the files that it names."""

import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import xarray as xr
import yaml
from PIL import Image

import geoformer
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.preview import preview
from data_pipelines.imagery.scene import ReadOptions
from tests import places
from tests.rasters import write

ROOT = Path(__file__).parents[1]
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if "\n    geoformer " in page.read_text()
]
CONFIGS = {"classification": "cover", "road_finder": "my_roads", "next_place": "next", "flow": "flow"}
QUICK = ["training.epochs=1", "training.steps=1", "training.batch_size=2"]


def commands(page):
    """Without the optional parts, or lines that only show a form."""
    text = re.sub(r" \[.*\]", "", page.read_text().replace("\\\n", ""))
    return [
        shlex.split(line)[1:] for line in text.splitlines() if line.startswith("    geoformer ") and "..." not in line
    ]


@pytest.fixture(scope="module")
def files(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("manual")
    for name in ("scenes", "era5", "street", "my_chips/park", "my_chips/town"):
        (folder / name).mkdir(parents=True)
    park, box = Mosaic.of(open_scenes(geoformer.SAMPLES / "rotterdam_park.tif", ReadOptions())[0]), (0, 250, 300, 550)
    pixels, grid = preview(park, box, 300).transpose(2, 0, 1)[:3], park.grid.cropped(box)
    for name in ("scene.tif", "held_out.tif", "scenes/a.tif"):
        with rasterio.open(folder / name, "w", "GTiff", 300, 300, 3, grid.crs, grid.transform, "uint8") as scene:
            scene.write(pixels)
    lines = geoformer.roads(folder / "scene.tif", folder / "roads.gpkg", progress=False).roads.geometry
    for name in ("streets.gpkg", "centre_lines.gpkg", "truth.geojson"):
        lines.reset_index(drop=True).to_file(folder / name)
    write(folder / "probability.tif", np.tile(np.abs(np.arange(99) - 50) < 3, (1, 99, 1)).astype("float32"))
    for number in range(20):
        chip = np.random.default_rng(number).integers(0, 255, (32, 32, 3), "uint8")
        Image.fromarray(chip).save(folder / "my_chips" / ("park", "town")[number % 2] / f"{number}.png")
    shutil.copy(data / "places" / "photos" / "lund_01.jpg", folder / "street")

    lon, lat = lines.to_crs(4326).total_bounds[:2] - places.CENTRE
    for name, table in (("shops", places.town()), ("taxis", places.trips())):
        table = table.assign(lon=table["lon"] + lon, lat=table["lat"] + lat)
        table.replace({"trip_id": {0: 1372636858620000589}}).to_csv(folder / f"{name}.csv", index=False)
    east, north = np.mgrid[-2000:2000:500, -1000:1000:500].reshape(2, -1)
    corners = (places.at(east + step, north + step) + np.array([lon, lat]) for step in (0, 500))
    districts = shapely.box(*(axis for corner in corners for axis in corner.T))
    gpd.GeoDataFrame({"rent": east}, geometry=districts, crs=4326).to_file(folder / "districts.gpkg")
    readings, sensors = places.speeds()
    for name, table in {
        "speeds": readings,
        "latest": readings,
        "sensors": sensors,
        "checkins": places.checkins(),
        "venues": places.checkins(),
    }.items():
        table.to_csv(folder / f"{name}.csv")
    with xr.open_dataset(next((data / "weather" / "series").glob("era5_global*.nc"))) as era5:
        time = next(name for name in era5.dims if "time" in name)
        for name, steps in {"era5.nc": 4, "state.nc": 4, "era5/a.nc": 4, "truth.nc": 26}.items():
            era5.isel({time: slice(steps)}).to_netcdf(folder / name)

    for block in (block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)):
        if (name := CONFIGS.get(yaml.safe_load(block).get("task"))) and not (folder / f"{name}.yaml").exists():
            (folder / f"{name}.yaml").write_text(block)
    geoformer.train({"task": "next_place", "data": {"tracks": folder / "taxis.csv"}}, folder / "trips", overrides=QUICK)
    geoformer.index(folder / "scene.tif", folder / "town.index", progress=False)
    geoformer.forecast(folder / "state.nc", lead="12h", output=folder / "forecast.nc", progress=False).close()
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_s_commands_work(page, files, data, cli, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    monkeypatch.setenv("GEOFORMER_DATA", str(data))
    monkeypatch.setattr(geoformer.Viewer, "wait", geoformer.Viewer.close)
    for words in commands(page):
        if "--pois" in words:
            request.getfixturevalue("real_words")
        quick = QUICK if words[0] in ("train", "regions", "stability") else []
        status, out, error = cli(*words, *quick, *["--overwrite"] * (words[0] != "index"))
        assert status == 0 and out, (words, error)
