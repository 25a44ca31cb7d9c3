"""The Lightning loop that every task shares."""

import logging
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from rich.console import Console
from torch import Tensor

from data_pipelines.atomic import staged
from geoformer.nn.feed_forwards import balancing_loss
from geoformer.runtime.hardware import trains_in_bf16
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.tasks import Batch, Examples, Schedule

_WARM_UP, _COOL_DOWN = 0.03, 0.6  # shares of all steps


class DivergedError(ArithmeticError):
    """A loss is not a finite number."""


class Fit(lightning.LightningModule):
    """After `run`, `history` has each epoch's mean losses and `best` the weights of the least validation loss."""

    def __init__(self, network: Any, examples: Examples, schedule: Schedule, checkpoint: Path, progress: bool) -> None:
        super().__init__()
        self.network, self.examples, self.schedule = network, examples, schedule
        self.checkpoint, self.progress = checkpoint, progress
        self.history: list[dict[str, float]] = []
        self.best: dict[str, Tensor] = {}
        self._values: dict[str, list[Tensor]] = {}
        self._advance: Callable[[int], None] = lambda done: None

    def run(self, device: torch.device) -> None:
        """From the checkpoint, if there is one."""
        logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
        total = self.schedule.epochs * self.schedule.steps
        with warnings.catch_warnings(), progress_bar("Training", total, self.progress) as self._advance:
            warnings.filterwarnings("ignore", module="lightning")
            trainer = lightning.Trainer(
                accelerator=device.type,
                devices=1 if device.type == "cpu" else [device.index or 0],
                precision="bf16-mixed" if trains_in_bf16(device) else "32-true",
                plugins=LightningEnvironment(),
                benchmark=device.type == "cuda",
                max_epochs=self.schedule.epochs,
                limit_train_batches=self.schedule.steps,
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
            except SystemExit:  # Lightning's answer to Ctrl-C would end a notebook's kernel
                raise KeyboardInterrupt from None

    def train_dataloader(self) -> Iterable[int]:
        return range(self.schedule.steps)

    def val_dataloader(self) -> Iterable[Batch]:
        return _Repeatable(self.examples.validation)

    def training_step(self, step: int) -> Tensor:
        random = np.random.default_rng([self.schedule.seed, len(self.history), step])
        done = (len(self.history) + step / self.schedule.steps) / self.schedule.epochs
        with torch.autocast(self.device.type, enabled=False):
            batch = self.examples.batch(self.schedule.batch_size, random, self.device, done)
        torch.manual_seed(int(random.integers(2**32)))  # for dropout, which a resumed run must repeat too
        self._advance(1)
        if not (loss := self._losses("train", batch)).isfinite():
            raise DivergedError
        return loss + balancing_loss(self.network)

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        """Lightning's own fails on frozen token sets. Whatever is not a plain tensor is on the device already."""
        if not isinstance(batch, dict):
            return batch
        return {name: each.to(device) if isinstance(each, Tensor) else each for name, each in batch.items()}

    def validation_step(self, batch: Batch) -> None:
        self._losses("val", batch)

    def _losses(self, split: str, batch: Batch) -> Tensor:
        losses = self.network.losses(batch)
        for name, value in losses.items():
            self._values.setdefault(f"{split}_{name}", []).append(value.detach())
        return losses["loss"]

    def on_train_epoch_end(self) -> None:
        means = {name: torch.stack(values).mean().item() for name, values in self._values.items()}
        self._values.clear()
        if not all(map(math.isfinite, means.values())):
            raise DivergedError
        if all(means["val_loss"] < earlier["val_loss"] for earlier in self.history):
            self.best = {name: each.cpu().contiguous().clone() for name, each in self.network.state_dict().items()}
        self.history.append(means)
        with staged(self.checkpoint) as draft:
            self.trainer.save_checkpoint(draft, weights_only=False)
        if self.progress:
            figures = "  ".join(f"{name} {value:.4f}" for name, value in means.items())
            Console(stderr=True, soft_wrap=True).print(f"epoch {len(self.history)}/{self.schedule.epochs}  {figures}")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint |= {"history": self.history, "best": self.best}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history, self.best = checkpoint["history"], checkpoint["best"]
        self._advance(len(self.history) * self.schedule.steps)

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
        total = self.schedule.epochs * self.schedule.steps
        rate = torch.optim.lr_scheduler.LambdaLR(
            optimizer, lambda step: min((step + 1) / (_WARM_UP * total), 1, (total - step) / (_COOL_DOWN * total))
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": rate, "interval": "step"}}


class _Repeatable:
    def __init__(self, start: Callable[[], Iterable[Batch]]) -> None:
        self.start = start

    def __iter__(self) -> Any:
        return iter(self.start())
