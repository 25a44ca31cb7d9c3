"""Pictures as cached feature maps, and sentences about them that follow every flip and turn."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from data_pipelines.errors import InputError, attempt
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.clip import clip_of
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig, extent_of
from geoformer.jobs.vision.grounding.pictures import BoxData, Picture, read_pictures
from geoformer.jobs.vision.grounding.words import Words
from geoformer.jobs.vision.sources import Draws, imagery_of, usual_resolution
from geoformer.jobs.vision.symmetries import turn_boxes, turn_words
from geoformer.jobs.vision.walking import Walk
from geoformer.runtime.tasks import Settings
from geoformer.runtime.workers import Threads

_VIEWS = (0, 5, 3, 6, 1, 2, 4, 7)
_SENTENCES = 12  # for each picture of a batch


class SentenceExamples:
    def __init__(self, settings: Settings[GrounderConfig, BoxData], folder: Path, progress: bool) -> None:
        self.pictures, stack = read_pictures(settings.data, ("train", "val"))
        self.folder, self.progress, problems = folder, progress, list[object]()
        samples = [attempt(problems, _sample, picture) for picture in self.pictures]
        InputError.raise_all(problems)
        train = [at for at, each in enumerate(self.pictures) if each.split == "train"]
        grids = [self.pictures[at].series.grid for at in train]
        values = np.hstack([sample for at in train if (sample := samples[at]) is not None])
        side = round(np.median([max(grid.box) for grid in grids]))
        self.imagery = imagery_of(stack, values, usual_resolution(grids, settings.data.resolution), side)
        self.views = [
            (at, view)
            for at, each in enumerate(self.pictures)
            for view in _VIEWS[: settings.model.views if each.split == "train" else 1]
        ]
        is_train = np.array([self.pictures[at].split == "train" for at, _ in self.views])
        self.draws = Draws(np.flatnonzero(is_train), settings.training)
        self.val = np.flatnonzero(~is_train)
        kinds = {question.kind for each in self.pictures for question in each.questions}
        self.facts = {"train_images": len(train), "expressions": "given" if kinds == {"given"} else "generated"}

    def tailored(self, network: Grounder, device: torch.device) -> Grounder:
        files = clip_of(network.config)
        self.words, self.device = Words(files), device
        width = self.words(["the place"]).features.shape[2]
        network = adapting.tailored(
            network, self.imagery, clip=files.name, fingerprint=files.fingerprint, text_width=width
        )

        def maps(job: tuple[int, int]) -> NDArray:
            """The coarse map is stored under the fine one."""
            fine, coarse = network.maps(torch.from_numpy(self.pictures[job[0]].pixels()).to(device), job[1])
            stacked = torch.cat([fine, coarse.repeat(1, 1, 1, 2)], dim=2)
            return stacked[0].movedim(0, -1).half().cpu().numpy()

        network.eval().to(device)
        inputs = repr(([each.series.mosaics[0].scenes for each in self.pictures], self.views)).encode()
        self.files = Walk(self.folder, Threads(str(device)), self.progress, inputs).run("Embedding", maps, self.views)
        return network

    def batch(self, size: int, random: np.random.Generator, device: torch.device, done: float) -> dict[str, Any]:
        return {"pictures": [self._example(at, random, device) for at in self.draws.take(size, done)]}

    def validation(self) -> Iterable[dict[str, Any]]:
        random = np.random.default_rng(0)
        return ({"pictures": [self._example(at, random, self.device)]} for at in self.val.tolist())

    def _example(self, at: int, random: np.random.Generator, device: torch.device) -> dict[str, Any]:
        """The picture is seen in one of its cached views; its boxes and words are then turned again, which is free."""
        number, view = self.views[at]
        stacked = torch.from_numpy(np.load(self.files[at])).to(device).float().movedim(-1, 0)[None]
        picture, rows = self.pictures[number], stacked.shape[2] * 2 // 3
        maps = [stacked[:, :, :rows], stacked[:, :, rows:, : stacked.shape[3] // 2]]
        objects = turn_boxes(picture.boxes, view).to(device) * extent_of(maps)
        questions = [picture.questions[each] for each in random.integers(len(picture.questions), size=_SENTENCES)]
        symmetries = random.integers(8, size=_SENTENCES).tolist()
        sentences = [
            turn_words(turn_words(random.choice(each.sentences), view), symmetry)
            for each, symmetry in zip(questions, symmetries, strict=True)
        ]
        answers = objects[[each.answer for each in questions]]
        return {
            "maps": maps,
            "objects": objects,
            "answers": answers,
            "symmetries": symmetries,
            "words": self.words(sentences, device),
        }


def _sample(picture: Picture) -> NDArray:
    pixels = picture.pixels()
    return pixels.reshape(len(pixels), -1)[:, :: 1 + pixels[0].size // 200].copy()
