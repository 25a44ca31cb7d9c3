"""The `predict` verb for sensor tables and counted tracks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines import figures, vectors
from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84
from data_pipelines.places.options import TableOptions
from data_pipelines.places.records import Sources, name_of
from geoformer.jobs.places.flows.model import Flow, FlowConfig
from geoformer.jobs.places.flows.series import Series
from geoformer.jobs.places.flows.settings import readings_for
from geoformer.jobs.places.outputs import check_outputs
from geoformer.runtime.hardware import choose_device
from geoformer.runtime.loading import load_network
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.prediction import Prediction


def predict(
    model: StrPath,
    inputs: Sources,
    output: StrPath,
    *,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    crs: str | None = None,
    encoding: str | None = None,
    date_order: Any = None,
    device: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> Prediction:
    """Each sensor's or unit's values in the steps after the last reading."""
    check_outputs(output, plot, overwrite)
    network = load_network(ModelFolder.open(model), FlowConfig, Flow).requires_grad_(False)
    chosen = choose_device(device)
    config, locations = network.config, network.locations.numpy()
    options = TableOptions.of(columns, crs=crs, encoding=encoding, date_order=date_order, timezone=config.timezone)
    readings = readings_for(config, inputs, options)
    if (last := readings.last_valid_index()) is None:
        raise InputError(f"{name_of(inputs)}: has no readings")
    times = last + pd.to_timedelta(np.arange(1 - config.past, config.future + 1) * config.step_seconds, unit="s")
    window = readings.reindex(times)
    batch = Series.of(window, network.usual.numpy()).batch(np.array([0]), config)
    found = network.to(chosen)({name: values.to(chosen) for name, values in batch.items()})[0].cpu().double().numpy()

    rows = pd.MultiIndex.from_product(
        [config.sensors, times[config.past :]], names=["unit" if config.shapes else "sensor", "time"]
    )
    shapes = (
        shapely.from_wkt(config.shapes)
        if config.shapes
        else np.where(locations.any(), shapely.points(locations), np.array(None))
    )
    table = gpd.GeoDataFrame(rows.to_frame(index=False), geometry=shapes.repeat(config.future), crs=WGS84)
    table.insert(2, "value", found.ravel().round(4))
    vectors.write_features(table, output, overwrite)
    if plot:
        with figures.saved_figure(plot, (10, 5), overwrite) as figure:
            axes = figure.add_subplot(title="The eight that are forecast to change most")
            window.iloc[config.past :] = found.T.astype(np.float32)
            for name in window.iloc[config.past - 1 :].std().nlargest(8).index:
                axes.plot(times.tz_localize(None), window[name], ".-", label=name)
            axes.axvspan(times[config.past - 1].tz_localize(None), times[-1].tz_localize(None), color="0.93", zorder=0)
            axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return Prediction(Path(output), table=table)
