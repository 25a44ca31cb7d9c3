"""The `demo` verb, which runs each job on the bundled samples."""

from pathlib import Path

import geopandas as gpd

from data_pipelines.atomic import StrPath
from geoformer.jobs.search.demo import INDEX, search_samples
from geoformer.jobs.weather.demo import forecast_storm
from geoformer.jobs.weather.scorecard import ForecastScores


class DemoResults(dict[str, gpd.GeoDataFrame]):
    """Each query's hits, with its picture's path in `attrs["plot"]`, and the scores of the `storm` forecast."""

    folder: Path
    storm: ForecastScores


def demo(output: StrPath = "geoformer-demo", *, overwrite: bool = False) -> DemoResults:
    """Search the bundled scenes and forecast the bundled storm. The folder `output` gets the results and pictures."""
    folder = Path(output)
    # A folder that the demo made before is its own to refresh.
    overwrite = overwrite or (folder / INDEX).exists()
    results = DemoResults(search_samples(folder, overwrite))
    results.folder, results.storm = folder, forecast_storm(folder, overwrite)
    return results
