"""What all benchmarks need: the data, made-up scenes, timed processes and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from numpy.typing import NDArray
from rasterio.windows import Window

UTM = "EPSG:32632"
# A child's peak starts at its parent's, so a small process stands between the benchmark and what it measures.
_MEASURE = (
    "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def data(*parts: str) -> Path:
    """A path in the folder of benchmark data."""
    if "GEOFORMER_DATA" not in os.environ:
        sys.exit("set GEOFORMER_DATA to the folder of benchmark data; see docs/benchmarks.md")
    return Path(os.environ["GEOFORMER_DATA"], *parts).resolve()


def run_module(module: str, *arguments: object) -> Cost:
    """The wall time and peak resident memory of `python -m module` in a process of its own."""
    started, command = time.perf_counter(), [sys.executable, "-m", module, *map(str, arguments)]
    result = subprocess.run([sys.executable, "-Sc", _MEASURE, *command], stdout=subprocess.PIPE)
    if result.returncode:
        sys.exit(f"{module} failed")
    return Cost(time.perf_counter() - started, int(result.stdout) / 1024)


def slot(number: int, resolution: float) -> Affine:
    """A made-up place in `UTM` for the scene with this number, 3 km from the next."""
    row, column = divmod(number, 100)
    return Affine(resolution, 0, 350_000 + 3000 * column, 0, -resolution, 5_200_000 - 3000 * row)


def write_scene(
    path: Path, pixels: NDArray[np.uint8], transform: Affine, side: int | None = None, **layout: Any
) -> Path:
    """`pixels` [bands, H, W] as a GeoTIFF in `UTM`; repeated to fill a square of `side` pixels, if that is given."""
    height, width = (side, side) if side else pixels.shape[1:]
    with rasterio.open(path, "w", "GTiff", width, height, len(pixels), UTM, transform, "uint8", **layout) as scene:
        for top in range(0, height, 512):
            rows = np.arange(top, min(top + 512, height))
            strip = pixels.take(rows, axis=1, mode="wrap").take(np.arange(width), axis=2, mode="wrap")
            scene.write(strip, window=Window(0, top, width, len(rows)))
    return path


def show(title: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """Print a table."""
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, float_format='{:.3f}'.format)}", flush=True)
