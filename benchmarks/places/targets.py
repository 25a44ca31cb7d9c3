"""Next place, regions and flows on their test data, over three seeds, with the seconds that each run takes."""

import argparse
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import yaml
from sklearn.metrics import normalized_mutual_info_score

import geoformer
from benchmarks.support import data, show
from data_pipelines.places.options import TableOptions
from data_pipelines.places.units import Units
from geoformer.jobs.places.regions.analysing import Method
from geoformer.jobs.places.regions.embedding import RegionSettings
from geoformer.jobs.places.regions.regression import regress
from geoformer.jobs.places.regions.sources import Inputs

CONFIGS = Path(__file__).parents[2] / "configs" / "places"
RUNS = {
    "next_place": ("next_place", []),
    "lstm": ("next_place", ["model.network=lstm"]),
    "state_space": ("next_place", ["model.block.mixer=state_space"]),
    "trips": ("trips", []),
    "traffic": ("traffic", []),
    "auto_correlation": ("traffic", ["model.time_block={mixer: auto_correlation, position: none, heads: 2}"]),
}


def trained(name: str, seed: int, folder: Path) -> Iterator[dict]:
    config, overrides = CONFIGS / f"{RUNS[name][0]}.yaml", [*RUNS[name][1], f"training.seed={seed}"]
    started = time.perf_counter()
    model = geoformer.train(config, folder / f"{name}-{seed}", overrides=overrides, progress=False)
    seconds = time.perf_counter() - started
    for method, scores in geoformer.evaluate(model, config).items():
        yield {"method": method, **scores, "seconds": seconds if method == "model" else None}
    if RUNS[name][0] == "next_place":
        alone = geoformer.evaluate(model, _without_recent_trips(folder))
        for method in ("model", "model, given the time", "user counts"):
            yield {"method": f"{method} (no recent trips)", **alone[method]}


def _without_recent_trips(folder: Path) -> dict:
    """A config in which each test trip has a user of its own, whose only other check-ins are those of training."""
    config = yaml.safe_load((CONFIGS / "next_place.yaml").read_text())
    rows = pd.read_csv(data("places", "new_york", "foursquare_checkins.csv.gz"))
    train, test = (rows[rows["split"] == split] for split in ("train", "test"))
    trips = test[["user_id", "trajectory_id"]].drop_duplicates().rename(columns={"trajectory_id": "own"})
    copies = pd.concat([train.merge(trips), test.assign(own=test["trajectory_id"])])
    val = rows[rows["split"] == "val"].head(1)  # so that the splits are taken as given
    pd.concat([copies.assign(user_id=copies["own"]), train, val]).to_csv(folder / "alone.csv")
    return config | {"data": config["data"] | {"checkins": str(folder / "alone.csv")}}


def regions(seed: int, folder: Path) -> Iterator[dict]:
    """The check-ins are no input, for they would give `checkin_count` away."""
    city, options, started = data("places", "new_york"), TableOptions(), time.perf_counter()
    counts = [city / f"region_{name}_counts.csv" for name in ("poi", "landuse")]
    inputs = Inputs.read(None, None, None, counts, [city / "region_taxi_od.csv"], None, options)
    units = Units.read(city / "regions.geojson", options)
    method = Method(inputs, RegionSettings.of({"training.seed": seed}), 12, None, None, None, False)
    embedded, rows = method.embed(units, folder), {}
    for column in ("checkin_count", "crime_count", "service_call_count"):
        for name, scores in regress(embedded, units.layer[column].to_numpy(float))[1].items():
            rows.setdefault(name, {"method": name})[column] = scores["r2"]
    rows["embeddings"]["district NMI"] = normalized_mutual_info_score(units.layer["district"], method.cluster(embedded))
    rows["embeddings"]["seconds"] = time.perf_counter() - started
    yield from rows.values()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=["regions", *RUNS], help=f"of regions, {', '.join(RUNS)}")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.runs:
        with tempfile.TemporaryDirectory() as scratch:
            runs = (
                regions(seed, Path(scratch)) if name == "regions" else trained(name, seed, Path(scratch))
                for seed in range(arguments.seeds)
            )
            rows = pd.DataFrame([row for run in runs for row in run]).groupby("method", sort=False)
        show(f"{name}: mean", rows.mean().reset_index().to_dict("records"))
        show(f"{name}: standard deviation", rows.std().reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
