"""What a job provides so that `train` and `evaluate` can run it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Protocol

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from geoformer.runtime.configs import RawConfig, checked
from geoformer.runtime.model_files import ModelFolder

type Batch = dict[str, Tensor]
type Scores = dict[str, dict[str, float]]
"""For the model and for each baseline, the value of each measure."""


@dataclass(frozen=True)
class Schedule:
    """An epoch is `steps` batches, and ends with a validation and a checkpoint."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Annotated[int, Field(gt=0)] = 20
    steps: Annotated[int, Field(gt=0)] = 100
    batch_size: Annotated[int, Field(gt=0)] = 8
    learning_rate: Annotated[float, Field(gt=0)] = 1e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05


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
        build: a network with a method `losses(batch)` that gives named scalars, one of them `loss`. The second
            argument asks for pretrained parts.
        examples: prepares the data. It may keep files in the folder it is given, which outlives a kill.
        evaluate: scores a model on the named split, and draws on the Matplotlib figure if it is given one.
        tailor: the network to train, for one whose shape and statistics come from the examples.
        finish: a last look at the examples, which may change the trained network's buffers.
    """

    architecture: type[Architecture]
    data: type[Data]
    build: Callable[[Architecture, bool], nn.Module]
    examples: Callable[[Settings[Architecture, Data], Path, bool], Examples]
    evaluate: Callable[[ModelFolder, Data, str, Any], Scores]
    tailor: Callable[[Any, Any], nn.Module] = lambda network, examples: network
    finish: Callable[[Any, Any], None] = lambda network, examples: None

    def settings(self, config: RawConfig) -> Settings[Architecture, Data]:
        kind: Any = Settings
        return checked(kind[self.architecture, self.data], {"model": {}} | config.fields, config.name)
