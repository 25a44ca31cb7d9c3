"""Small files that claim vast sizes are refused with one line, and without the memory that they claim."""

import json
import os
import subprocess
import sys
from pathlib import Path

import netCDF4
import numpy as np
import pytest

CLASSIFIER = Path(__file__).parent / "geoformer/jobs/vision/format1_models/classification"
CAPPED = """
import contextlib, gc, io, json, os, resource, sys
gc.disable()  # which, as leaving without unloading does, saves seconds
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from geoformer.cli.main import main
for command in json.load(sys.stdin):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        status = main(command)
    print(json.dumps([status, errors.getvalue()]), flush=True)
os._exit(0)
"""


def write_vast_files(folder):
    place = "<SRS>EPSG:32632</SRS><GeoTransform>0, 0.5, 0, 5000000, 0, -0.5</GeoTransform>"
    bands = '<VRTRasterBand dataType="Byte"/>' * 3
    (folder / "vast.vrt").write_text(
        f'<VRTDataset rasterXSize="1000000" rasterYSize="1000000">{place}{bands}</VRTDataset>'
    )

    levels = (f"a{at + 1}: &a{at + 1} [{', '.join([f'*a{at}'] * 9)}]\n" for at in range(20))
    (folder / "bomb.yaml").write_text("task: weather\na0: &a0 x\n" + "".join(levels) + "data: *a20")

    with netCDF4.Dataset(folder / "vast.nc", "w") as dataset:
        for name, values in ("latitude", np.linspace(90, -90, 100_000)), ("longitude", np.arange(200_000) * 0.0018):
            dataset.createDimension(name, len(values))
            dataset.createVariable(name, "f8", name)[:] = values
        dataset.createVariable("msl", "f4", ("latitude", "longitude"), chunksizes=(100, 100))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts mapped memory as data")
def test_vast_inputs_are_refused_within_two_gigabytes(tmp_path, tiny_model):
    write_vast_files(tmp_path)
    causes = {
        ("info", "vast.vrt"): "past the limit",
        ("index", "vast.vrt", "-o", "out.index", "--model", str(tiny_model)): "past the limit",
        ("roads", "vast.vrt", "-o", "out.gpkg"): "past the limit",
        ("predict", str(CLASSIFIER), "vast.vrt", "-o", "out.tif"): "past the limit",
        ("view", "vast.vrt", "--export", "out.html"): "past the limit",
        ("train", "bomb.yaml", "-o", "out"): "past a config's limit",
        ("forecast", "vast.nc", "--model", "weather-storm", "--lead", "6h", "-o", "out.nc"): "past the limit",
    }
    # Each thread's buffers count as data, so the cap would depend on the number of cores.
    settings = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    command, given = [sys.executable, "-c", CAPPED], json.dumps(list(causes))
    child = subprocess.run(command, input=given, cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert (child.returncode, child.stderr) == (0, "")
    for (command, cause), line in zip(causes.items(), child.stdout.splitlines(), strict=True):
        status, errors = json.loads(line)
        assert (status, errors.count("\n"), cause in errors) == (1, 1, True), (command, errors)
    assert not list(tmp_path.glob("out*"))
