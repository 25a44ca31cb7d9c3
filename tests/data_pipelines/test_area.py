import geopandas as gpd
import numpy as np
import pytest
import shapely

from data_pipelines.area import Area
from data_pipelines.errors import InputError

LON, LAT = np.array([-73.95, -73.8]), np.array([40.75, 40.75])


@pytest.mark.parametrize("name", ["area.gpkg", "area.shp", "area.geojson", "area.parquet"])
def test_a_file_in_feet_selects_the_same_points_as_a_box(tmp_path, name):
    layer = gpd.GeoDataFrame(geometry=[shapely.box(-74, 40.7, -73.9, 40.8)], crs=4326).to_crs(2263)
    (layer.to_parquet if name.endswith("parquet") else layer.to_file)(tmp_path / name)
    for source in (tmp_path / name, "-74,40.7,-73.9,40.8", (286, 40.7, 286.1, 40.8)):
        assert Area.parse(source).contains(LON, LAT).tolist() == [True, False]


def test_a_box_across_the_antimeridian():
    area = Area.parse("179,-17,-179,-16")
    assert area.contains(np.array([179.5, -179.5, 0]), np.full(3, -16.5)).tolist() == [True, True, False]
    assert area.bounds() == (179, -17, -179, -16)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (shapely.Point(1, 2), "no polygons"),
        ("400000,5000000,401000,5001000", "in degrees"),
        (gpd.GeoSeries([shapely.box(0, 0, 1, 1)]), "no CRS"),
        (shapely.box(4e5, 5e6, 5e5, 6e6), "not longitudes"),
        ("missing.gpkg", "no such file"),
    ],
)
def test_bad_areas(source, cause):
    with pytest.raises(InputError, match=cause):
        Area.parse(source)


def test_an_area_with_too_many_vertices_is_refused():
    with pytest.raises(InputError, match="vertices are past the limit of 10,000,000"):
        Area.parse(gpd.GeoSeries([shapely.Point(0, 0).buffer(1, quad_segs=2500)] * 1000, crs=4326))
