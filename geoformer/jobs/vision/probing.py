"""A linear layer on fixed features, fitted to convergence."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from data_pipelines.labels.chips import Chips

_PENALTIES = (1.0, 0.1, 0.01, 0.001, 0.0001)
type Loss = Callable[[Tensor, Tensor], Tensor]


def fit_probe(
    train: tuple[Tensor, Tensor], val: tuple[Tensor, Tensor], outputs: int, loss: Loss = F.cross_entropy
) -> tuple[nn.Linear, dict[str, float]]:
    """From features and targets, with the ridge penalty whose validation loss is least; and its losses."""
    spread, mean = torch.std_mean(train[0], dim=0, correction=0)
    spread = spread.clamp(min=0.05 * spread.median().item() + 1e-8)
    features = (train[0] - mean) / spread
    layer = nn.Linear(len(mean), outputs)
    tried = []
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    for penalty in _PENALTIES:
        _descend(layer, lambda penalty=penalty: loss(layer(features), train[1]) + penalty * layer.weight.square().sum())  # type: ignore[misc]
        with torch.no_grad():
            weights = {"weight": layer.weight / spread, "bias": layer.bias - layer.weight @ (mean / spread)}
            losses = [loss(F.linear(inputs, **weights), targets).item() for inputs, targets in (train, val)]
        tried.append((dict(zip(("train_loss", "val_loss"), losses, strict=True)), weights))
    best, weights = min(tried, key=lambda each: each[0]["val_loss"])
    layer.load_state_dict(weights)
    return layer.requires_grad_(False), best


def probe_answers(features: Tensor, labels: Tensor, chips: Chips, split: str) -> Tensor:
    """For the chips of `split`, from a probe on the `features` and class `labels` of all `chips`."""
    train, val = ((features[which], labels[which]) for which in map(chips.of, ("train", "val")))
    return fit_probe(train, val, int(labels.max()) + 1)[0](features[chips.of(split)]).argmax(dim=1)


def _descend(layer: nn.Linear, objective: Callable[[], Tensor]) -> None:
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=100, history_size=10, line_search_fn="strong_wolfe")

    def step() -> Tensor:
        optimizer.zero_grad()
        (value := objective()).backward()
        return value

    optimizer.step(step)
