import geopandas as gpd
import numpy as np
import pytest
import rasterio
import shapely
import torch
from affine import Affine
from PIL import Image

import geoformer
from geoformer import InputError
from geoformer.jobs.roads.finder import mapping
from geoformer.jobs.roads.finder.fast import load_finder
from geoformer.jobs.roads.finder.model import FinderConfig, RoadFinder
from geoformer.jobs.roads.models import FINDER
from geoformer.runtime.hardware import choose_hardware
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from tests.rasters import SAMPLES, read_picture, write, write_quarters

SCENE = SAMPLES / "rotterdam_park.tif"
with rasterio.open(SCENE) as sample:
    PIXELS, TRANSFORM, CRS = np.ascontiguousarray(read_picture(SCENE)[0]), sample.transform, sample.crs
pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.fixture(scope="module")
def found():
    return geoformer.roads(SCENE)


def test_the_command_finds_roads_in_a_real_scene(cli, tmp_path, found):
    status, out, _ = cli("roads", SCENE, "-o", tmp_path / "roads.gpkg", "--plot", tmp_path / "roads.png")
    edges = gpd.read_file(tmp_path / "roads.gpkg", layer="edges")
    assert status == 0 and "connected component" in out and edges.crs == CRS and len(edges) == len(found.edges)
    assert 0.4 < found.summary()["length_km"] < 3 and edges["confidence"].between(0, 1).all()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["roads.gpkg", "roads.png"]


def test_a_scene_cut_in_four_gives_the_same_network(tmp_path):
    write_quarters(tmp_path / "parts", PIXELS, row=260, column=340, transform=TRANSFORM)
    whole = geoformer.roads(write(tmp_path / "whole.tif", PIXELS, TRANSFORM))
    assert geoformer.roads(tmp_path / "parts").roads.union_all().equals_exact(whole.roads.union_all(), 0.01)


def test_windows_leave_no_seam(monkeypatch):
    """In fp32, since rounding can tip one link, and that is a large share of so small a network."""
    whole = geoformer.roads(SCENE, precision="fp32")
    monkeypatch.setattr(mapping, "_WINDOW", 128)
    assert geoformer.score("roads", whole, geoformer.roads(SCENE, precision="fp32")).topo_f1 > 0.85


def test_one_band_of_16_bits(tmp_path, found):
    grey = (PIXELS.mean(axis=0, keepdims=True) * 8 + 100).astype(np.uint16)
    network = geoformer.roads(write(tmp_path / "pan.tif", grey, TRANSFORM, CRS))
    assert geoformer.score("roads", found, network).topo_f1 > 0.4


@pytest.mark.parametrize(("fill", "profile"), [(0, {"nodata": 0}), (255, {})])
def test_no_road_is_drawn_along_or_through_nodata(tmp_path, found, fill, profile):
    pixels = PIXELS.copy()
    pixels[:, :, 250:330] = fill
    roads = geoformer.roads(write(tmp_path / "scene.tif", pixels, TRANSFORM, CRS, **profile)).roads
    strip = shapely.box(*TRANSFORM @ (250, 0), *TRANSFORM @ (330, PIXELS.shape[1]))
    assert found.roads.intersects(strip).any() and len(roads) and not roads.intersects(strip.buffer(-1)).any()
    assert roads.intersection(strip.buffer(5)).difference(found.roads.union_all().buffer(6)).length.sum() < 25


def test_an_image_with_no_roads_gives_an_empty_network(tmp_path):
    water = np.random.default_rng(0).normal((50, 70, 80), 2, (300, 300, 3)).astype(np.uint8).transpose(2, 0, 1)
    network = geoformer.roads(write(tmp_path / "lake.tif", water), tmp_path / "roads.gpkg")
    assert network.edges.empty and gpd.read_file(tmp_path / "roads.gpkg", layer="nodes").empty


def test_an_image_with_no_crs(tmp_path):
    Image.fromarray(PIXELS.transpose(1, 2, 0)).save(path := tmp_path / "scene.png")
    with pytest.raises(InputError, match="--resolution"):
        geoformer.roads(path)
    network = geoformer.roads(path, resolution=0.5)
    placed = network.roads.translate(*TRANSFORM @ (0, PIXELS.shape[1]))
    found = geoformer.roads(write(tmp_path / "scene.tif", PIXELS, TRANSFORM, CRS))
    assert network.edges.crs is None and geoformer.score("roads", found, placed, planar=True).apls > 0.99


def test_what_cannot_be_used_is_refused_or_reported(tmp_path):
    coarse = write(tmp_path / "coarse.tif", PIXELS, TRANSFORM @ Affine.scale(6), CRS)
    with pytest.raises(InputError, match="2 m or finer"):
        geoformer.roads(coarse)
    assert len(geoformer.roads([SCENE, coarse]).failures) == 1
    with pytest.raises(InputError, match="all nodata"):
        geoformer.roads(write(tmp_path / "blank.tif", 0 * PIXELS, nodata=0), tmp_path / "roads.gpkg")
    assert not any(tmp_path.glob("roads*"))
    with pytest.raises(InputError, match="give imagery"):
        geoformer.roads()


def test_imagery_checks_a_network(found):
    longest = found.roads.nlargest(1, "length").geometry
    statuses = geoformer.roads(SCENE, network=longest).roads["status"]
    assert set(statuses) == {"matched", "new"}


def finder_on(device):
    return load_finder(ModelFolder.bundled(FINDER), *choose_hardware(device))


def test_a_stopped_run_goes_on_where_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "_WINDOW", 64)
    expected, calls = geoformer.roads(SCENE), []

    def count(*_):
        calls.append(None)
        if len(calls) == 20:
            raise KeyboardInterrupt

    with finder_on(None).register_forward_hook(count):
        with pytest.raises(KeyboardInterrupt):
            geoformer.roads(SCENE, tmp_path / "roads.gpkg")
        assert not (tmp_path / "roads.gpkg").exists()
        calls.clear()
        resumed = geoformer.roads(SCENE, tmp_path / "roads.gpkg")
    assert 6 <= len(calls) <= 9 and resumed.roads.union_all() == expected.roads.union_all()


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_fast_finder_agrees_with_float32(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    picture, valid = torch.from_numpy(PIXELS[None, :, :576:2, :576:2].copy()), torch.ones(1, 288, 288, dtype=torch.bool)
    with torch.inference_mode():
        exact = load_network(ModelFolder.bundled(FINDER), FinderConfig, RoadFinder)(picture, valid).sigmoid()
        fast = finder_on(device)(picture.to(device), valid.to(device)).sigmoid().cpu()
    assert exact.max() > 0.8 and (exact - fast).abs().mean() < 0.005


def test_the_models_beat_their_baselines_on_real_tiles(data, monkeypatch):
    monkeypatch.setenv("GEOFORMER_DATA", str(data))
    scores = geoformer.evaluate("road-topology", "configs/roads/topology.yaml", split="val")
    for source in ("imagery", "masks"):
        assert scores[f"{source}, model"]["apls"] > max(0.5, scores[f"{source}, skeleton"]["apls"])
