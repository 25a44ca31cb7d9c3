"""Whether CLIP tuned on class labels searches unseen sets better: python -m benchmarks.vision.adapter

The adapter is CLIP's two projections, from UCM and EuroSAT. NWPU's tiles do not overlap, to keep the run short.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoformer
from benchmarks.search import datasets
from benchmarks.search.landmarks import rank_of
from benchmarks.search.precision import precision
from benchmarks.support import UTM, data, show
from data_pipelines.geodesy import WGS84, transformer

_A_CLASS = 30


def train(folder: Path) -> Path:
    ucm, eurosat = data("imagery", "ucm_captions"), data("imagery", "eurosat_rgb")
    tables = {ucm: pd.read_json(ucm / "captions.jsonl", lines=True), eurosat: pd.read_csv(eurosat / "labels.csv")}
    rows = pd.concat(
        each.assign(file=f"{root}/" + each["file"]).query("split == 'train'") for root, each in tables.items()
    )
    rows["label"] = rows["label"].replace(datasets.UCM_PHRASES)
    rows.groupby("label").head(_A_CLASS)[["file", "label"]].to_csv(folder / "labels.csv", index=False)
    config = {
        "task": "alignment",
        "data": {"chips": folder / "labels.csv"},
        "model": {"image_blocks": 0, "text_blocks": 0, "sharpness": 100},
    }
    return geoformer.train(config, folder / "adapter").path


def search_scores(model: Path | None, folder: Path) -> dict[str, float]:
    scenes, options = (
        datasets.nwpu(folder, "test"),
        {"model": model, "overlap": 0, "tile": 224 * datasets.NWPU_RESOLUTION},
    )
    index, precisions = geoformer.index([scene.path for scene in scenes], folder / "nwpu.index", **options), []
    for label in datasets.classes(scenes):
        hits = geoformer.search(index, label, k=60)
        ranked = np.column_stack(transformer(WGS84, UTM).transform(hits["lon"], hits["lat"]))
        precisions.append(precision(ranked, shapely.union_all([scene.objects.get(label) for scene in scenes])))
    brig = data("places", "scenes", "brig_aerial_rgb.tif")
    index, landmarks = (
        geoformer.index(brig, folder / "brig.index", model=model),
        gpd.read_file(brig.with_name("brig_landmarks.geojson")),
    )
    ranks = [
        rank_of(each.geometry, *geoformer.search(index, each.label, k=5)[["lon", "lat"]].to_numpy().T)
        for each in landmarks.itertuples()
    ]
    return {
        "NWPU precision@20": float(np.mean(precisions)),
        f"Brig's {len(ranks)} in the first 5": sum(map(bool, ranks)),
    }


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        rows = []
        for name, model in (("CLIP", None), ("adapter", train(Path(scratch)))):
            Path(scratch, f"with {name}").mkdir()
            rows.append({"model": name} | search_scores(model, Path(scratch, f"with {name}")))
        show("Search on sets that the adapter never saw", rows)
