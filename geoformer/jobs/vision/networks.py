"""The models that have an encoder, by the task that made them."""

from typing import Any

from data_pipelines.errors import InputError
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.classification.model import Classifier, ClassifierConfig
from geoformer.jobs.vision.encoder import EncoderConfig, Network
from geoformer.jobs.vision.grounding.model import Grounder, GrounderConfig
from geoformer.jobs.vision.pretraining.model import Pretrainer, PretrainerConfig
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from geoformer.runtime.model_files import ModelFolder

_NETWORKS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("classification", "multi_label", "regression"), (Classifier, ClassifierConfig)),
    "segmentation": (Segmenter, SegmenterConfig),
    "pretraining": (Pretrainer, PretrainerConfig),
    "grounding": (Grounder, GrounderConfig),
}


def load_any(folder: ModelFolder) -> Any:
    if folder.card.task not in _NETWORKS:
        raise InputError(f"{folder.path.name}: is a {folder.card.task} model, which has no image encoder to take")
    return adapting.load(*_NETWORKS[folder.card.task], folder)


def start_from(kind: type[Network], folder: ModelFolder, config: EncoderConfig) -> Network:
    return adapting.started(kind, load_any(folder), config)
