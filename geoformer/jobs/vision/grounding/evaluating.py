"""How often the best box overlaps the right one, beside a text-blind guess and the zero-shot finder."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from data_pipelines.imagery.stacks import Stack
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.clip import clip_of
from geoformer.jobs.vision.gallery import draw_box, draw_gallery, picture_of
from geoformer.jobs.vision.grounding.finders import TrainedFinder, ZeroShotFinder
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig
from geoformer.jobs.vision.grounding.pictures import BoxData, Picture, read_pictures
from geoformer.runtime.batches import map_jobs
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.tasks import Scores

_METHODS = ("model", "text-blind", "zero-shot")
_SHOWN = 12


def evaluate(folder: ModelFolder, data: BoxData, split: str, figure: Any) -> Scores:
    """Each question is put in one of its wordings, drawn with a fixed seed."""
    device = choose_device()
    model = adapting.sped_up(adapting.load(Grounder, GrounderConfig, folder), device, None)
    imagery = model.config.imagery
    pictures, _ = read_pictures(data, [split], Stack(imagery.bands, imagery.is_picture))
    trained = TrainedFinder(model, device)
    untrained = ZeroShotFinder(clip_of(model.config), device)

    def answer(picture: Picture) -> list[tuple[str, Tensor]]:
        """Each sentence with the true box and each method's, [1 + methods, 4]."""
        pixels = picture.pixels()
        random = np.random.default_rng(len(picture.questions))
        found = []
        colour = torch.from_numpy(255 * picture_of(pixels, imagery)).round().byte().movedim(-1, 0)
        seen, dense = trained.look(torch.from_numpy(pixels)), untrained.look(colour)
        for question in picture.questions:
            sentence = str(random.choice(question.sentences))
            answers = trained.ask(seen, sentence), trained.ask(seen, None), untrained.ask(dense, sentence)
            best = [boxes[scores.argmax()] for boxes, scores in answers]
            found.append((sentence, torch.stack([picture.boxes[question.answer], *best])))
        return found

    results = list(map_jobs(answer, pictures, device))
    if figure:
        shown = np.unique(np.linspace(0, len(pictures) - 1, _SHOWN).astype(int))
        last = [results[at][-1] for at in shown]
        images = [picture_of(pictures[at].pixels(), imagery) for at in shown]
        panels = draw_gallery(
            figure, images, [sentence for sentence, _ in last], "The truth in white, the answer in red", 3
        )
        for axes, image, (_, boxes) in zip(panels, images, last, strict=True):
            for box, colour in zip(boxes, ("white", "red"), strict=False):
                draw_box(axes, (box.numpy() + 0.5) * np.tile(image.shape[1::-1], 2), colour)
    overlaps = torch.stack([box_iou(boxes[:1], boxes[1:])[0] for each in results for _, boxes in each]).numpy()
    kinds = np.array([question.kind for picture in pictures for question in picture.questions])
    return {
        method: {
            "pr@0.5": float(np.mean(iou >= 0.5)),
            "pr@0.7": float(np.mean(iou >= 0.7)),
            "mean_iou": float(iou.mean()),
        }
        | {
            f"pr@0.5 {kind} ({np.sum(kinds == kind)})": float(np.mean(iou[kinds == kind] >= 0.5))
            for kind in np.unique(kinds)
        }
        for method, iou in zip(_METHODS, overlaps.T, strict=True)
    }
