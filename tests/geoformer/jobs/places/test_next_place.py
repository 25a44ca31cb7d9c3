import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import torch

import geoformer
from data_pipelines.errors import InputError
from geoformer.jobs.places.next_place.model import NextPlace, NextPlaceConfig
from geoformer.jobs.places.next_place.ngrams import Katz
from geoformer.jobs.places.next_place.runs import Histories
from geoformer.nn.block import BlockConfig
from tests.places import at, checkins, trips

SMALL = {
    "model": {"width": 32, "depth": 1, "history": 16, "dropout": 0.1},
    "training": {"epochs": 2, "steps": 40, "batch_size": 256, "learning_rate": 0.01},
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("next")
    checkins().to_csv(folder / "checkins.csv", index=False)
    config = {"task": "next_place", "data": {"checkins": str(folder / "checkins.csv")}, **SMALL}
    return geoformer.train(config, folder / "model", progress=False), config


def test_it_learns_rounds_that_counts_cannot(trained, tmp_path):
    scores = geoformer.evaluate(*trained, plot=tmp_path / "ranks.png")
    assert scores["model"]["acc@1"] > 0.9 and scores["user counts"]["acc@1"] < 0.5
    assert scores["Katz trigram"]["mrr"] > scores["popularity"]["mrr"]


def test_strangers_and_unseen_venues_are_predicted_and_ids_stay_text(trained, cli, tmp_path):
    rows = checkins(users=2).iloc[:-1]
    rows = rows.assign(user_id="=" + rows["user_id"].astype(str), venue_id="new " + rows["venue_id"].astype(str))
    rows.to_csv(tmp_path / "others.csv", index=False)
    assert (
        cli(
            "predict",
            trained[0].path,
            tmp_path / "others.csv",
            "-o",
            tmp_path / "next.csv",
            "-k",
            2,
            "--plot",
            tmp_path / "a.png",
        )[0]
        == 0
    )
    found = pd.read_csv(tmp_path / "next.csv")
    assert found["user"].tolist() == ["'=0"] * 2 + ["'=1"] * 2 and found["place"][2] == rows["venue_id"].iloc[-3]


def test_known_venues_need_no_positions_and_options_are_checked(trained, tmp_path):
    rows = checkins().query("user_id < 3")
    with_places = geoformer.predict(trained[0], rows, tmp_path / "a.gpkg", at="2020-05-01 12:00").table
    without = geoformer.predict(
        trained[0], rows.drop(columns=["lon", "lat"]), tmp_path / "b.gpkg", at="2020-05-01 12:00"
    )
    pd.testing.assert_frame_equal(without.table, with_places)
    for options, cause in [({"at": "2020-03-05"}, "not after"), ({"bands": "1"}, "no option bands")]:
        with pytest.raises(InputError, match=cause):
            geoformer.predict(trained[0], rows, tmp_path / "c.gpkg", **options)


def test_a_config_s_message_names_its_own_key(tmp_path):
    rows = checkins(days=4)
    rows.assign(time=rows["time"].dt.strftime("%d/%m/%Y %H:%M")).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match=r"data\.date_order=day-first"):
        geoformer.train({"task": "next_place", "data": {"checkins": str(tmp_path / "a.csv")}}, tmp_path / "model")


@pytest.mark.parametrize("options", [{}, {"block": BlockConfig("state_space")}, {"network": "lstm"}], ids=str)
def test_no_answer_depends_on_a_later_visit(options):
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), NextPlace(NextPlaceConfig(places=tuple("abcde"), **options)).eval()
    network.locations.copy_(torch.from_numpy(at(random.normal(0, 999, 5), 0)))
    places = random.integers(5, size=12)
    points = np.c_[
        network.locations.numpy()[places], 1.6e9 + random.uniform(0, 9e4, 12).cumsum(), random.random((12, 3))
    ]
    histories = Histories(places, points, np.zeros(12, int))
    together = network.probabilities(histories.batch([np.arange(11)], 16), 5)[0]
    alone = [network.probabilities(histories.batch([np.array([visit])], 16), 5)[0] for visit in range(11)]
    torch.testing.assert_close(together, torch.cat(alone), atol=1e-5, rtol=0)
    torch.testing.assert_close(together.sum(dim=1), torch.ones(11))


def test_katz_sums_to_one_and_prefers_the_longest_context():
    sequence = np.r_[np.tile([0, 1, 2, 3, 1, 4], 9), np.random.default_rng(0).integers(5, 30, 300)]
    katz = Katz(sequence, np.zeros(len(sequence), int), 31)
    assert [katz.probabilities(before).argmax() for before in ([0, 1], [3, 1], [30, 2])] == [2, 4, 3]
    for before in ([], [0, 1], [7, 9], [30]):
        assert katz.probabilities(before).sum() == pytest.approx(1) and katz.probabilities(before).min() > 0


def test_trips_on_one_road_are_similar(trained, cli, tmp_path):
    trips().to_csv(file := tmp_path / "trips.csv", index=False)
    config = {"task": "next_place", "data": {"tracks": str(file)}, **SMALL}
    model = geoformer.train(config, tmp_path / "model", start=trained[0], progress=False)
    assert geoformer.evaluate(model, config)["model"]["acc@1"] > 0.7
    assert cli("predict", model.path, file, "--embeddings", "-o", tmp_path / "trips.parquet")[0] == 0
    assert len(gpd.read_parquet(tmp_path / "trips.parquet")) == 120
    found = geoformer.similar(tmp_path / "trips.parquet", 5, k=20, plot=tmp_path / "similar.png")
    assert (found["trip"].astype(int) % 4 == 1).all() and "5" not in found["trip"].tolist()
    assert cli("similar", tmp_path / "trips.parquet", "5' OR '1")[0] == 1
