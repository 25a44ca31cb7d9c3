"""An encoder and a linear head."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import torch
from annotated_types import Interval
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.jobs.vision.encoder import EncoderConfig, Network
from geoformer.jobs.vision.symmetries import turn_pixels

type Answer = Literal["class", "classes", "numbers"]
_VIEWS = (0, 3, 5, 6, 1, 2, 4, 7)  # the turns first


@dataclass(frozen=True)
class ClassifierConfig(EncoderConfig):
    """The data gives the `names` of the outputs, the kind of `answer`, and each number's mean and spread (`units`)."""

    views: Annotated[int, Interval(ge=1, le=8)] = 1
    mixup: Annotated[float, Interval(ge=0)] = 0.2
    answer: Answer = "class"
    names: tuple[str, ...] = ("",)
    units: tuple[tuple[float, float], ...] = ()


class Classifier(Network):
    config: ClassifierConfig
    head: nn.Linear

    def __init__(self, config: ClassifierConfig, vit: Any = None) -> None:
        super().__init__(config, vit)
        self.head = nn.Linear(self.encoder.description_width, len(config.names))
        nn.init.zeros_(self.head.weight)  # a random head would wreck pretrained features in the first steps

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = self.head(self.encoder.describe(batch["pixels"])).float()
        targets = batch["targets"]
        if self.config.answer != "class":
            return {"loss": self.loss(outputs, targets)}
        accuracy = (outputs.argmax(dim=1) == targets.argmax(dim=1)).float().mean()
        return {"loss": F.cross_entropy(outputs, targets, label_smoothing=0.05), "accuracy": accuracy}

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Both are [B, names]."""
        if self.config.answer == "numbers":
            mean, spread = targets.new_tensor(self.config.units).T
            return F.mse_loss(outputs, (targets - mean) / spread)
        entropy = F.cross_entropy if self.config.answer == "class" else F.binary_cross_entropy_with_logits
        return entropy(outputs, targets)

    def answers(self, pixels: Tensor) -> Tensor:
        """Probabilities or numbers [B, names] for chips [B, bands, H, W], averaged over the views."""
        views = (turn_pixels(pixels, symmetry) for symmetry in _VIEWS[: self.config.views])
        outputs = torch.stack([self.head(self.encoder.describe(view)) for view in views])
        if self.config.answer == "numbers":
            mean, spread = outputs.new_tensor(self.config.units).T
            return mean + spread * outputs.mean(dim=0)
        return (outputs.softmax(dim=-1) if self.config.answer == "class" else outputs.sigmoid()).mean(dim=0)
