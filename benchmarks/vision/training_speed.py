"""Time to 97% validation accuracy on EuroSAT, beside TorchGeo's trainer: python -m benchmarks.vision.training_speed

Both run as whole processes, from the JPEG files, on the same pretrained ViT-Tiny cut to the same depth.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.support import data, run_module, show

_TARGET, _MOST_EPOCHS = 0.97, 8
_BACKBONE, _DEPTH = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", 8
_OURS = {
    "model.size": 112,
    "model.views": 1,
    "model.mixup": 0,
    "training.epochs": 3,
    "training.steps": 188,
    "training.batch_size": 16,
}
_PEER_SIZE, _PEER_RATE = 128, 1e-4


def peer(record: Path) -> None:
    """Stops at the first epoch that reaches the target, and writes each epoch's accuracy to `record`."""
    import lightning
    import numpy as np
    import pandas as pd
    import timm
    import torch
    from PIL import Image
    from torchgeo.tasks import Classification

    from geoformer.runtime.hardware import trains_in_bf16

    table = pd.read_csv(data("imagery", "eurosat_rgb", "labels.csv")).query("split != 'test'")
    images = torch.tensor(
        np.stack([Image.open(data("imagery", "eurosat_rgb", file)) for file in table["file"]])
    ).float()
    images = ((images - images.mean(dim=(0, 1, 2))) / images.std(dim=(0, 1, 2))).movedim(-1, 1)
    labels = torch.tensor(pd.factorize(table["label"], sort=True)[0])

    def loader(split: str) -> Any:
        def collate(rows: list[int]) -> dict[str, Any]:
            chips = [images[row] for row in rows]
            if split == "train":
                chips = [chip.rot90(np.random.randint(4), (1, 2)).flip([2][: np.random.randint(2)]) for chip in chips]
            image = torch.nn.functional.interpolate(torch.stack(chips), _PEER_SIZE, mode="bicubic")
            return {"image": image, "label": labels[rows]}

        rows: Any = np.flatnonzero(table["split"] == split).tolist()
        return torch.utils.data.DataLoader(rows, 32, shuffle=split == "train", collate_fn=collate)

    class Stop(lightning.Callback):
        def on_validation_end(self, trainer: Any, task: Any) -> None:
            accuracy = trainer.callback_metrics["val_OverallAccuracy"].item()
            with record.open("a") as file:
                print(accuracy, file=file)
            trainer.should_stop = accuracy >= _TARGET - 1e-6

    lightning.seed_everything(0)
    task = Classification(_BACKBONE, num_classes=10, lr=_PEER_RATE, patience=0)
    task.model = timm.create_model(_BACKBONE, pretrained=True, num_classes=10, img_size=_PEER_SIZE)
    task.model.blocks = task.model.blocks[:_DEPTH]
    lightning.Trainer(
        accelerator="cpu",
        precision="bf16-mixed" if trains_in_bf16(torch.device("cpu")) else "32-true",
        max_epochs=_MOST_EPOCHS,
        callbacks=[Stop()],
        num_sanity_val_steps=0,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
    ).fit(task, loader("train"), loader("val"))


def main(folder: Path) -> None:
    import geoformer

    config, overrides = (
        "configs/vision/eurosat.yaml",
        [f"model.depth={_DEPTH}", *(f"{a}={b}" for a, b in _OURS.items())],
    )
    ours = run_module("geoformer", "train", config, "-o", folder / "model", "--device", "cpu", *overrides)
    accuracy = geoformer.evaluate(folder / "model", config, split="val")["model"]["accuracy"]
    rows = [{"trainer": "GeoFormer", "epochs": _OURS["training.epochs"], "accuracy": accuracy, **ours._asdict()}]
    theirs = run_module("benchmarks.vision.training_speed", folder / "peer.txt")
    history = list(map(float, (folder / "peer.txt").read_text().split()))
    rows.append({"trainer": "TorchGeo", "epochs": len(history), "accuracy": history[-1], **theirs._asdict()})
    show(f"To {_TARGET:.0%} on the validation chips; TorchGeo's epochs scored {history}", rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        peer(Path(sys.argv[1]))
    else:
        with TemporaryDirectory() as scratch:
            main(Path(scratch))
