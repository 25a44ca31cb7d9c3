import pytest
import timm
import torch
from safetensors.torch import save_file

from data_pipelines.errors import InputError
from geoformer.jobs.vision import adapting
from geoformer.jobs.vision.classification.model import Classifier, ClassifierConfig
from geoformer.jobs.vision.encoder import Imagery
from geoformer.jobs.vision.segmentation.model import Segmenter, SegmenterConfig
from tests.rasters import texture

CPU = torch.device("cpu")


def imagery(*bands):
    wavelengths = {"blue": 0.49, "green": 0.56, "red": 0.665, "nir": 0.842}
    return Imagery(bands, tuple(map(wavelengths.get, bands)), False, (0,) * len(bands), (1,) * len(bands), 1, None, 160)


@pytest.mark.parametrize(("bands", "order"), [((), (2, 1, 0)), (("B8", "B4", "B3", "B2"), (3, 2, 1, 0))])
def test_timm_weights_give_timm_s_features_in_any_band_order(tmp_path, bands, order):
    torch.manual_seed(0)
    vit, pixels = timm.create_model("test_vit", num_classes=0, in_chans=len(order)).eval(), torch.randn(2, 4, 160, 160)
    save_file(vit.state_dict(), path := tmp_path / "vit.safetensors")
    config = ClassifierConfig("test_vit", str(path), bands, size=160)
    network = adapting.tailored(adapting.build(Classifier, config, True), imagery("blue", "green", "red", "nir"))
    assert network.config.weights == "vit.safetensors"
    torch.testing.assert_close(network.encoder.describe(pixels)[:, :64], vit(pixels[:, order]), atol=1e-4, rtol=0)


def test_weights_that_would_run_code_are_refused(tmp_path):
    torch.save({"patch_embed.proj.weight": print}, path := tmp_path / "vit.pth")
    with pytest.raises(InputError, match="not the weights of a test_vit"):
        adapting.build(Classifier, ClassifierConfig("test_vit", str(path)), True)
    with pytest.raises(ValueError, match="not a timm model"):
        adapting.build(Classifier, ClassifierConfig("hf-hub:someone/vit"))


def test_lora_trains_few_weights_and_merges_into_the_same_function():
    network = adapting.tailored(adapting.build(Classifier, ClassifierConfig("test_vit", tuning="lora")), imagery("red"))
    free = [each for each in network.encoder.tower.parameters() if each.requires_grad]
    assert 0 < sum(map(torch.numel, free)) < 0.2 * sum(map(torch.numel, network.encoder.tower.parameters()))
    for each in free:
        torch.nn.init.normal_(each, std=0.1)
    before = network.encoder.describe(pixels := torch.randn(2, 1, 32, 32))
    adapting.finish(network, network.encoder.describe, pixels)
    adapting.build(Classifier, network.config).load_state_dict(network.state_dict())
    torch.testing.assert_close(network.encoder.describe(pixels), before, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("device", "precision"), [("cpu", None), ("cpu", "bf16"), ("cuda", None)])
def test_the_fast_form_gives_nearly_the_same_features(device, precision):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    config = SegmenterConfig(depth=4, size=64, names=("a", "b"), imagery=Imagery(chip=64))
    network = adapting.build(Segmenter, config, True).eval()
    pixels = torch.from_numpy(texture(64, 64 * 10)).unflatten(2, (10, 64)).movedim(2, 0)
    adapting.finish(network, network.encoder.describe, pixels[2:])
    with torch.no_grad():
        plain = network.encoder.describe(pixels[:2])
        fast = adapting.sped_up(network, torch.device(device), precision).encoder.describe(pixels[:2].to(device))
    assert torch.cosine_similarity(plain, fast.cpu()).min() > 0.99
