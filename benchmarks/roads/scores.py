"""APLS and TOPO beside the reference programs' values and seconds: python -m benchmarks.roads.scores"""

import timeit
from statistics import harmonic_mean
from typing import Any

import pandas as pd

from benchmarks.support import data, show
from data_pipelines.networks.lines import network_of, read_lines
from geoformer.jobs.roads.apls import path_similarity
from geoformer.jobs.roads.topo import topo


def compare(reference: Any) -> dict[str, Any]:
    """APLS is timed from lines in memory, as the reference was from graphs in memory."""
    sides = [data("roads", "graph_pairs", f"{reference.pair}_{side}.geojson") for side in ("truth", "proposal")]
    layers = [read_lines(path).to_numpy() for path in sides]

    def apls() -> float:
        truth, proposal = map(network_of, layers)
        return harmonic_mean([path_similarity(truth, proposal), path_similarity(proposal, truth)])

    seconds = min(timeit.repeat(apls, number=1, repeat=3))
    row = {"pair": reference.pair, "APLS error": apls() - reference.apls, "seconds": seconds}
    row["speed-up"] = reference.apls_seconds / seconds
    if reference.topo_radius_m > 0:
        precision, recall = topo(network_of(layers[0]), network_of(layers[1]), reference.topo_radius_m)
        row |= {"precision error": precision - reference.topo_precision, "recall error": recall - reference.topo_recall}
    return row


if __name__ == "__main__":
    table = pd.read_csv(data("roads", "graph_pairs", "reference_scores.csv"))
    show("Scores", map(compare, table.dropna(subset=["apls", "topo_precision"], how="all").itertuples()))
