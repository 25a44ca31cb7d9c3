"""The Lightning loop that every task shares."""

import copy
import logging
import math
import signal
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from itertools import batched
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from rich.console import Console
from torch import Tensor

from data_pipelines.atomic import staged
from data_pipelines.memory import reusing_memory
from geoformer.nn.feed_forwards import balancing_loss
from geoformer.runtime.hardware import trains_in_bf16
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.strategies import shard, trainer_options
from geoformer.runtime.tasks import Batch, Examples, Schedule
from geoformer.runtime.team import Team

_WARM_UP, _COOL_DOWN = 0.03, 0.6  # shares of all steps
_BUSY_IN_A_STEP = ("cpu",)  # with any other device, the cores are free to read the next batch meanwhile


class DivergedError(ArithmeticError):
    """A loss is not a finite number."""


class Fit(lightning.LightningModule):
    """After `run`, `history` has each epoch's mean losses and `best` the weights of the least validation loss.

    A team shares out the batches that one process would see, and each step of the optimiser takes one from each.
    """

    def __init__(
        self, network: Any, examples: Examples, schedule: Schedule, checkpoint: Path, team: Team, progress: bool
    ) -> None:
        super().__init__()
        self.is_sharded = schedule.sharded and team.group is not None
        self.network = copy.deepcopy(network) if self.is_sharded else network  # sharding cannot be undone
        self.examples, self.schedule, self.team = examples, schedule, team
        self.checkpoint, self.progress = checkpoint, progress and team.is_first
        self.steps = math.ceil(schedule.steps / team.size)
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self._values: dict[str, list[Tensor]] = {}
        self._reader = ThreadPoolExecutor(1)
        self._next: Future[tuple[Batch, int]] | None = None
        self._advance: Callable[[int], None] = lambda done: None

    def run(self) -> None:
        """From the checkpoint, if there is one."""
        for library in ("lightning.pytorch", "lightning.fabric"):
            logging.getLogger(library).setLevel(logging.ERROR)
        total, on_ctrl_c = self.schedule.epochs * self.steps, signal.getsignal(signal.SIGINT)
        with (
            warnings.catch_warnings(),
            reusing_memory(),
            progress_bar("Training", total, self.progress) as self._advance,
        ):
            warnings.filterwarnings("ignore", module="lightning")
            warnings.filterwarnings("ignore", "FSDP2-wrapped .* view tensor")  # none is changed in place
            trainer = lightning.Trainer(
                **trainer_options(self.team, self.is_sharded),
                precision="bf16-mixed" if trains_in_bf16(self.team.device) else "32-true",
                benchmark=self.team.device.type == "cuda",
                max_epochs=self.schedule.epochs,
                limit_train_batches=self.steps,
                reload_dataloaders_every_n_epochs=1,
                gradient_clip_val=1.0,
                num_sanity_val_steps=0,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
            )
            try:
                trainer.fit(self, ckpt_path=self.checkpoint if self.checkpoint.exists() else None, weights_only=True)
            except SystemExit:  # Lightning's answer to Ctrl-C would end a notebook's kernel, and it ignores any more
                signal.signal(signal.SIGINT, on_ctrl_c)
                raise KeyboardInterrupt from None

    def configure_model(self) -> None:
        if self.is_sharded:
            shard(self.network, self.device_mesh)

    def train_dataloader(self) -> Iterable[int]:
        return range(self.steps)

    def val_dataloader(self) -> Iterable[tuple[Batch, bool]]:
        return _Repeatable(self._validation)

    def _validation(self) -> Iterator[tuple[Batch, bool]]:
        """Batches, and whether each counts here. All processes must take as many steps, and shards the same ones."""
        for turn in batched(self.examples.validation(), self.team.size, strict=False):
            places = range(len(turn)) if self.is_sharded else [min(self.team.rank, len(turn) - 1)]
            yield from ((turn[at], at == self.team.rank) for at in places)

    def _draw(self, step: int) -> tuple[Batch, int]:
        """A batch, and a seed for its dropout, which a resumed run must repeat too."""
        random = np.random.default_rng([self.schedule.seed, len(self.history), step * self.team.size + self.team.rank])
        done = (len(self.history) + step / self.steps) / self.schedule.epochs
        with torch.autocast(self.device.type, enabled=False):
            return self.examples.batch(self.schedule.batch_size, random, self.device, done), int(random.integers(2**32))

    def training_step(self, step: int) -> Tensor:
        batch, seed = self._next.result() if self._next else self._draw(step)
        reads_ahead = self.device.type not in _BUSY_IN_A_STEP and step + 1 < self.steps
        self._next = self._reader.submit(self._draw, step + 1) if reads_ahead else None
        torch.manual_seed(seed)
        self._advance(1)
        losses = self.network.losses(batch)
        self._note("train", losses)
        if not all(self.team.gathered(bool(losses["loss"].isfinite()))):
            raise DivergedError
        return losses["loss"] + balancing_loss(self.network)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Lightning's own fails on frozen token sets, so `validation_step` does it."""
        return batch

    def validation_step(self, given: tuple[Batch, bool]) -> None:
        batch, counts = given  # whatever is not a plain tensor is on the device already
        moved = {name: each.to(self.device) if isinstance(each, Tensor) else each for name, each in batch.items()}
        losses = self.network.losses(moved)
        self._note("val", losses if counts else {})

    def _note(self, split: str, losses: dict[str, Tensor]) -> None:
        for name, value in losses.items():
            self._values.setdefault(f"{split}_{name}", []).append(value.detach())

    def _means(self) -> dict[str, float]:
        """Of the whole team's batches since the last call."""
        values = defaultdict[str, list[float]](list)
        for part in self.team.gathered({name: torch.stack(each).tolist() for name, each in self._values.items()}):
            for name, each in part.items():
                values[name] += each
        self._values.clear()
        return {name: sum(each) / len(each) for name, each in values.items()}

    def on_train_epoch_end(self) -> None:
        if not all(map(math.isfinite, (means := self._means()).values())):
            raise DivergedError
        if all(means["val_loss"] < earlier["val_loss"] for earlier in self.history):
            self.best = {name: _whole(each) for name, each in self.network.state_dict().items()}
        self.history.append(means)
        with staged(self.checkpoint) if self.team.is_first else nullcontext(self.checkpoint) as draft:
            self.trainer.save_checkpoint(draft, weights_only=False)  # all take part, and the first writes
        if self.progress:
            figures = "  ".join(f"{name} {value:.4f}" for name, value in means.items())
            Console(stderr=True, soft_wrap=True).print(f"epoch {len(self.history)}/{self.schedule.epochs}  {figures}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]
        self._advance(len(self.history) * self.steps)

    def configure_optimizers(self) -> Any:
        """AdamW, with a rate that rises, holds and falls in straight lines. Biases and norms do not decay."""
        share_of, alike = getattr(self.network, "rate_share", lambda name: 1.0), defaultdict(list)
        for name, each in self.network.named_parameters():
            if each.requires_grad:
                alike[share_of(name), self.schedule.weight_decay * (each.ndim > 1)].append(each)
        groups = [
            {"params": parameters, "lr": share * self.schedule.learning_rate, "weight_decay": decay}
            for (share, decay), parameters in sorted(alike.items(), reverse=True)
        ]
        optimizer = torch.optim.AdamW(groups, fused=True)
        total = self.schedule.epochs * self.steps
        rate = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (_WARM_UP * total), 1, (total - step) / (_COOL_DOWN * total))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": rate, "interval": "step"}}


def _whole(weights: Any) -> Tensor:
    """A copy on the CPU, with the other processes' shards."""
    return (weights.full_tensor() if hasattr(weights, "full_tensor") else weights).cpu().contiguous().clone()


class _Repeatable[Item]:
    def __init__(self, start: Callable[[], Iterator[Item]]) -> None:
        self.start = start

    def __iter__(self) -> Iterator[Item]:
        return self.start()
