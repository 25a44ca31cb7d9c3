"""The weather part of `demo`."""

from importlib import resources
from pathlib import Path

from geoformer.jobs.weather.forecasting import forecast
from geoformer.jobs.weather.scorecard import ForecastScores
from geoformer.jobs.weather.scoring import score_forecast
from geoformer.runtime.model_files import ModelFolder

_START, _LEAD = "1996-01-18T18", "30h"  # in the days that the model was neither trained nor validated on


def forecast_storm(folder: Path, overwrite: bool) -> ForecastScores:
    """The folder gets the forecast as storm.nc, and its maps as storm.png."""
    series = str(resources.files("geoformer") / "samples" / "storm.nc")
    model = ModelFolder.bundled("weather-storm").path
    output, plot = folder / "storm.nc", folder / "storm.png"
    with forecast(series, model=model, init=_START, lead=_LEAD, output=output, plot=plot, overwrite=overwrite) as made:
        return score_forecast(series, made)
