import inspect
import json
import subprocess
import sys
from importlib import import_module

import pytest

import geoformer
from geoformer import api
from geoformer.cli.parser import build_parser
from geoformer.jobs.roads.scoring import score_roads
from geoformer.jobs.weather.scoring import score_forecast
from tests.rasters import SAMPLES

COMMANDS = build_parser()._subparsers._group_actions[0].choices


@pytest.mark.parametrize("verb", COMMANDS)
def test_every_option_is_an_argument_of_the_python_verb(verb):
    options = {action.dest for action in COMMANDS[verb]._actions} - {"help", "json"}
    predictors = [
        import_module(name).predict for name in (*api._PREDICTORS.values(), "geoformer.jobs.vision.predicting")
    ]
    functions = {"score": [score_roads, score_forecast], "predict": predictors}.get(verb, [getattr(geoformer, verb)])
    assert options - {"kind"} <= {name for function in functions for name in inspect.signature(function).parameters}


def test_help_imports_nothing_heavy():
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "geoformer", "--help"], capture_output=True)
    assert b"search" in result.stdout
    assert b"argparse" in result.stderr and b"numpy" not in result.stderr


def test_demo(cli, tmp_path):
    assert "persistence" in cli("demo", "-o", tmp_path)[1]
    status, out, _ = cli("demo", "-o", tmp_path, "--json")
    verdicts = {query: result["match"] for query, result in json.loads(out).items()}
    assert (status, list(verdicts.values())) == (0, [True, True, True, False])
    assert len(list(tmp_path.glob("*.png"))) == 5 and (tmp_path / "storm.nc").exists()


def test_search_prints_a_table_or_says_no_match(cli, samples_index):
    status, out, _ = cli("search", samples_index, "a roundabout", "-k", 2, "--area", "-10,40,10,60")
    assert (status, out.count("\n"), out.count("yes")) == (0, 3, 1)
    assert cli("search", samples_index, "a glacier")[1].startswith("No match")


def test_info_of_imagery_and_of_an_index(cli, samples_index, tmp_path):
    (scene,) = json.loads(cli("info", SAMPLES / "rotterdam_park.tif", "--json")[1])["items"]
    assert (scene["crs"], scene["resolution (m)"]) == ("EPSG:32631", [0.5, 0.5])
    assert "true colour from red, green, blue" in cli("info", SAMPLES, "--plot", tmp_path / "scenes.png")[1]
    assert (tmp_path / "scenes.png").exists()
    assert "ViT-B-32-quickgelu:openai" in cli("info", samples_index)[1]


def test_info_of_weather(cli, tmp_path):
    (storm,) = json.loads(cli("info", SAMPLES / "storm.nc", "--json", "--plot", tmp_path / "maps.png")[1])["items"]
    assert (storm["gaps"], len(storm["variables"])) == (2, 4) and (tmp_path / "maps.png").exists()


def test_bad_input_is_one_line(cli, tmp_path):
    assert cli("search", tmp_path / "nowhere", "a ship") == (1, "", f"geoformer: {tmp_path}/nowhere: no such index\n")


def test_a_fresh_search_leaves_torch_to_a_second_process(cli, samples_index):
    command = ["search", samples_index, " a  roundabout", "--json"]
    result = subprocess.run([sys.executable, "-X", "importtime", "-m", "geoformer", *command], capture_output=True)
    assert b" lancedb\n" in result.stderr and b" torch\n" not in result.stderr
    assert json.loads(result.stdout) == json.loads(cli(*command)[1])


def test_what_stops_the_second_process_is_still_one_line(samples_index):
    result = subprocess.run(
        [sys.executable, "-m", "geoformer", "search", samples_index, "a " * 99], capture_output=True
    )
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1) and b"too long" in result.stderr
