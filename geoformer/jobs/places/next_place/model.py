"""A causal Transformer that either returns to a place in someone's history or picks one from the whole city."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.ground import Frame
from geoformer.tokenizers.tracks import TRACK_WIDTH, track_tokens
from geoformer.tokens import Axis, TokenSet
from geoformer.waves import CYCLES_WIDTH, DAY, SPHERE_WIDTH, WEEK, cycle_waves, sphere_waves, waves

_AXES = (Axis("visit", "1"), Axis("time", "h"))
_GAP_SCALES, _GAP_WAVES = (1.0, 16.0), 4
_CLUES, _CLUE_WIDTH = 16, 16
_NEVER = -1e4
_MANNER = 0.2  # how much it matters, beside the route, how and when a trip is made


@dataclass(frozen=True)
class NextPlaceConfig:
    """docs/places.md describes the settings. Those from `places` on come from the training data."""

    network: Literal["transformer", "lstm"] = "transformer"
    width: int = 64
    depth: int = 2
    block: BlockConfig = BlockConfig("causal", "rope", scales=(2.0, 1000.0), drop_path=0.1)
    history: int = 256
    dropout: float = 0.4
    places: tuple[str, ...] = ()
    cell: float | None = None
    stays: bool = False
    timezone: str | None = None


class NextPlace(nn.Module):
    """A batch holds runs of one person's visits each, padded at the end.

    places: [B, N] numbers in `config.places`; greater ones are places that training never saw.
    points: float64 [B, N, 6], as `track_tokens` takes them.
    mask: [B, N].
    asked: [B, R], the visits after which the next is wanted.
    when: float64 [B, R], the time of that next visit, or NaN.
    answers: [B, R], its place, or -1 for padding.
    """

    locations: Tensor

    def __init__(self, config: NextPlaceConfig) -> None:
        super().__init__()
        if config.block.mixer not in ("causal", "state_space"):
            raise ValueError("block.mixer must be causal or state_space, as others see the future")
        if config.history < 2:
            raise ValueError("history must be 2 or more")
        self.config, width, count = config, config.width, len(config.places)
        self.register_buffer("locations", torch.zeros(count, 2, dtype=torch.float64))
        self.embeddings = nn.Parameter(0.1 * torch.randn(count + 1, width))
        self.popularity = nn.Parameter(torch.zeros(count))
        self.embed, self.drop = nn.Linear(TRACK_WIDTH + 2 * _GAP_WAVES, width), nn.Dropout(config.dropout)
        if config.network == "lstm":
            self.lstm = nn.LSTM(width, width, config.depth, batch_first=True)
        else:
            self.blocks = nn.ModuleList(Block(config.block, width) for _ in range(config.depth))
            self.query, self.key = nn.Linear(width, width), nn.Linear(width, width)
            self.clues, self.steer = nn.Linear(_CLUES, _CLUE_WIDTH), nn.Linear(width, _CLUE_WIDTH)
            self.weigh = nn.Linear(_CLUE_WIDTH, 1)
        self.norm = nn.LayerNorm(width)
        self.arrival = nn.Linear(CYCLES_WIDTH + 2 * _GAP_WAVES, width)
        self.think = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
        self.reach, self.ahead = nn.Linear(width, SPHERE_WIDTH // 6), nn.Linear(width, SPHERE_WIDTH // 2)

    def encode(self, batch: dict[str, Tensor]) -> TokenSet:
        """Each visit in the light of those before it, with coordinates in metres."""
        points, mask = batch["points"], batch["mask"]
        visits = track_tokens(points, Frame.around(self.locations), mask)
        seconds = points[..., 2]
        places = batch["places"].clamp(max=len(self.locations))
        if self.training:  # so that the embedding of unseen places is learnt too
            places = places.masked_fill(torch.rand(places.shape, device=places.device) < 0.05, len(self.locations))
        gaps = _gap_waves(seconds.diff(prepend=seconds[:, :1]))
        features = self.drop(self.embed(torch.cat([visits.features, gaps], -1)) + F.embedding(places, self.embeddings))
        if self.config.network == "lstm":
            with torch.autocast(features.device.type, enabled=False):
                return replace(visits, features=self.norm(self.lstm(features.float())[0]))
        hours = ((seconds - seconds[:, :1]) / 3600).float().nan_to_num()
        tokens = TokenSet(features, torch.stack([mask.cumsum(1).float(), hours], -1), _AXES, mask, visits.kinds)
        for block in self.blocks:
            tokens = block(tokens)
        return replace(visits, features=self.norm(tokens.features))

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """Logits of one softmax: for each known place [B, R, places], and for a return to each visit [B, R, N]."""
        visits, asked = self.encode(batch), batch["asked"]
        rows = torch.arange(len(asked), device=asked.device)[:, None], asked
        now, when = batch["points"][rows], batch["when"]
        state = visits.features[rows] + self.arrival(torch.cat([cycle_waves(when), _gap_waves(when - now[..., 2])], -1))
        state = self.drop(state + self.think(state))
        # The product of two places' waves falls with their distance, so one matrix product prefers what is near.
        # Turning the waves by a quarter makes it prefer a direction.
        sines, cosines = sphere_waves(now[..., :2]).chunk(2, dim=-1)
        reach, ahead = self.reach(state).repeat(1, 1, 3), self.ahead(state)
        near = torch.cat([reach * sines + ahead * cosines, reach * cosines - ahead * sines], dim=-1) / 4
        known = torch.cat([self.embeddings[:-1], sphere_waves(self.locations)], dim=1)
        anywhere = F.linear(torch.cat([state, near], dim=-1), known, self.popularity).float()
        if self.config.network == "lstm":
            return anywhere, anywhere.new_full((*asked.shape, visits.mask.shape[1]), _NEVER)
        clues = (self.clues(_clues(batch, visits.coords[..., :2])) + self.steer(state)[:, :, None]).relu_()
        back = (
            self.query(state) @ self.key(visits.features).mT / math.sqrt(state.shape[-1])
            + 4 * self.weigh(clues)[..., 0]
        )
        is_later = torch.arange(back.shape[2], device=asked.device) > asked[..., None]
        return anywhere, (back.float() + 4).masked_fill(is_later, _NEVER)

    def probabilities(self, batch: dict[str, Tensor], count: int) -> Tensor:
        """[B, R, count] for the known places, and the unseen ones up to `count`."""
        anywhere, back = self(batch)
        known, returns = torch.cat([anywhere, back], -1).softmax(-1).split([anywhere.shape[2], back.shape[2]], -1)
        return F.pad(known, (0, count - known.shape[2])).scatter_add(
            2, batch["places"][:, None].expand_as(back), returns
        )

    def losses(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        (anywhere, back), answers = self(batch), batch["answers"][..., None]
        elsewhere = back.masked_fill(batch["places"][:, None] != answers, _NEVER)
        right = torch.cat([anywhere.gather(2, answers.clamp(min=0)), elsewhere], dim=-1).logsumexp(-1)
        total = anywhere.logsumexp(-1).logaddexp(back.logsumexp(-1))
        return {"loss": (total - right)[answers[..., 0] >= 0].mean()}

    def summed(self, batch: dict[str, Tensor]) -> Tensor:
        """The asked visits' features, with the waves of their places, added up: [B, width + SPHERE_WIDTH]."""
        features = torch.cat([_MANNER * self.encode(batch).features, sphere_waves(batch["points"][..., :2])], dim=-1)
        is_asked = batch["answers"] >= 0
        return (features.take_along_dim(batch["asked"][..., None], dim=1) * is_asked[..., None]).sum(dim=1)


