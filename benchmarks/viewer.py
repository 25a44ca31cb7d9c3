"""How long the map page takes in Chromium: searching an index, and a city of 100,000 roads."""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
from playwright.sync_api import Page, sync_playwright

import geoformer
from benchmarks.search.query_speed import million_tiles
from benchmarks.support import show
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.networks.writing import write_network

QUERIES = (
    "a ship",
    "storage tanks",
    "a roundabout",
    "a park",
    "a car park",
    "a bridge",
    "a railway",
    "a pond",
    "trees",
)
_PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_city(path: Path, side: int = 225) -> None:
    """A lattice of streets 80 m apart, each with five vertices."""
    numbers, random = np.arange(side * side).reshape(side, side), np.random.default_rng(0)
    ends = np.r_[
        np.c_[numbers[:, :-1].ravel(), numbers[:, 1:].ravel()], np.c_[numbers[:-1].ravel(), numbers[1:].ravel()]
    ]
    nodes = 80.0 * np.column_stack(np.divmod(numbers.ravel(), side)) + random.normal((4e5, 5.8e6), 8, (side * side, 2))
    lines = shapely.linestrings(np.linspace(nodes[ends[:, 0]], nodes[ends[:, 1]], 5, axis=1))
    confidence = random.uniform(0.3, 1, len(ends))
    columns = {"highway": "road", "oneway": False, "confidence": confidence, "inferred": confidence < 0.33}
    write_network(
        RoadNetwork.of(gpd.GeoDataFrame(columns, geometry=lines, crs=32633), ends, np.zeros(side**2, bool)), path
    )


def timed(page: Page, act: Callable[[], object], until: str = "true") -> float:
    """Milliseconds from an action until the page has drawn its result."""
    started = time.perf_counter()
    act()
    page.wait_for_function(f"() => {until}", timeout=120_000)
    page.evaluate(_PAINTED)
    return 1000 * (time.perf_counter() - started)


def searching(page: Page, index: Path) -> dict[str, float]:
    with geoformer.view(index) as viewer:
        page.goto(viewer.url)
        listed, pictured = [], []
        for query in ("warm up", *QUERIES):
            page.fill("[type=search]", query)
            listed.append(timed(page, lambda: page.keyboard.press("Enter"), "document.querySelector('.hits li')"))
            loaded = "[...document.querySelectorAll('.hits img')].every((each) => each.complete)"
            pictured.append(listed[-1] + timed(page, lambda: None, loaded))
            page.wait_for_load_state("networkidle")
    return {"hits and heat map": statistics.median(listed[1:]), "with all thumbnails": statistics.median(pictured[1:])}


def roads(page: Page, city: Path) -> dict[str, float]:
    write_city(city)
    with geoformer.view(city) as viewer:
        costs = {"open": timed(page, lambda: page.goto(viewer.url), "document.querySelector('[type=range]')")}
        page.mouse.click(500, 700)
        costs["route across the city"] = timed(
            page, lambda: page.mouse.click(1130, 110), "document.querySelector('.route')"
        )
        costs["slider"] = timed(page, lambda: page.get_by_role("slider").fill("0.4"))
        costs["zoom in"] = timed(page, lambda: page.evaluate("void map.zoomIn(1, {animate: false})"))
        costs["pan"] = timed(page, lambda: page.evaluate("void map.panBy([256, 0], {animate: false})"))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--million", type=Path, metavar="FOLDER", help="also search a million made-up tiles, kept there"
    )
    kept = parser.parse_args().million
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        index = geoformer.index(geoformer.SAMPLES, Path(scratch, "index")).path
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        costs = searching(page, index) | roads(page, Path(scratch, "city.gpkg"))
        if kept:
            million = next(kept.glob("million.index"), None) or million_tiles(kept, [geoformer.SAMPLES])
            costs["hits among a million"] = searching(page, million)["hits and heat map"]
    show("Milliseconds", [{"action": name, "ms": round(cost)} for name, cost in costs.items()])


if __name__ == "__main__":
    main()
