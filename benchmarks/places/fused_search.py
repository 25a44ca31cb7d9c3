"""Precision@10 of search over New York's harbour, by pixels, POIs, both, and keywords.

Half of the OSM POIs are indexed. A hit is right if its footprint holds one of the other half for each thing asked for.
OSM's POIs have no water, so that is taken from the city's shoreline.
"""

import argparse
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely

import geoformer
from benchmarks.support import data, show
from data_pipelines.index_store import IndexStore
from data_pipelines.places.pois import read_pois
from geoformer.jobs.search.places import merged
from geoformer.jobs.search.wishes import wishes_of

TILE, HITS, LEAST_WATER = 500, 10, 0.15
KINDS = {
    "cafe": "cafe",
    "food": "restaurant fast_food",
    "drink": "bar pub",
    "worship": "place_of_worship",
    "school": "school",
    "bikes": "bicycle_rental",
    "racks": "bicycle_parking",
    "money": "bank atm",
    "pharmacy": "pharmacy",
    "theatre": "theatre cinema",
    "seat": "bench",
    "toilets": "toilets",
    "ferry": "ferry_terminal",
    "fuel": "fuel",
    "embassy": "embassy",
}
QUERIES = {
    "val": {
        "a school near the water": "school water",
        "restaurants by the river": "food water",
        "bicycle rental near the sea": "bikes water",
        "a bank by the water": "money water",
        "benches by the river": "seat water",
        "a church near a school": "worship school",
        "a cinema with a bar": "theatre drink",
        "somewhere to buy medicine": "pharmacy",
        "a petrol station": "fuel",
        "学校": "school",
    },
    "test": {
        "cafes near the water": "cafe water",
        "pubs by the river": "drink water",
        "somewhere to eat near the sea": "food water",
        "bike racks by the river": "racks water",
        "toilets near the water": "toilets water",
        "a church near the river": "worship water",
        "a theatre with restaurants nearby": "theatre food",
        "a pharmacy next to a bank": "pharmacy money",
        "coffee and bike hire": "cafe bikes",
        "somewhere to sit": "seat",
        "consulates": "embassy",
        "a boat terminal": "ferry",
        "银行": "money",
        "咖啡馆": "cafe",
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=QUERIES, default="test")
    parser.add_argument("--folder", type=Path, help="keeps the indexes between runs")
    arguments = parser.parse_args()
    city = data("places", "new_york")
    land = gpd.read_file(city / "boroughs_shp" / "nybb.shp").to_crs(32618).make_valid().union_all()
    pois = read_pois(city / "osm_pois_2017.csv").sample(frac=1, random_state=0)
    known, held_out = pois.iloc[::2], pois.iloc[1::2]
    with tempfile.TemporaryDirectory() as scratch:
        folder, scene = arguments.folder or Path(scratch), city / "harbour_rgb_epsg4326.tif"
        indexes = {
            name: geoformer.index(scenes, folder / name, pois=points, tile=TILE, area=_city(scene, land)).path
            for name, scenes, points in (("imagery", scene, None), ("POIs", None, known), ("fused", scene, known))
        }
        tiles = IndexStore.open(indexes["imagery"]).tiles(["lon", "lat", "geometry"])
        footprints, rows = shapely.from_wkb(tiles["geometry"].to_numpy()), []
        for query, kinds in QUERIES[arguments.split].items():
            found = {
                name: geoformer.search(index, query, k=HITS, area=_city(scene, land)).geometry.to_numpy()
                for name, index in indexes.items()
            }
            counted = tiles.append_column("score", [_keyword_scores(query, known, footprints)])
            best = merged(counted, HITS).to_pandas()
            found["keywords"] = shapely.from_wkb(best["geometry"][best["score"] > 0].to_numpy())
            row = {name: _is_right(hits, kinds, held_out, land).sum() / HITS for name, hits in found.items()}
            rows.append({"query": query, **row, "random": _is_right(footprints, kinds, held_out, land).mean()})
    show("Precision@10", [*rows, {"query": "mean", **pd.DataFrame(rows).mean(numeric_only=True)}])


def _city(scene: Path, land: shapely.Geometry) -> gpd.GeoSeries:
    """The city and its shores within the scene, for New Jersey has no POIs here."""
    with rasterio.open(scene) as raster:
        return gpd.GeoSeries([land.simplify(20).buffer(150)], crs=32618).to_crs(4326).clip(raster.bounds)


def _holding(footprints: np.ndarray, pois: pd.DataFrame) -> np.ndarray:
    tree = shapely.STRtree(shapely.points(pois["lon"], pois["lat"]))
    return np.bincount(tree.query(footprints, "contains")[0], minlength=len(footprints))


def _is_right(footprints: np.ndarray, kinds: str, pois: pd.DataFrame, land: shapely.Geometry) -> np.ndarray:
    is_right = np.ones(len(footprints), bool)
    for kind in kinds.split():
        if kind == "water":
            metres = gpd.GeoSeries(footprints, crs=4326).to_crs(32618)
            dry = [shapely.clip_by_rect(land, *shape.bounds).area / shape.envelope.area for shape in metres]
            is_right &= np.less(dry, 1 - LEAST_WATER)
        else:
            is_right &= _holding(footprints, pois[pois["category"].isin(KINDS[kind].split())]) > 0
    return is_right


def _keyword_scores(query: str, pois: pd.DataFrame, footprints: np.ndarray) -> np.ndarray:
    """How many of the things asked for have a POI with one of their words, and then how many such POIs there are."""
    texts = (pois["name"] + " " + pois["category"].str.replace("_", " ")).str.lower()
    stems = (
        "|".join(word.removesuffix("s") for word in wish.words.split() if word != "to") for wish in wishes_of(query)
    )
    counts = np.array([_holding(footprints, pois[texts.str.contains(rf"\b(?:{each})")]) for each in stems])
    return 10 * (counts > 0).sum(axis=0) + np.log1p(counts).sum(axis=0)


if __name__ == "__main__":
    main()
