"""The two ways to find what a sentence refers to. Each looks at a picture once, and can then be asked many things.

Answers are boxes [K, 4], measured from the centre in shares of the width and height, and scores [K] from 0 to 1.
"""

import math
import re
from functools import cache
from typing import NamedTuple, cast

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from geoformer.jobs.vision.clip import clip_of
from geoformer.jobs.vision.grounding.model import Candidates, Grounder, extent_of
from geoformer.jobs.vision.grounding.words import Words
from geoformer.jobs.vision.symmetries import find_direction
from geoformer.runtime.clip_files import TEMPLATES, ClipFiles
from geoformer.runtime.clip_towers import load_image_tower, load_text_tower
from geoformer.runtime.hardware import float_precision
from geoformer.tokenizers.clip import Normalised, resize
from geoformer.tokenizers.patches import patchify

_GROUND = ("grass", "trees", "bare soil", "farmland", "open water", "a road", "pavement", "houses", "a shadow")
_CROPS_ACROSS, _USUAL_SIDE, _FINER = (2, 5), 1024, 4  # a larger picture has more crops, so that small things still show
_BATCH = 25
_LEVEL, _STRONG_CONTRAST = 0.65, 0.1  # a share of the best contrast, and a cosine
_FILLER = re.compile(
    r"^(?:\s*\b(?:the|an?|of|far|find|side|corner|part|image|picture|scene)\b)*|(?:\b(?:the|an?|in|on|at|to|far|that|is)\b\s*)*$"
)
_NEAR = re.compile(r"\b(?:(?:closest|nearest|next|close|near)(?: to)?|beside)\b")
_SIZE = re.compile(r"\b(?:(larg|bigg)|small)e(?:st|r)\b")


class Windows(NamedTuple):
    """In pixels. A scene of up to `whole` is seen at once, and any other as cores with margins."""

    whole: int
    core: int
    margin: int


class TrainedFinder:
    def __init__(self, model: Grounder, device: torch.device) -> None:
        self.model = model
        self.device = device
        self.words = Words(clip_of(model.config))
        self.text = self.words.tower
        chip = model.config.imagery.chip
        self.windows = Windows(2 * chip, chip - 2 * (chip // 8), chip // 8)

    def look(self, pixels: Tensor) -> tuple[Candidates, Tensor]:
        maps = self.model.maps(pixels.to(self.device))
        return self.model.candidates(maps, *self.model.propose(maps)[1:]), extent_of(maps)

    def ask(self, seen: tuple[Candidates, Tensor], sentence: str | None) -> tuple[Tensor, Tensor]:
        """With no sentence, any object will do."""
        found, extent = seen
        logits = self.model.choose(found, self.words([sentence], self.device), [0])[0] if sentence else found.logits
        return (found.boxes / extent).clamp(-0.5, 0.5).cpu(), logits.sigmoid().cpu()


class ZeroShotFinder:
    """Patches of CLIP features that fit the sentence's subject better than plain ground. CLIP knows no left from
    right, so words of position, size and nearness are applied to the patches by rule."""

    windows = Windows(2048, 1792, 128)

    def __init__(self, files: ClipFiles, device: torch.device) -> None:
        self.text = load_text_tower(files)
        self.tower = load_image_tower(files, device, float_precision(device))
        self._phrase = cache(lambda phrase: self.text.phrases([phrase], TEMPLATES)[0])

    def look(self, pixels: Tensor) -> list[Tensor]:
        """Unit vectors [D, rows, columns] for an 8-bit picture: coarse for large things, and fine for small ones."""
        growth = max(1, max(pixels.shape[1:]) / _USUAL_SIDE)
        return [self._dense(pixels, growth * across) for across in _CROPS_ACROSS]

    def _dense(self, pixels: Tensor, across: float) -> Tensor:
        side, tower = self.tower.size[0], cast(Normalised, self.tower.tower)
        rows, columns = (max(1, round(across * each / max(pixels.shape[1:]))) for each in pixels.shape[1:])
        large = resize([pixels], (rows * side, columns * side))
        crops = patchify(large, side)[0].unflatten(1, (3, side, side))
        dense = F.normalize(torch.cat([tower.dense(each).float().cpu() for each in crops.split(_BATCH)]), dim=2)
        steps = math.isqrt(dense.shape[1])
        return dense.view(rows, columns, steps, steps, -1).permute(4, 0, 2, 1, 3).flatten(3).flatten(1, 2)

    def ask(self, seen: list[Tensor], sentence: str) -> tuple[Tensor, Tensor]:
        sentence = sentence.lower().strip(" .")
        size = _SIZE.search(sentence)
        sentence = _SIZE.sub("", sentence)
        before, direction, after = find_direction(sentence)
        if not direction and (near := _NEAR.search(sentence)):
            before, after = sentence[: near.start()], sentence[near.end() :]
        phrases = [phrase for part in (before, after) if (phrase := _FILLER.sub("", part).strip())]
        subject, *anchor = phrases or [sentence]
        boxes, scores = self._patches(seen, subject, anchor)
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        if anchor:
            others, sureness = self._patches(seen, anchor[0], [subject])
            centres = centres - others[sureness.argmax()].view(2, 2).mean(dim=0)
        if direction:
            along = centres @ torch.tensor(direction).float()
            fits = (
                (along / centres.norm(dim=1).clamp(min=1e-6)).clamp(-1, 1) - 1 if anchor else 2 * (along - along.max())
            )
        elif size:
            areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1).log() * (1 if size[1] else -1)
            fits = (areas - areas.max()) / 4
        else:
            fits = -2 * centres.norm(dim=1) * bool(anchor)
        return boxes, scores * fits.exp()

    def _patches(self, seen: list[Tensor], subject: str, rivals: list[str]) -> tuple[Tensor, Tensor]:
        """Where the subject stands out from the ground, and from its rivals, nearly as much as it does anywhere."""
        ground = torch.stack(list(map(self._phrase, _GROUND))).mean(dim=0)
        phrases = torch.stack([self._phrase(each) - ground for each in (subject, *rivals)])
        shape = [_FINER * side for side in seen[-1].shape[1:]]
        maps = [
            F.interpolate(torch.einsum("kd,dhw->khw", phrases, each)[None], shape, mode="bilinear") for each in seen
        ]
        cosines = torch.cat(maps).mean(dim=0).numpy()
        contrast = 2 * cosines[0] - cosines.max(axis=0)
        contrast = contrast - np.median(contrast) + 1e-6
        patches, count = ndimage.label(contrast >= _LEVEL * contrast.max())
        spans = ndimage.find_objects(patches)
        boxes = np.array([(across.start, down.start, across.stop, down.stop) for down, across in spans])
        # A patch counts for less if it is much smaller than the strongest one.
        masses = ndimage.sum_labels(contrast, patches, range(1, count + 1))
        scores = np.tanh(contrast.max() / _STRONG_CONTRAST) * np.sqrt(masses / masses.max())
        return torch.tensor(boxes / np.tile(shape[::-1], 2) - 0.5).float(), torch.tensor(scores).float()
