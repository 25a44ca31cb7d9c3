"""Servers that fail."""

import subprocess
import sys

import numpy as np
import pytest

from data_pipelines.errors import InputError
from data_pipelines.imagery import gdal
from data_pipelines.imagery.stac import read_items
from tests.rasters import mosaics_of, read_values, texture, write

RGB = texture(300, 300)
# The query names the fault.
SERVER = """
from http.server import ThreadingHTTPServer
from RangeHTTPServer import RangeRequestHandler

class Handler(RangeRequestHandler):
    seen = set()

    def do_GET(self):
        fault, span = self.path.partition("?")[2], self.headers["Range"]
        is_first = (self.path, span) not in self.seen
        self.seen.add((self.path, span))
        if fault == "busy" and is_first:
            self.send_error(503)
        elif fault == "cut" and open("cutting").read() and not span.startswith("bytes=0-"):
            self.wfile.write(self.send_head().read(100))
        elif not fault.startswith("drop"):
            super().do_GET()

server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.fixture
def faulty(tmp_path, monkeypatch):
    monkeypatch.setitem(gdal._SETTINGS, "GDAL_HTTP_RETRY_DELAY", 0.01)
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=tmp_path, stdout=subprocess.PIPE) as server:
        yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        server.kill()


def test_a_busy_server_is_asked_again(tmp_path, faulty):
    write(tmp_path / "a.tif", RGB)
    np.testing.assert_array_equal(read_values(f"{faulty}/a.tif?busy")[0], RGB)
    (tmp_path / "search").write_text('{"type": "FeatureCollection", "features": []}')
    with pytest.raises(InputError, match="has no items"):
        read_items(f"{faulty}/search?busy")


def test_a_reply_that_is_cut_short_fails_and_is_not_remembered(tmp_path, faulty):
    write(tmp_path / "a.tif", RGB)
    (tmp_path / "cutting").write_text("yes")
    with pytest.raises(InputError, match="cannot be fetched"), gdal.opened(f"{faulty}/a.tif?cut") as dataset:
        dataset.read()
    (tmp_path / "cutting").write_text("")
    with gdal.opened(f"{faulty}/a.tif?cut") as dataset:
        np.testing.assert_array_equal(dataset.read(), RGB)


def test_a_file_that_changes_is_fetched_anew(tmp_path, faulty):
    for pixels in (RGB, RGB[::-1]):
        write(tmp_path / "a.tif", pixels)
        np.testing.assert_array_equal(read_values(f"{faulty}/a.tif")[0], pixels)


def test_a_format_that_hides_failed_requests_is_warned_of(tmp_path, faulty, caplog):
    write(tmp_path / "a.img", RGB, driver="HFA")
    mosaics_of(f"{faulty}/a.img")
    assert "reads as black" in caplog.text


def test_a_dropped_connection_does_not_show_the_signature(faulty, monkeypatch):
    monkeypatch.setattr("data_pipelines.imagery.stac.RETRIES", 1)  # the first comes with no wait
    with pytest.raises(InputError, match="cannot be read as STAC") as failure:
        read_items(f"{faulty}/search?drop&token=secret")
    assert "secret" not in str(failure.value)
