"""Boxes are proposed from image tokens at two scales, and then fused with a sentence's words to pick one."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou, generalized_box_iou_loss, nms, roi_align

from geoformer.jobs.vision.encoder import Count, EncoderConfig, Network
from geoformer.jobs.vision.symmetries import turn_boxes, turn_pixels
from geoformer.nn.block import Block, BlockConfig
from geoformer.tokenizers.defaults import DEFAULT_MODEL
from geoformer.tokenizers.patches import as_map
from geoformer.tokens import Axis, Kind, TokenSet
from geoformer.waves import waves

# Boxes are left, top, right and bottom from the picture's centre, in units of its longer side.
_AXES = (Axis("x", "picture"), Axis("y", "picture"))
_WIDTH, _CANDIDATES, _WAVES = 96, 24, 4
_FUSION = [
    BlockConfig("cross", "none"),
    BlockConfig("self", "alibi", scales=(0.05, 2.0)),
    BlockConfig("cross", "none"),
    BlockConfig("self", "rope", scales=(0.2, 3.0)),
]


@dataclass(frozen=True)
class GrounderConfig(EncoderConfig):
    """`clip` reads the sentences, and gives its `fingerprint` and `text_width`. The encoder is never trained."""

    backbone: str | None = "vit_small_patch14_dinov2.lvd142m"
    size: Count | None = 672
    tuning: Literal["probe"] = "probe"
    views: Literal[1, 2, 4, 8] = 2
    clip: str = DEFAULT_MODEL
    fingerprint: str = ""
    text_width: int = 512


@dataclass(frozen=True)
class Candidates:
    """K `boxes` [K, 4] of one picture with their `features` [K, D], and the `logits` of holding any object."""

    boxes: Tensor
    logits: Tensor
    features: Tensor


class _Head(nn.Module):
    def __init__(self, width: int, text_width: int) -> None:
        super().__init__()
        self.scales = nn.ModuleList(nn.Sequential(nn.Dropout(0.2), nn.Conv2d(width, _WIDTH, 1)) for _ in range(2))
        self.pyramid = nn.Sequential(nn.GELU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1), nn.GELU())
        self.proposals = nn.Conv2d(_WIDTH, 5, 3, padding=1)
        self.looks = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * width, _WIDTH))
        self.layout = nn.Linear(5 + 4 * _WAVES, _WIDTH)
        self.words = nn.Sequential(nn.Linear(text_width, _WIDTH), nn.LayerNorm(_WIDTH))
        self.sentence = nn.Linear(_WIDTH, 2 * _WIDTH)
        self.fusion = nn.ModuleList(Block(block, _WIDTH, [_WIDTH]) for block in _FUSION)
        self.score = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 1))


class Grounder(Network):
    config: GrounderConfig
    head: _Head

    def __init__(self, config: GrounderConfig, vit: Any = None) -> None:
        super().__init__(config, vit)
        self.head = _Head(self.encoder.width, config.text_width)

    def maps(self, pixels: Tensor, view: int = 0) -> list[Tensor]:
        """Features [1, D, rows, columns] of one picture [bands, H, W], at the model's size and at half of it."""
        values = self.encoder.normalised(turn_pixels(pixels, view))[None]
        step = self.encoder.patch
        rows, columns = (
            max(1, round(side / max(values.shape[2:]) * self.encoder.size / step / 2)) for side in values.shape[2:]
        )
        shapes = [(scale * step * rows, scale * step * columns) for scale in (2, 1)]
        return [as_map(self.encoder(self.encoder.tokenize(values, shape))[0]).float() for shape in shapes]

    def propose(self, maps: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """For each fine token, its place [N, 2], the logit that an object is centred there, and its box [N, 4]."""
        fine, coarse = (layer(each) for layer, each in zip(self.head.scales, maps, strict=True))
        outputs = self.head.proposals(self.head.pyramid(fine + F.interpolate(coarse, fine.shape[2:], mode="bilinear")))
        rows, columns = fine.shape[2:]
        down, right = (torch.arange(side, device=fine.device) + 0.5 - side / 2 for side in (rows, columns))
        places = torch.cartesian_prod(down, right).flip(1)
        logits, shifts, sizes = outputs[0].float().flatten(1).T.split([1, 2, 2], dim=1)
        boxes = box_convert(torch.cat([places + shifts, 4 * sizes.clamp(max=4).exp()], dim=1), "cxcywh", "xyxy")
        return places / max(rows, columns), logits[:, 0] - 3, boxes / max(rows, columns)

    def candidates(self, maps: list[Tensor], logits: Tensor, boxes: Tensor) -> Candidates:
        """The likeliest distinct proposals, described at both scales."""
        logits, best = logits.detach().topk(min(12 * _CANDIDATES, len(logits)))
        kept = nms(boxes := boxes.detach()[best], logits, 0.3)[:_CANDIDATES]
        looks = []
        for each in maps:
            cells = (boxes[kept] + extent_of(maps) / 2) * max(each.shape[2:])
            looks.append(roi_align(each, [cells], 1, sampling_ratio=3, aligned=True).flatten(1))
        return Candidates(boxes[kept], logits[kept], self.head.looks(torch.cat(looks, dim=1)))

    def choose(self, found: Candidates, words: TokenSet, symmetries: list[int]) -> Tensor:
        """Logits [sentences, K]. Each sentence is about the picture as turned by its symmetry."""
        boxes = box_convert(torch.stack([turn_boxes(found.boxes, each) for each in symmetries]), "xyxy", "cxcywh")
        centres, sureness = boxes[..., :2], found.logits.sigmoid().expand(len(boxes), -1)[..., None]
        layout = torch.cat(
            [8 * centres, 2 * (10 * boxes[..., 2:]).log(), 4 * sureness, waves(centres, (0.17, 1), _WAVES)], dim=2
        )
        words = replace(words, features=self.head.words(words.features))
        gain, shift = self.head.sentence(words.features[:, :1]).chunk(2, dim=2)
        tokens = TokenSet.of(Kind.BOX, (found.features + self.head.layout(layout)) * (1 + gain) + shift, centres, _AXES)
        for block in self.head.fusion:
            tokens = block(tokens, [words])
        return self.head.score(tokens.features)[..., 0].float() + F.logsigmoid(found.logits)

    def losses(self, batch: dict[str, Any]) -> dict[str, Tensor]:
        """Each of `pictures` has `maps`, all known `objects`, and sentences: `words`, `symmetries` and `answers`."""
        totals = []
        for picture in batch["pictures"]:
            places, logits, boxes = self.propose(picture["maps"])
            found = self.candidates(picture["maps"], logits, boxes)
            scores = self.choose(found, picture["words"], picture["symmetries"])
            is_right = box_iou(picture["answers"], found.boxes) >= 0.5
            picks = -scores.log_softmax(dim=1).masked_fill(~is_right, -1e4).logsumexp(dim=1) * is_right.any(dim=1)
            # Scores are compared between windows too, so they must mean something alone.
            choice = picks.mean() + 4 * F.binary_cross_entropy_with_logits(scores, is_right.float())
            proposal = _proposal_loss(places, logits, boxes, picture["objects"], max(picture["maps"][0].shape[2:]))
            totals.append(
                torch.stack([choice + proposal, proposal, is_right.gather(1, scores.argmax(1, True)).float().mean()])
            )
        return dict(zip(("loss", "proposal", "precision"), torch.stack(totals).mean(dim=0), strict=True))


def extent_of(maps: list[Tensor]) -> Tensor:
    """What turns boxes in shares of the picture's width and height into ones in units of its longer side."""
    return maps[0].new_tensor(maps[0].shape[:1:-1]).repeat(2) / max(maps[0].shape[2:])


def _proposal_loss(places: Tensor, logits: Tensor, boxes: Tensor, objects: Tensor, side: int) -> Tensor:
    """Each token answers for the object whose centre is nearest, measured in that object's size."""
    centres, sizes = box_convert(objects, "xyxy", "cxcywh").chunk(2, dim=1)
    nearness = (-((places[:, None] - centres) / (0.2 * sizes).clamp(min=0.6 / side)).square().sum(dim=2) / 2).exp()
    nearness = nearness / nearness.amax(dim=0).clamp(min=1e-6)
    heat, owners = nearness.max(dim=1)
    focal = F.binary_cross_entropy_with_logits(logits, heat, reduction="none") * (heat - logits.sigmoid()).square()
    near = heat > 0.2
    misfit = generalized_box_iou_loss(boxes[near], objects[owners[near]])
    weights = heat[near] / nearness.sum(dim=0)[owners[near]]
    return focal.sum() / heat.sum().clamp(min=4) * 2 + 2 * (misfit * weights).sum() / weights.sum().clamp(min=1e-6)
