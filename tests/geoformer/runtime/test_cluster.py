"""Each verb on a real Dask scheduler and two workers, beside the same verb in this process."""

import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import dask
import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client

import geoformer
from data_pipelines.index_store import IndexStore, matrix
from geoformer.jobs.roads.finder import mapping
from geoformer.jobs.search import writer
from geoformer.jobs.weather import starts
from tests.rasters import SAMPLES, texture, write, write_quarters
from tests.vision import at, fields, painted, read
from tests.waiting import wait_until
from tests.weather import waves

JOBS = Path(__file__).parents[1] / "jobs"
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address, and the workers by name. They run in another folder, as on another machine."""
    folder = tmp_path_factory.mktemp("cluster")

    def start(*words):
        command = [sys.executable, "-m", "dask", *words, *LOOPBACK, "--scheduler-file", "address"]
        return subprocess.Popen(command, cwd=folder)

    scheduler = start("scheduler", "--port", "0")
    workers = {name: start("worker", "--no-nanny", "--nthreads", "1", "--name", name) for name in "ab"}
    try:
        address = wait_until(lambda: (folder / "address").exists() and (folder / "address").read_text())
        with Client(address := json.loads(address)["address"], set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        yield address, workers
    finally:
        for process in (scheduler, *workers.values()):
            process.kill()
            process.wait()


def assert_same_tiles(*indexes):
    here, there = (IndexStore.open(each).tiles(["key", "scene", "geometry", "vector"]) for each in indexes)
    assert here.drop_columns("vector") == there.drop_columns("vector")
    np.testing.assert_allclose(matrix(here["vector"]), matrix(there["vector"]), atol=2e-3)


def test_an_index_equals_the_local_one_and_names_a_damaged_scene(cluster, tiny_model, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_TILES_PER_COMMIT", 20)
    write_quarters(tmp_path / "scenes", texture())
    write(tmp_path / "scenes" / "deep.tif", texture(seed=1).astype("uint16") * 9, at(5000), photometric="rgb")
    damaged = write(tmp_path / "scenes" / "cut.tif", texture(seed=2), at(9000))
    damaged.write_bytes(damaged.read_bytes()[:99_000])
    index = partial(geoformer.index, tmp_path / "scenes", tile=40, model=tiny_model)
    reports = index(tmp_path / "here"), index(tmp_path / "there", scheduler=cluster[0])
    for report in reports:
        assert report.scenes == 5 and len(report.failures) == 1 and "cut.tif: the file is" in report.failures[0]
    assert_same_tiles(*reports)


@pytest.mark.parametrize("task", ["segmentation", "classification"])
def test_a_map_equals_the_local_one(cluster, task, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(JOBS / "vision" / "format1_models" / task, "model")
    write_quarters(tmp_path / "scenes", painted(fields(0, 384)))
    for name, options in (("here.tif", []), ("there.tif", ["--scheduler", cluster[0]])):
        assert cli("predict", "model", "scenes", "-o", name, "--probabilities", *options)[0] == 0
    assert read("here.tif").std() > 0.1
    np.testing.assert_allclose(read("there.tif"), read("here.tif"), atol=1e-3)


def test_forecasts_equal_the_local_ones(cluster, monkeypatch):
    """The local run is also cut into more jobs, as a large grid's is."""
    monkeypatch.setattr(starts, "_BATCH_VALUES", 1)
    options = {"model": JOBS / "weather" / "format1_model", "init": "2020-01-02..2020-01-03", "members": 2}
    there = geoformer.forecast(waves(), lead="54h", scheduler=cluster[0], **options)
    monkeypatch.setattr(starts, "_JOB_VALUES", 1)
    assert there.sizes["init_time"] == 8
    xr.testing.assert_allclose(there, geoformer.forecast(waves(), lead="54h", **options))


def test_what_the_workers_lack_is_one_line(cluster, tmp_path, cli):
    status, _, error = cli("roads", SAMPLES / "rotterdam_park.tif", "--scheduler", cluster[0], "--device", "cuda:9")
    assert status == 1 and error.count("\n") == 1 and "the worker tcp://127.0.0.1" in error and "no device" in error


def test_a_scheduler_that_is_not_there_is_one_line_and_leaves_nothing(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("geoformer.runtime.cluster._CONNECTING", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        status, _, error = cli(
            "roads", SAMPLES / "rotterdam_park.tif", "-o", tmp_path / "a.gpkg", "--scheduler", address
        )
    assert status == 1 and error.count("\n") == 1 and "no Dask scheduler" in error and not any(tmp_path.iterdir())


def test_roads_and_an_index_equal_the_local_ones_though_a_worker_is_killed(cluster, tiny_model, tmp_path, monkeypatch):
    """Last, as it leaves one worker."""
    monkeypatch.setattr(mapping, "_WINDOW", 64)
    monkeypatch.setattr(writer, "_TILES_PER_COMMIT", 1)
    (address, workers), scene = cluster, SAMPLES / "rotterdam_park.tif"
    for number in range(20):
        write(tmp_path / "scenes" / f"{number}.tif", texture(64, 64, seed=number), at(1000 * number))
    index = partial(geoformer.index, tmp_path / "scenes", tile=20, model=tiny_model, progress=False)
    geoformer.roads(scene, tmp_path / "here.gpkg")
    with ThreadPoolExecutor(2) as threads:
        roads = threads.submit(geoformer.roads, scene, tmp_path / "there.gpkg", scheduler=address, progress=False)
        indexing = threads.submit(index, tmp_path / "there.index", scheduler=address)
        wait_until(lambda: any(tmp_path.glob("there.index/tiles*/data/*")))
        done = wait_until(lambda: sum(len(marks.read_text()) for marks in tmp_path.glob("there*/*/*.done")))
        assert done < 20 and not indexing.done()
        workers["a"].kill()
        assert len(roads.result().edges) > 10
        assert_same_tiles(index(tmp_path / "here.index"), indexing.result())
    assert dask.config.get("scheduler", None) is None  # or the user's own arrays would look for a cluster
    for layer in ("nodes", "edges"):
        pd.testing.assert_frame_equal(
            *(gpd.read_file(tmp_path / f"{name}.gpkg", layer=layer) for name in ("here", "there"))
        )
