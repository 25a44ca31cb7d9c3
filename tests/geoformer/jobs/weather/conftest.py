import pytest

import geoformer
from tests.weather import config_for, waves


@pytest.fixture(scope="package")
def series(tmp_path_factory):
    waves().to_netcdf(path := tmp_path_factory.mktemp("weather") / "waves.nc")
    return path


@pytest.fixture(scope="package")
def model(series):
    """It has learnt that the waves move east."""
    return geoformer.train(config_for(series, steps=80), series.with_name("model"), device="cpu", progress=False).path
