"""The rank at which each landmark of Brig is found: python -m benchmarks.search.landmarks"""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

import geoformer
from benchmarks.search import peer
from benchmarks.support import data, show
from data_pipelines.geodesy import EARTH, WGS84, transformer

_NEAR, _FIRST = 120, 5


def rank_of(landmark: shapely.Point, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> int | None:
    """Of the first hit that is centred near the landmark."""
    near = np.flatnonzero(EARTH.inv(lon, lat, np.full(len(lon), landmark.x), np.full(len(lon), landmark.y))[2] <= _NEAR)
    return int(near[0]) + 1 if len(near) else None


def main(folder: Path) -> None:
    scene = data("places", "scenes", "brig_aerial_rgb.tif")
    index = geoformer.index(scene, folder / "brig.index")
    embeddings, centres = peer.embed_tiles(peer.loop_tiles([scene]))
    places = np.array(transformer("EPSG:3857", WGS84).transform(*centres.T))
    rows = []
    for landmark in gpd.read_file(scene.with_name("brig_landmarks.geojson")).itertuples():
        hits = geoformer.search(index, landmark.label, k=200)
        rankings = {
            "GeoFormer": hits[["lon", "lat"]].to_numpy().T,
            "open_clip": places[:, np.argsort(-embeddings @ peer.embed_text(landmark.label))],
            "random tiles": np.random.default_rng(len(rows)).permutation(places, axis=1),
        }
        rows.append(
            {"label": landmark.label} | {name: rank_of(landmark.geometry, *at) for name, at in rankings.items()}
        )
    found = {name: sum(0 < (row[name] or 0) <= _FIRST for row in rows) for name in rankings}
    show(f"Rank of the first hit within {_NEAR} m", [*rows, {"label": f"found in the first {_FIRST}"} | found])


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
