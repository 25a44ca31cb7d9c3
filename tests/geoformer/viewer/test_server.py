import base64
import io
import json
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import numpy as np
import pytest
import xarray as xr
from PIL import Image

import geoformer
from data_pipelines.errors import InputError
from tests.places import town


def ask(url, address, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request(
        "GET" if body is None else "POST",
        address,
        body if isinstance(body, bytes | None) else json.dumps(body),
        headers,
    )
    with connection.getresponse() as reply:
        content = reply.read()
    connection.close()
    return reply.status, json.loads(content) if reply.headers["Content-Type"] == "application/json" else content


def picture(shown, layer, west, south, east, north):
    query = urlencode({"west": west, "south": south, "east": east, "north": north})
    return np.array(Image.open(io.BytesIO(ask(shown.url, f"/api/layers/{layer}/picture?{query}")[1])).convert("RGBA"))


def test_a_search_gives_the_command_s_hits_and_their_pictures(shown):
    answer, expected = (
        ask(shown.url, "/api/layers/0/search", {"text": "storage tanks", "k": 3})[1],
        geoformer.search(shown.paths[0], "storage tanks", k=3),
    )
    hits = answer["hits"]["features"]
    assert [hit["properties"]["lon"] for hit in hits] == expected["lon"].tolist() and answer["match"] and answer["heat"]
    tanks = picture(shown, 0, *hits[0]["bbox"])
    assert (tanks[..., :3].min(axis=2) > 180)[96:].mean() > 0.1 > (tanks[..., :3].min(axis=2) > 180)[:96].mean()
    assert not picture(shown, 0, 5, 50, 6, 51)[..., 3].any()


def test_a_class_map_has_its_legend_s_colours_the_right_way_up(shown):
    layer = ask(shown.url, "/api/layers")[1][3]
    pixels, colours = picture(shown, 3, *layer["bounds"]), dict(layer["legend"]["classes"])
    for name, pixel in (("water", pixels[30, 160]), ("land", pixels[160, 30])):
        np.testing.assert_allclose(pixel[:3], list(bytes.fromhex(colours[name][1:])), atol=6)


def test_weather_is_the_file_s_values_beside_the_truth_at_the_valid_time(shown):
    name = ask(shown.url, "/api/layers")[1][4]["channels"][0]["variable"]
    field, series = (ask(shown.url, f"/api/layers/4/{each}")[1] for each in ("field?step=1", "series?lon=-100&lat=40"))
    place = {"latitude": 40, "longitude": -100}
    with xr.open_dataset(shown.paths[4]) as forecast, xr.open_dataset(shown.paths[5]) as truth:
        np.testing.assert_allclose(series["values"], forecast[name].sel(place, method="nearest")[0], rtol=1e-6)
        real = truth[name].sel(time="1996-01-19T06").sortby(truth[name].dims[1], ascending=False)
        np.testing.assert_allclose(
            np.frombuffer(base64.b64decode(field["truth"]), "<f4"), real.to_numpy().ravel(), rtol=1e-6
        )


@pytest.mark.parametrize(
    ("status", "address", "body", "headers"),
    [
        (403, "/api/layers", None, {"Host": "elsewhere.test"}),
        (403, "/api/layers/1/review", {}, {"Origin": "http://elsewhere.test"}),
        (403, "/api/layers/0/tiles/0/0/0", None, {"Sec_Fetch_Site": "cross-site"}),
        (413, "/api/layers/0/search", b"", {"Content_Length": str(2**21)}),
        (415, "/api/layers/1/review", b"{}", {"Content_Type": "text/plain"}),
        (404, "/api/layers/9/shapes", None, {}),
        (404, "/api/layers/3/shapes", None, {}),
        (404, "/../README.md", None, {}),
        (400, "/api/layers/0/tiles/2/9/0", None, {}),
        (400, "/api/layers/4/field?step=99", None, {}),
        (400, "/api/layers/0/search", b"{", {}),
        (400, "/api/layers/0/search", {"text": "a", "k": 0}, {}),
        (400, "/api/layers/1/review", {"rejected": [2]}, {}),
        (400, "/api/layers/1/review", {"output": "elsewhere.gpkg"}, {}),
    ],
)
def test_what_is_refused(shown, status, address, body, headers):
    found, answer = ask(shown.url, address, body, **headers)
    assert found == status and answer["error"]


def test_bad_paths_and_a_taken_port_are_refused(shown, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        geoformer.view(tmp_path / "gone.gpkg")
    with pytest.raises(InputError, match="--port"):
        geoformer.view(shown.paths[1], port=urlsplit(shown.url).port)


def test_the_command_serves_on_loopback_until_ctrl_c(shown):
    # A run in a shell's background inherits an order to ignore Ctrl-C.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    program += "from geoformer.cli.main import run; run()"
    command = [sys.executable, "-c", program, "view", shown.paths[1]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(word for word in process.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
            status, layers = ask(url, "/api/layers")
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stderr.read(), status, layers[0]["kind"]) == (0, "", 200, "roads")
        finally:
            process.kill()


def test_a_heat_map_and_an_index_of_pois_are_drawn(shown, tiny_model, tiny_words, tmp_path):
    geoformer.search(shown.paths[0], "storage tanks", heatmap=tmp_path / "heat.tif")
    index = geoformer.index(None, tmp_path / "index", pois=town(30), model=tiny_model, text_model=tiny_words)
    with geoformer.view([tmp_path / "heat.tif", index]) as viewer:
        heat = ask(viewer.url, "/api/layers")[1][0]
        assert 0 <= heat["legend"]["limits"][0] < heat["legend"]["limits"][1] <= 1
        assert 0 < (picture(viewer, 0, *heat["bounds"])[..., 3] > 0).mean() < 0.5
        assert len(ask(viewer.url, "/api/layers/1/shapes")[1]["sizes"]) == 30
        assert ask(viewer.url, "/api/layers/1/search", {"text": "a factory"})[1]["match"]
