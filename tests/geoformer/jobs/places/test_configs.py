import json
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "config", sorted((Path(__file__).parents[4] / "configs" / "places").glob("*.yaml")), ids=lambda path: path.stem
)
def test_every_config_runs(config, data, cli, tmp_path):
    quick = ["training.epochs=1", "training.steps=2", "model.width=16", "model.depth=1"]
    quick += ["model.history=8"] * (config.stem != "traffic")
    assert cli("train", config, "-o", tmp_path / "model", *quick)[0] == 0
    scores = json.loads(cli("evaluate", tmp_path / "model", config, "--json")[1])
    if config.stem == "traffic":  # the published baselines show that the protocols are followed
        assert [scores["persistence"][f"rmse {lead} min"] for lead in (15, 60)] == pytest.approx(
            [5.54, 8.46], abs=0.015
        )
    elif config.stem == "next_place":
        assert scores["model"]["trips"] == pytest.approx(1350, abs=10)
    assert len(cli("info", tmp_path / "model")[1]) < 2000
