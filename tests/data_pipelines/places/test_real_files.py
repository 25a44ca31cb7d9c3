import pytest

import geoformer
from data_pipelines.places.photos import read_photos


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("pois/amap_hengyang_bridges.csv", {"POIs": 116}),
        ("pois/baidu_hohhot_malls.csv", {"POIs": 35, "categories": 0}),
        ("pois/overture_places_el_salvador.parquet", {"POIs": 1445}),
        ("pois/helsinki_centre.osm.pbf", {"holds": "POIs"}),
        ("new_york/osm_pois_2017.csv", {"POIs": 16_935}),
        ("new_york/foursquare_checkins.csv.gz", {"holds": "check-ins", "rows": 104_823}),
        ("traffic/los_loop_speed.csv.gz", {"sensors": 207, "steps": 2016, "step (s)": 300}),
        ("traffic/los_loop_sensors.csv", {"holds": "positions", "rows": 207}),
        ("trajectories/porto_taxi.csv", {"tracks": 989}),
        ("trajectories/gpx/korita-zbevnica.gpx", {"tracks": 3, "points": 871}),
        ("trajectories/gpx/cerknicko-without-times.gpx", {"points": 296}),
    ],
)
def test_info_understands(data, name, facts):
    assert facts.items() <= geoformer.info(data / "places" / name).items[0].items()


def test_photos_have_their_exif(data):
    berlin = read_photos(data / "places" / "photos").iloc[0]
    assert (round(berlin["lon"], 2), round(berlin["lat"], 2), berlin["time"].year) == (13.4, 52.52, 2014)