def _log_minutes(seconds: Tensor) -> Tensor:
    return (seconds.float() / 60).clamp(min=0).log1p()


def _gap_waves(seconds: Tensor) -> Tensor:
    return waves(_log_minutes(seconds)[..., None], _GAP_SCALES, _GAP_WAVES).nan_to_num()


def _clues(batch: dict[str, Tensor], metres: Tensor) -> Tensor:
    """[B, R, N, _CLUES]: how each earlier visit relates to the present one and to the time of the next."""
    places, asked, when, seconds = batch["places"], batch["asked"], batch["when"], batch["points"][..., 2]
    rows = torch.arange(len(asked), device=asked.device)[:, None], asked
    order, now = torch.arange(places.shape[1], device=asked.device), seconds[rows]
    same = places[:, :, None] == places[:, None]
    follows = F.pad(same[rows], (1, 0))[..., :-1]
    latest = (same * order[:, None]).cummax(dim=1).values[rows]
    clock = (seconds - seconds[:, :1]).float()

    def in_phase(times: Tensor, period: float) -> Tensor:
        mine, theirs = ((each % period).float() * (math.tau / period) for each in (times, seconds))
        return (mine[..., None] - theirs[:, None]).cos()

    gaps = _log_minutes(seconds.diff(prepend=seconds[:, :1]))
    clues = [
        same[rows],
        follows,
        follows & F.pad(same, (2, 0, 1, 0))[rows][..., :-2],
        latest == order,
        same.cumsum(dim=1, dtype=torch.float32)[rows].log1p(),
        (asked[..., None] - order).clamp(min=0).log1p() / 2,
        _log_minutes(clock[rows][..., None] - clock[:, None]) / 4 - 2,
        _log_minutes(clock[rows][..., None] - clock.gather(1, latest.flatten(1)).view_as(latest)) / 4 - 2,
        (torch.cdist(metres[rows], metres) / 100).log1p() / 2,
        in_phase(now, DAY),
        in_phase(when, DAY),
        (12 * (in_phase(when, DAY) - 1)).exp(),
        in_phase(when.where(when.isfinite(), now), WEEK),
        (_log_minutes(when - now)[..., None] - gaps[:, None]).abs() / 2,
        gaps[:, None].expand_as(follows) / 4,
        when.isfinite()[..., None].expand_as(follows),
    ]
    return torch.stack([clue.float() for clue in clues]).nan_to_num_().permute(1, 2, 3, 0)
