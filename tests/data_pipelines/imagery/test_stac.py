import datetime
import json

import numpy as np
import pytest

import geoformer
from data_pipelines.errors import InputError
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import open_scenes
from data_pipelines.imagery.reader import MosaicReader
from data_pipelines.imagery.scene import ReadOptions
from tests.rasters import write

VALUES = {"red": 3000, "green": 2000, "blue": 1500}


def item(folder, name, day, version="1.0.0"):
    """Its assets' keys and files say nothing of their bands, and the left half is under cloud."""
    noise, assets = np.random.default_rng(day).integers(0, 3, (1, 64, 64)), {}
    for number, (colour, value) in enumerate(reversed(VALUES.items())):
        write(folder / f"{name}{number}.tif", (value + noise).astype("uint16"))
        old = {"eo:bands": [{"common_name": colour}], "raster:bands": [{"scale": 1e-4, "offset": -0.1, "nodata": 0}]}
        new = {"bands": [{"eo:common_name": colour}], "raster:scale": 1e-4, "raster:offset": -0.1}
        assets[f"asset{number}"] = {"href": f"./{name}{number}.tif"} | (old if version == "1.0.0" else new)
    write(folder / f"{name}c.tif", np.where(np.arange(64) < 32, 9, 4).astype("uint8") + 0 * noise.astype("uint8"))
    assets |= {"scl": {"href": f"{name}c.tif"}, "thumbnail": {"href": "gone.png"}, "notes": {"href": "gone.xml"}}
    properties = {"datetime": f"2021-06-{day:02}T10:00:00Z"}
    fields = {"type": "Feature", "stac_version": version, "id": name, "geometry": None, "properties": properties}
    return fields | {"links": [], "assets": assets}


def save(path, fields):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(fields))
    return path


def catalogue(*links):
    return {
        "type": "Catalog",
        "id": "all",
        "stac_version": "1.0.0",
        "links": [{"rel": rel, "href": href} for rel, href in links],
    }


def opened(source):
    return open_scenes(source, ReadOptions())


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_an_item_gives_bands_by_name_with_its_scale_date_and_clouds(tmp_path, version):
    (scene,), failures = opened(save(tmp_path / "a.json", item(tmp_path, "a", 5, version)))
    reader = MosaicReader(Mosaic.of([scene]))
    values, valid = reader.values(scene.grid.box)
    assert not failures and scene.date == datetime.date(2021, 6, 5) and valid.mean() == 0.5 and valid[:, 32:].all()
    np.testing.assert_allclose(values[:, valid].mean(axis=1), [0.2, 0.1, 0.05], atol=1e-3)


def test_a_static_catalogue_is_walked_indexed_and_searched_by_date(tmp_path, tiny_model):
    for name, day in (("a", 5), ("b", 20)):
        save(tmp_path / "june" / f"{name}.json", item(save(tmp_path / "june" / "x", 0).parent, name, day))
    save(
        tmp_path / "june" / "collection.json",
        catalogue(("item", "a.json"), ("item", "b.json"), ("child", "../catalog.json")),
    )
    root = save(tmp_path / "catalog.json", catalogue(("child", "june/collection.json")))
    index = geoformer.index(root, tmp_path / "index", model=tiny_model, tile=32, progress=False)
    hits = geoformer.search(index, "a field", date="2021-06-20", plot=tmp_path / "hits.png")
    assert index.scenes == 2 and set(hits["scene"]) == {str(tmp_path / "june" / "b.json")}
    assert geoformer.index(root, tmp_path / "index", tile=32, progress=False).unchanged == 2


def test_a_server_s_pages_are_followed_and_its_faults_named(tmp_path, served):
    def page(name, following, *items):
        links = [{"rel": "next", "href": f"{served}/{following}"}] * bool(following)
        save(tmp_path / name, {"type": "FeatureCollection", "features": items, "links": links})

    broken = item(tmp_path, "c", 3)
    (tmp_path / "c0.tif").unlink()
    page("search", "second", item(tmp_path, "a", 1))
    page("second", "third")
    page("third", None, item(tmp_path, "a", 1), item(tmp_path, "b", 2), broken)
    scenes, failures = opened(f"{served}/search?collections=x&token=secret")
    assert [scene.date.day for scene in scenes] == [1, 2] and "c0.tif" in str(*failures)
    assert "secret" not in scenes[0].name and opened(scenes[1].files)[0][0].date == scenes[1].date

    page("search", "gone", item(tmp_path, "a", 1))
    page("empty.json", None)
    page("circle.json", "circle.json")
    save(tmp_path / "api.json", catalogue(("search", "search")))
    save(tmp_path / "other.json", [1])
    local = item(tmp_path, "d", 4)
    local["assets"]["asset0"]["href"] = f"file://{tmp_path}/d0.tif"
    save(tmp_path / "local.json", local)
    for name, cause in [
        ("search", "answered 404"),
        ("empty.json", "no items"),
        ("circle.json", "never end"),
        ("api.json", "give a search"),
        ("other.json", "as STAC"),
        ("local.json", "a local file"),
    ]:
        with pytest.raises(InputError, match=cause):
            geoformer.info(f"{served}/{name}")


def test_earth_search_s_copies_are_not_opened_and_its_offset_is_not_applied_twice(tmp_path):
    fields = item(tmp_path, "a", 5)
    fields["properties"]["earthsearch:boa_offset_applied"] = True
    edge = {"eo:bands": [{"name": "rededge1", "common_name": "rededge"}]}
    fields["assets"] |= {"rededge1": edge | {"href": "a0.tif"}, "rededge1-jp2": edge | {"href": "gone.jp2"}}
    (scene,), _ = opened(save(tmp_path / "a.json", fields))
    assert [(band.scale, band.offset) for band in scene.colour.bands] == [(1e-4, 0)] * 3
