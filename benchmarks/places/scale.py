"""Seconds and memory to read and tokenize made-up POIs and GPS points, and to index and search the POIs."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import geoformer
from benchmarks.support import data, run_module, show

_TRIP = 200


def write_pois(path: Path, count: int) -> None:
    """Each name is two of New York's joined, so nearly all differ."""
    real, random = pd.read_csv(data("places", "new_york", "osm_pois_2017.csv")).dropna(), np.random.default_rng(0)
    rows, others = (real.sample(count, replace=True, random_state=seed, ignore_index=True) for seed in (0, 1))
    places = (rows[["lon", "lat"]] + random.normal(0, 0.3, (count, 2))).round(6)
    _write(rows.assign(name=rows["name"] + " " + others["name"], **places), path)


def write_points(path: Path, count: int, is_shuffled: bool) -> None:
    """Random walks; if `is_shuffled`, in no order, with day-first dates, semicolons and decimal commas."""
    random, trips = np.random.default_rng(0), count // _TRIP
    places = (random.normal(0, 0.05, (trips, 1, 2)) + random.normal(0, 5e-4, (trips, _TRIP, 2)).cumsum(1)).reshape(
        -1, 2
    )
    seconds = random.integers(1.6e9, 1.61e9, (trips, 1)) + 15 * np.arange(_TRIP)
    rows = pd.DataFrame({"trip_id": np.arange(trips).repeat(_TRIP), "time": seconds.ravel().astype("datetime64[s]")})
    rows[["lon", "lat"]] = (places + np.array([-8.6, 41.1])).round(6)
    if is_shuffled:
        rows = rows.sample(frac=1, random_state=0)
        rows["time"] = pa.compute.strftime(pa.array(rows["time"]), "%d/%m/%Y %H:%M:%S")
        for name in ("lon", "lat"):
            rows[name] = pa.compute.replace_substring(pa.array(rows[name]).cast(pa.string()), ".", ",")
    _write(rows, path, ";" if is_shuffled else ",")


def _write(rows: pd.DataFrame, path: Path, separator: str = ",") -> None:
    table = pa.Table.from_pandas(rows, preserve_index=False)
    pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(delimiter=separator))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenize", nargs=2, metavar=("KIND", "FILE"), help="do only this")
    if arguments := parser.parse_args().tokenize:
        print(sum(tokens.mask.sum().item() for _, tokens in geoformer.tokenize(*arguments)))
        return
    rows = []

    def measure(work: str, count: int, *command: object) -> None:
        rows.append({"work": work, "rows": count, **run_module(*command)._asdict()})

    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rows.csv")
        for count in (100_000, 1_000_000):
            write_pois(file, count)
            index = Path(scratch, f"{count}.index")
            measure("tokenize POIs", count, __spec__.name, "--tokenize", "pois", file)
            measure("index POIs", count, "geoformer", "index", "--pois", file, "-o", index)
            measure("search POIs", count, "geoformer", "search", index, "cafes near a school")
        for count, is_shuffled in ((1_000_000, False), (10_000_000, False), (10_000_000, True)):
            write_points(file, count, is_shuffled)
            measure("tokenize points" + ", untidy" * is_shuffled, count, __spec__.name, "--tokenize", "tracks", file)
    show("Whole processes", rows)


if __name__ == "__main__":
    main()
