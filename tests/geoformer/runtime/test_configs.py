import pytest

from data_pipelines.errors import InputError
from geoformer.runtime.configs import RawConfig


def laughs(level):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{at + 1}: &a{at + 1} {level(', '.join([f'*a{at}'] * 9))}\n" for at in range(20)
    )


@pytest.mark.parametrize(
    "text",
    [laughs(lambda items: f"[{items}]"), laughs(lambda items: f"{{<<: [{items}]}}"), "a: &a [*a]", "a: " + "[" * 5000],
    ids=["lists", "merges", "circle", "depth"],
)
def test_a_config_that_explodes_is_refused(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=r"limit|too deeply"):
        RawConfig.read(path)


def test_ordinary_aliases_and_bundled_names_work(tmp_path, monkeypatch):
    (path := tmp_path / "a.yaml").write_text("a: &a {x: 1}\nb: {<<: *a, y: 2}")
    assert RawConfig.read(path).fields["b"] == {"x": 1, "y": 2}
    monkeypatch.chdir(tmp_path)
    assert RawConfig.read("weather/storm").fields == RawConfig.read("configs/weather/storm.yaml").fields
