import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from data_pipelines.errors import InputError
from data_pipelines.geodesy import short_steps
from data_pipelines.places import china
from data_pipelines.places.options import TableOptions
from data_pipelines.places.pois import read_pois

POIS = pd.DataFrame(
    {
        "name": ["Café; Bar", "NA", "洣水大桥"],
        "category": ["cafe", "", "桥"],
        "lon": [112.888, 112.9, 113.125],
        "lat": [27.113, 27.2, 27.0],
    }
)
LAYER = gpd.GeoDataFrame(POIS[["name", "category"]], geometry=gpd.points_from_xy(POIS["lon"], POIS["lat"]), crs=4326)


def overture(path):
    nested = {"names": [{"primary": each, "rules": [{"value": "x"}]} for each in POIS["name"]]}
    nested["categories"] = [{"primary": each or None} for each in POIS["category"]]
    gpd.GeoDataFrame(nested, geometry=LAYER.geometry).to_parquet(path)


def titled(path):
    path.write_text(
        "Shops of the town;;;\n\n" + POIS.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False),
        "utf-8-sig",
    )


WRITERS = {
    "a.csv": lambda path: POIS.to_csv(path, index=False),
    "titled.csv": titled,
    "a.csv.gz": lambda path: POIS.rename(columns={"lon": "Longitude", "lat": "纬度"}).to_csv(path, sep="\t"),
    "wkt.csv": lambda path: LAYER.to_wkt().to_csv(path),
    "a.xlsx": lambda path: POIS.to_excel(path, startrow=2, index=False),
    "a.geojson": LAYER.to_file,
    "a.gpkg": LAYER.to_crs(32649).to_file,
    "a.shp": lambda path: LAYER.set_geometry(shapely.buffer(LAYER.geometry.array, 1e-4)).to_file(
        path, encoding="utf-8"
    ),
    "overture.parquet": overture,
    "plain.parquet": POIS.to_parquet,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_alike(tmp_path, name):
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(read_pois(tmp_path / name), POIS, atol=2e-5, rtol=0)


@pytest.mark.parametrize(("label", "scale"), [("Total", 1), ("", 4)])
def test_a_total_row_is_no_place(tmp_path, label, scale):
    pois = POIS.assign(lon=[8.5, 8.6, 8.7], lat=np.multiply([10.1, 10.2, 10.3], scale))
    total = pd.DataFrame([{"name": label, **pois[["lon", "lat"]].sum()}])
    pd.concat([pois, total]).to_csv(tmp_path / "a.csv", index=False)
    pd.testing.assert_frame_equal(read_pois(tmp_path / "a.csv"), pois)


def test_a_place_that_is_the_sum_of_the_others_by_chance_stays():
    assert len(read_pois(POIS.assign(lon=[1, 2, 3], lat=[1, 2, 3]))) == 3


def test_each_message_names_the_option_that_then_works(tmp_path):
    path, utm = tmp_path / "a.csv", LAYER.to_crs(32649)
    for table, encoding, cause, options in [
        (POIS, "gb18030", "not UTF-8.*--encoding", {"encoding": "gb18030"}),
        (
            POIS.rename(columns={"lon": "lat", "lat": "lon"}),
            None,
            "swapped.*--column",
            {"columns": ["lon=lat", "lat=lon"]},
        ),
        (POIS.assign(lon=utm.geometry.x, lat=utm.geometry.y), None, "--crs", {"crs": "EPSG:32649"}),
        (POIS.rename(columns={"lon": "Ost"}), None, "--column lon=NAME", {"columns": {"lon": "ost"}}),
    ]:
        table.to_csv(path, index=False, encoding=encoding)
        with pytest.raises(InputError, match=cause):
            read_pois(path)
        pd.testing.assert_frame_equal(read_pois(path, TableOptions.of(**options)), POIS)


def test_swapped_new_york_is_not_taken_for_antarctica():
    swapped = POIS.assign(lon=40.7, lat=-74.0)
    with pytest.raises(InputError, match="swapped"):
        read_pois(swapped)
    assert (read_pois(swapped, TableOptions(crs="EPSG:4326"))["lat"] == -74).all()


def test_degrees_are_not_taken_for_the_metres_of_a_scene_s_crs():
    with pytest.raises(InputError, match="seems to be in degrees"):
        read_pois(POIS, TableOptions(crs="EPSG:32649"))


def test_what_is_dropped_is_counted(tmp_path):
    (path := tmp_path / "a.csv").write_text("name,lon,lat\na,1,2\nb,,2\nc,0,0\nd,NULL,NULL\n,3,4\ne,350,5\n")
    pois = read_pois(path)
    assert pois["lon"].tolist() == [1, -10]
    assert pois.attrs["dropped"] == {"POIs with no position": 3, "POIs with no name or category": 1}


def test_chinese_coordinates_come_back_to_a_published_point(tmp_path):
    """The example of the coordtransform library: 116.404, 39.915 in one system, and what it becomes in the next."""
    (path := tmp_path / "amap.csv").write_text('name,location\na,"116.41024449916938,39.91640428150164"\n')
    assert read_pois(path, TableOptions(crs="gcj-02"))[["lon", "lat"]].iloc[0].tolist() == pytest.approx(
        [116.404, 39.915], abs=1e-7
    )
    assert china.bd09(np.array(116.404), np.array(39.915)) == pytest.approx(
        (116.41036949371029, 39.92133699351022), abs=1e-9
    )


@given(st.floats(74, 135), st.floats(18, 53))
def test_baidu_s_shift_is_undone_to_centimetres(lon, lat):
    true = np.array([lon]), np.array([lat])
    shifted = china.bd09(*china.gcj02(*true))
    assert short_steps(*true, *shifted)[0] > 100 and short_steps(*true, *china.to_wgs84(*shifted, "BD-09"))[0] < 0.05


def test_osm_gives_nodes_and_areas_that_have_a_purpose(tmp_path):
    corners = "".join(
        f'<node id="{at}" lon="{x}" lat="{y}"/>' for at, x, y in [(1, 1, 1), (2, 2, 1), (3, 2, 2), (4, 1, 2)]
    )
    (path := tmp_path / "a.osm").write_text(
        f'<osm version="0.6">{corners}<node id="5" lon="3" lat="3"><tag k="shop" v="books"/><tag k="name" v="A"/>'
        '</node><node id="6" lon="3" lat="3"><tag k="natural" v="tree"/></node><way id="1">'
        + "".join(f'<nd ref="{at}"/>' for at in (1, 2, 3, 4, 1))
        + '<tag k="leisure" v="park"/></way></osm>'
    )
    assert read_pois(path).to_numpy().tolist() == [["A", "books shop", 3, 3], ["", "park", 1.5, 1.5]]


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl", "a.parquet"])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("data_pipelines.tables._MOST_ROWS", 2)
    POIS.to_csv(tmp_path / "a.csv.gz")
    POIS.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    POIS.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match=f"{name}: is past the limit of 2 rows"):
        read_pois(tmp_path / name)
