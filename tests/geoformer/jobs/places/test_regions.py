import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.places.regions.stability import _consensus
from tests.places import at, town, trips
from tests.rasters import SAMPLES

QUICK = ["training.epochs=1", "training.steps=40", "training.learning_rate=0.01", "model.width=16", "model.depth=1"]


@pytest.fixture(scope="module")
def blocks():
    """32 squares over the town, and one beyond it that holds nothing."""
    east, north = np.r_[np.mgrid[-2000:2000:500, -1000:1000:500].reshape(2, -1).T, [[3000, 0]]].T
    shapes = shapely.box(*at(east, north).T, *at(east + 500, north + 500).T)
    cafes = town().query("category == 'cafe'")
    counts = [shapely.contains_xy(shape, cafes["lon"], cafes["lat"]).sum() for shape in shapes]
    return gpd.GeoDataFrame(
        {"id": range(33), "visitors": 100 * np.array(counts), "note": "=1+1"}, geometry=shapes, crs=4326
    )


def test_sources_become_clusters_neighbours_and_a_regression(blocks, tiny_words, cli, tmp_path):
    blocks.to_crs(32633).to_file(tmp_path / "blocks.gpkg")
    town().to_csv(tmp_path / "pois.csv")
    trips().to_csv(tmp_path / "trips.csv")
    status, out, error = cli(
        *(
            "regions",
            tmp_path / "blocks.gpkg",
            "--pois",
            tmp_path / "pois.csv",
            "--tracks",
            tmp_path / "trips.csv",
            *QUICK,
        ),
        *("--text-model", tiny_words, "--clusters", 2, "--regress", "Visitors", "--json"),
        *("-o", tmp_path / "blocks.parquet", "--plot", tmp_path / "blocks.png"),
    )
    assert status == 0, error
    scores, table = json.loads(out)["scores"], gpd.read_parquet(tmp_path / "blocks.parquet")
    assert scores["embeddings"]["r2"] > 0.8 and scores["mean"]["r2"] < 0
    assert np.isfinite(np.stack(table["embedding"])).all() and table["cluster"][:16].nunique() == 1
    assert (table["cluster"][16:32] != table["cluster"][0]).mean() > 0.7
    found = geoformer.similar(
        tmp_path / "blocks.parquet", tuple(at(-1750, -750).tolist()), k=5, output=tmp_path / "like.csv"
    )
    assert (found["id"].astype(int) < 16).all() and (pd.read_csv(tmp_path / "like.csv")["note"] == "'=1+1").all()


def test_labels_do_not_reach_the_embeddings(blocks, tiny_words):
    first, second = (
        geoformer.regions(
            layer, pois=town(), regress="visitors", text_model=tiny_words, overrides=QUICK, progress=False
        )
        for layer in (blocks, blocks.assign(visitors=np.random.default_rng(0).permutation(blocks["visitors"])))
    )
    np.testing.assert_array_equal(np.stack(first.table["embedding"]), np.stack(second.table["embedding"]))
    assert second.scores["embeddings"]["r2"] < 0.2


def test_imagery_alone_is_a_source(tiny_model, tmp_path):
    index = geoformer.index(str(SAMPLES), tmp_path / "index", model=tiny_model, tile=60, overlap=0, progress=False)
    result = geoformer.regions("grid:100", tmp_path / "cells.gpkg", index=index, overrides=QUICK, progress=False)
    assert result.sources == ("index",) and "embedding_0" in gpd.read_file(tmp_path / "cells.gpkg")


def test_the_heart_of_each_district_is_stable(blocks, tiny_words, tmp_path):
    result = geoformer.stability(
        "grid:400,600", tmp_path / "stable.gpkg", offsets=2, pois=town(), clusters=2, regress="visitors", labels=blocks,
        text_model=tiny_words, overrides=QUICK, plot=tmp_path / "stable.png", progress=False,
    )  # fmt: skip
    east = (result.table.representative_point().x - 13.4) * 67_700
    assert len(result.runs) == 4 and (result.runs["r2"] > 0.3).all()
    assert (
        result.table["agreement"][east.abs() > 600].mean() > 0.95 > result.table["agreement"][east.abs() < 200].mean()
    )


def test_clusters_numbers_do_not_matter_to_the_consensus():
    usual, agreement = _consensus(np.array([[0, 0, 1, 1, 2], [2, 2, 0, 0, 1], [1, 2, 2, 2, -1]]), 3)
    assert len(set(usual)) == 3 and agreement == pytest.approx([1, 2 / 3, 1, 1, 1])


def test_mistakes_are_named_before_training(blocks):
    counts = pd.DataFrame({"id": range(33), "shops": 1})
    for units, options, cause in [
        (blocks, {}, "nothing to embed"),
        ("h3:99", {"counts": counts}, "h3:RESOLUTION"),
        ("h3:8", {"counts": counts}, "cells are laid over"),
        (blocks, {"counts": counts, "regress": "visitor"}, "no column visitor"),
        (blocks, {"counts": counts.assign(id="x")}, "not the units'"),
        (blocks, {"counts": counts, "overrides": ["model.widht=3"]}, "did you mean model.width"),
    ]:
        with pytest.raises(InputError, match=cause):
            geoformer.regions(units, **options)
