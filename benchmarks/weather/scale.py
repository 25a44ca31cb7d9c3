"""Time and peak memory of whole commands as leads, starts, members and years grow.

python -m benchmarks.weather.scale
"""

import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.support import data, run_module, show


def write_years(series: Path, folder: Path, years: int) -> Path:
    """The series' first 292 times over and over, as five files a year."""
    folder.mkdir()
    part = xr.load_dataset(series).isel(time=slice(292))
    for number in range(5 * years):
        times = np.datetime64("1980-01-01T00", "s") + (292 * number + np.arange(292)) * np.timedelta64(6, "h")
        packing = {name: {"dtype": "f4"} for name in part.data_vars}
        part.assign_coords(time=times).to_netcdf(folder / f"{number}.nc", encoding=packing)
    return folder


def main() -> None:
    series = data("weather", "series", "era5_global_2p5deg_6h_20251201-20260214.nc")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "forecast.nc")
        forecast, score = ["forecast", series, "-o", output, "--overwrite"], ["score", "forecast", series, output]
        commands = {
            "forecast, 5 days": forecast,
            "forecast, 50 days": [*forecast, "--lead", "50d"],
            "forecast, 10 members": [*forecast, "--members", 10],
            "forecast, 12 starts": [*forecast, "--init", "2026-02-01..2026-02-03"],
            "score those": score,
        }
        for years in (4, 40):
            files = write_years(series, Path(scratch, str(years)), years)
            settings = [f"data.files={files}", f"data.train=..{1978 + years}", "data.val=null", "data.test=null"]
            commands[f"train 300 steps on {years} years"] = [
                *("train", "configs/weather/era5_2p5.yaml", "-o", Path(scratch, f"model{years}")),
                *(*settings, "training.epochs=1", "training.steps=300"),
            ]
        show(
            "weather-2p5",
            [{"command": name} | run_module("geoformer", *words)._asdict() for name, words in commands.items()],
        )


if __name__ == "__main__":
    main()
