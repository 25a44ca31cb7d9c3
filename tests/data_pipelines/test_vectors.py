import geopandas as gpd
import pandas as pd
import pytest
import shapely

from data_pipelines.errors import InputError
from data_pipelines.vectors import read_features, write_features

FEATURES = gpd.GeoDataFrame({"scene": ["=1+1"], "lon": [-3.5]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)


@pytest.mark.parametrize("suffix", [".geojson", ".GPKG", ".parquet"])
def test_round_trip(tmp_path, suffix):
    write_features(FEATURES, path := tmp_path / f"hits{suffix}")
    back = read_features(path)
    assert (back["scene"][0], back.crs.to_epsg(), back.geometry[0].bounds) == ("=1+1", 4326, (0, 0, 1, 1))


def test_csv_keeps_text_from_being_a_formula_and_numbers_as_they_are(tmp_path):
    write_features(FEATURES, path := tmp_path / "hits.csv")
    assert pd.read_csv(path).loc[0, ["scene", "lon"]].tolist() == ["'=1+1", -3.5]


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_too_many_vertices_are_refused(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("data_pipelines.vectors._MOST_VERTICES", 4)
    write_features(FEATURES, path := tmp_path / f"hits{suffix}")
    with pytest.raises(InputError, match="its 5 vertices are past the limit of 4"):
        read_features(path)
