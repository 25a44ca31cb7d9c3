import shutil
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine

import geoformer
from data_pipelines.cog import write_cog
from data_pipelines.grid import Grid
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.networks.writing import write_network
from tests.places import at

MARKUP = "<img src=x onerror=window.broken=1></script>"


def square_of_roads():
    """400 m a side. The south side is inferred, and the north one runs only eastwards."""
    corners = at(np.array([0, 400, 400, 0]), np.array([0, 0, 400, 400]))
    ends = np.array([[0, 1], [1, 2], [3, 2], [3, 0]])
    columns = {
        "highway": "road",
        "oneway": [False, False, True, False],
        "confidence": [0.4, 1, 1, 1],
        "inferred": [True, False, False, False],
    }
    return RoadNetwork.of(
        gpd.GeoDataFrame(columns, geometry=shapely.linestrings(corners[ends]), crs=4326), ends, np.zeros(4, bool)
    )


@pytest.fixture(scope="package")
def shown(samples_index, tmp_path_factory):
    """One layer of each kind, served: 0 index, 1 roads, 2 regions, 3 class map, 4 weather."""
    folder, storm = tmp_path_factory.mktemp("shown"), geoformer.SAMPLES / "storm.nc"
    write_network(square_of_roads(), folder / "roads.gpkg")
    boxes = shapely.box(*at(np.array([1000, 1400]), 0).T, *at(np.array([1400, 1800]), 400).T)
    gpd.GeoDataFrame({"label": [MARKUP, "east"]}, geometry=boxes, crs=4326).to_file(folder / "regions.geojson")
    grid, codes = Grid("EPSG:32633", Affine(10, 0, 400_000, 0, -10, 5_800_000), 64, 64), np.tri(64, dtype="uint8")[None]
    write_cog(folder / "cover.tif", grid, [(grid.box, codes)], ["class"], classes={0: "water", 1: "land"})
    geoformer.forecast(
        storm, model="weather-storm", init="1996-01-18T18", lead="18h", output=folder / "forecast.nc", progress=False
    ).close()
    paths = [
        samples_index,
        *(folder / name for name in ("roads.gpkg", "regions.geojson", "cover.tif", "forecast.nc")),
        storm,
    ]
    with geoformer.view(paths) as viewer:
        yield SimpleNamespace(url=viewer.url, folder=folder, paths=paths, markup=MARKUP)


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser, shown):
    """It must end with no script error, and having asked no other host."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.set_default_timeout(60_000)
    page.on("pageerror", lambda error: faults.append(error))
    page.route(
        lambda url: not url.startswith((shown.url, "file:")),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    assert not faults and not page.evaluate("window.broken")
    page.close()
