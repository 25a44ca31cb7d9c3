"""Each variant of the block on EuroSAT, and each mixer's cost by token count: python -m benchmarks.vision.variants"""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

import geoformer
from benchmarks.support import run_module, show
from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.patches import patch_tokens

_MIXERS = ("self", "causal", "linear", "window", "afno")
_VARIANTS = [
    *({"mixer": name} for name in _MIXERS),
    *({"position": name} for name in ("none", "alibi", "sinusoidal", "learned")),
    *({"feed_forward": name} for name in ("swiglu", "experts")),
    {"norm": "rms"},
]
_WIDTH, _SIDES = 64, (16, 32, 64, 128)


def train(variant: dict[str, str], folder: Path) -> dict[str, object]:
    """A small model from random weights, with one slot changed."""
    config, model = "configs/vision/eurosat.yaml", {"backbone": None, "width": _WIDTH, "depth": 3, "mixup": 0}
    settings = {"model": model | {"blocks": [variant | {"window": 4}]}, "training.epochs": 2, "training.steps": 282}
    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    cost = run_module("geoformer", "train", config, "-o", folder, "--overwrite", "--device", "cpu", *overrides)
    ((slot, name),), scores = variant.items(), geoformer.evaluate(folder, config)
    return {"slot": slot, "variant": name, "accuracy": scores["model"]["accuracy"], **cost._asdict()}


@torch.inference_mode()
def milliseconds(mixer: str, side: int) -> float:
    block = Block(BlockConfig(mixer), _WIDTH).eval()
    tokens, times = patch_tokens(torch.randn(1, side**2, _WIDTH), (side, side), 8.0), []
    for _ in range(3):
        started = time.perf_counter()
        block(tokens)
        times.append(time.perf_counter() - started)
    return 1000 * min(times)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        show(
            "EuroSAT test accuracy, and the cost of training",
            [train(each, Path(scratch, "model")) for each in _VARIANTS],
        )
    costs = (
        {"mixer": mixer} | {f"{side**2} tokens": milliseconds(mixer, side) for side in _SIDES} for mixer in _MIXERS
    )
    show("Milliseconds for one block", costs)
