import numpy as np
import pytest

from data_pipelines.weather import slabs
from data_pipelines.weather.fields import Channel, open_weather
from tests.weather import in_other_words, waves

CHANNELS = [Channel("z", 850), Channel("z", 500), Channel("sst")]


@pytest.mark.parametrize("name", ["a.zarr", "a.nc"])
def test_chunks_along_time_are_decoded_once_and_read_the_same(tmp_path, monkeypatch, name):
    monkeypatch.setattr(slabs, "_VALUES_AT_ONCE", 900)
    dataset, path, sizes = in_other_words(waves(30)), tmp_path / name, {"time": 20, "lat": 4, "lon": 5, "plev": 3}
    key = "chunks" if name == "a.zarr" else "chunksizes"
    chunks = {each: {key: [sizes[dim] for dim in array.dims]} for each, array in dataset.items()}
    dataset.to_zarr(path, encoding=chunks, zarr_format=2) if name == "a.zarr" else dataset.to_netcdf(
        path, encoding=chunks
    )
    with open_weather(dataset) as plain, open_weather(path) as chunked:
        times, grid = plain.times(CHANNELS), plain.check(CHANNELS)
        for some in (times[:1], times[5:25], times[-2:], times[::7]):
            np.testing.assert_allclose(chunked.read(CHANNELS, some, grid), plain.read(CHANNELS, some, grid), rtol=1e-6)
        monkeypatch.setattr("xarray.Variable.compute", None)
        assert np.isfinite(chunked.read(CHANNELS, times, grid)[:, :2]).all()
