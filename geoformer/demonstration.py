"""The `demo` verb, which runs each job on the bundled samples."""

from importlib import resources
from pathlib import Path

import geopandas as gpd

from data_pipelines.atomic import StrPath
from data_pipelines.networks.tables import RoadNetwork
from geoformer.jobs.roads.extracting import roads
from geoformer.jobs.search.demo import INDEX, search_samples
from geoformer.jobs.weather.demo import forecast_storm
from geoformer.jobs.weather.scorecard import ForecastScores
from geoformer.viewer.viewing import view


class DemoResults(dict[str, gpd.GeoDataFrame]):
    """Each query's hits, with its picture's path in `attrs["plot"]`; the `roads`; the scores of the `storm` forecast;
    and the `page` that shows them all."""

    folder: Path
    roads: RoadNetwork
    storm: ForecastScores
    page: Path


def demo(output: StrPath = "geoformer-demo", *, overwrite: bool = False) -> DemoResults:
    """Search the bundled scenes, trace their roads and forecast the bundled storm, into the folder `output`."""
    folder, samples = Path(output), Path(str(resources.files("geoformer") / "samples"))
    # A folder that the demo made before is its own to refresh.
    overwrite = overwrite or (folder / INDEX).exists()
    results = DemoResults(search_samples(folder, overwrite))
    results.roads = roads(samples / "rotterdam_park.tif", folder / "roads.gpkg", overwrite=overwrite)
    results.folder, results.storm, results.page = folder, forecast_storm(folder, overwrite), folder / "index.html"
    shown = [folder / INDEX, folder / "roads.gpkg", folder / "storm.nc", samples / "storm.nc"]
    view(shown, export=results.page, queries=list(results), overwrite=overwrite)
    return results
