"""What a job provides so that `train` and `evaluate` can run it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from data_pipelines.errors import InputError
from geoformer.runtime.configs import RawConfig, checked
from geoformer.runtime.model_files import ModelFolder

type Batch = dict[str, Tensor]
type Scores = dict[str, dict[str, float]]
"""For the model and for each baseline, the value of each measure."""


@dataclass(frozen=True)
class Schedule:
    """An epoch is `steps` batches, and ends with a validation and a checkpoint.

    With `sharded`, several processes each hold a share of the model, and not a copy.
    """

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Annotated[int, Field(gt=0)] = 20
    steps: Annotated[int, Field(gt=0)] = 100
    batch_size: Annotated[int, Field(gt=0)] = 8
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    sharded: bool = False


@dataclass(frozen=True)
class Settings[Architecture, Data]:
    """A whole config."""

    task: str
    data: Data
    model: Architecture
    training: Schedule = field(default_factory=Schedule)
    credit: str = ""


class Examples(Protocol):
    """Training data, with plain `facts` about it for the model's card."""

    facts: dict[str, Any]

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> Batch:
        """On `device`, when the share `done` of training is over.

        It depends on its arguments alone, so that a resumed run sees what an unbroken one would.
        """

    def validation(self) -> Iterable[Batch]: ...


@dataclass(frozen=True)
class Task[Architecture, Data]:
    """One kind of model.

    Attributes:
        architecture, data: the dataclasses of the config's `model` and `data`.
        build: a network with a method `losses(batch)` that gives named scalars, one of them `loss`, and
            perhaps `rate_share(name)`, the share of the learning rate for a parameter. The second argument asks for
            pretrained parts.
        examples: prepares `Examples`, or just their `facts` for a task that `solve` always fits. It may keep files in
            the folder it is given, which outlives a kill.
        evaluate: scores a model on the named split, and draws on the Matplotlib figure if it is given one.
        tailor: the network to train, for one whose shape and statistics come from the examples. It may use the device.
        solve: fits the network on a device with no training loop and gives its losses, or else gives None.
        finish: a last look at the examples, which may change the trained network and use the device.
        start: the network to train from another model, for a task that takes more than its own models as they are.
        schedule: the task's own defaults for `training`.
        can_shard: which layers run, and how often, depends on a batch's `done` alone, so shards stay in step.
    """

    architecture: type[Architecture]
    data: type[Data]
    build: Callable[[Architecture, bool], nn.Module]
    examples: Callable[[Settings[Architecture, Data], Path, bool], Any]
    evaluate: Callable[[ModelFolder, Data, str, Any], Scores]
    tailor: Callable[[Any, Any, torch.device], nn.Module] = lambda network, examples, device: network
    solve: Callable[[Any, Any, torch.device], dict[str, float] | None] = lambda network, examples, device: None
    finish: Callable[[Any, Any, torch.device], None] = lambda network, examples, device: None
    start: Callable[[ModelFolder, Architecture], nn.Module] | None = None
    schedule: dict[str, Any] = field(default_factory=dict)
    can_shard: bool = False

    def settings(self, config: RawConfig) -> Settings[Architecture, Data]:
        kind: Any = Settings
        given = config.fields.get("training", {})
        training = self.schedule | given if isinstance(given, dict) else given
        fields: dict[str, Any] = {"model": {}, **config.fields, "training": training}
        settings: Settings[Architecture, Data] = checked(kind[self.architecture, self.data], fields, config.name)
        if settings.training.sharded and not self.can_shard:
            raise InputError(f"{config.name}: training.sharded is for weather models; others are small enough to copy")
        return settings
