"""The fast towers beside OpenCLIP's own, on the default model."""

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

from geoformer.jobs.search.encoder import embed_pictures
from geoformer.runtime.clip_files import TEMPLATES, find_clip
from geoformer.runtime.clip_towers import load_image_tower, load_text_tower
from geoformer.runtime.hardware import choose_hardware
from geoformer.runtime.int8_vit import Int8Vit
from geoformer.tokenizers.defaults import DEFAULT_MODEL
from tests.rasters import SAMPLES, read_picture, texture

CPU = torch.device("cpu")
needs_int8 = pytest.mark.skipif(choose_hardware("cpu")[1] != "int8", reason="this CPU has no AVX2")


@pytest.fixture(scope="module")
def reference():
    model, _, preprocess = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    return model.eval().requires_grad_(False), preprocess


@pytest.fixture(scope="module")
def pictures():
    park = read_picture(str(SAMPLES / "rotterdam_park.tif"))[0]
    crops = [park[:, at : at + side, 100 : 100 + side] for at in (10, 140) for side in (64, 224, 448)]
    return [*crops, texture(224, 224)]


def cosines(reference, pictures, device, precision):
    model, preprocess = reference
    batch = torch.stack([preprocess(Image.fromarray(picture.transpose(1, 2, 0))) for picture in pictures])
    ours = embed_pictures(find_clip(DEFAULT_MODEL), str(device), precision, pictures)
    return (ours * model.encode_image(batch, normalize=True).numpy()).sum(axis=1)


@pytest.mark.parametrize(
    ("precision", "least"), [("fp32", 0.9995), ("bf16", 0.998), pytest.param("int8", 0.99, marks=needs_int8)]
)
def test_image_parity(reference, pictures, precision, least):
    assert cosines(reference, pictures, CPU, precision).min() > least


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_image_parity_on_a_gpu(reference, pictures):
    assert cosines(reference, pictures, *choose_hardware("cuda")).min() > 0.998


@needs_int8
def test_int8_is_really_used_and_a_tile_does_not_depend_on_its_batch(pictures):
    tower = load_image_tower(find_clip(DEFAULT_MODEL), CPU, "int8")
    assert isinstance(tower.tower, Int8Vit)
    images = [torch.from_numpy(np.array(picture)) for picture in pictures]
    assert tower(images).features[0, 1] @ tower(images[1:2]).features[0, 0] > 0.9995


def test_text_parity(reference):
    texts = ["a port", "an aerial photo of a road bridge over a wide river in Zürich."]
    expected = reference[0].encode_text(open_clip.get_tokenizer("ViT-B-32")(texts), normalize=True)
    assert (load_text_tower(find_clip(DEFAULT_MODEL))(texts).features[0] * expected).sum(dim=1).min() > 0.999


def test_a_lone_phrase_gives_what_it_would_among_others():
    tower, phrases = load_text_tower(find_clip(DEFAULT_MODEL)), ["port", "'s-Hertogenbosch, by the river"]
    templates = *TEMPLATES, "an air{} or a {}"
    alone = torch.cat([tower.phrases([phrase], templates) for phrase in phrases])
    assert tower.keeps_openings and (alone * tower.phrases(phrases, templates)).sum(dim=1).min() > 0.9995
