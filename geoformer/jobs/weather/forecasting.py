"""The `forecast` verb."""

import tempfile
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import xarray as xr

from data_pipelines import figures
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.weather.fields import open_weather
from data_pipelines.weather.files import Sources
from data_pipelines.weather.grids import Values
from data_pipelines.weather.times import HOUR, Duration, Moment, Times, parse_hours
from data_pipelines.weather.writing import (
    REFERENCES,
    ForecastFile,
    check_forecast_output,
    forecast_file,
)
from geoformer.jobs.weather import plot as plotting
from geoformer.jobs.weather.fast import load_model
from geoformer.jobs.weather.layouts import layout_of
from geoformer.jobs.weather.perturbation import Perturbation
from geoformer.jobs.weather.references import climatology_for
from geoformer.jobs.weather.starts import Starts
from geoformer.runtime.model_files import ModelFolder
from geoformer.runtime.progress import progress_bar
from geoformer.runtime.workers import open_workers

_LONGEST_LEAD, _MOST_MEMBERS, _MOST_BYTES_IN_MEMORY = 10 * 8760, 1000, 2**32


def forecast(
    states: Sources,
    *,
    model: StrPath | None = None,
    lead: Duration = "120h",
    init: Moment | Sequence[Moment] | None = None,
    every: Duration | None = None,
    output: StrPath | None = None,
    members: int | None = None,
    perturbation: float = 0.2,
    seed: int = 0,
    regrid: bool = False,
    any_season: bool = False,
    device: str | None = None,
    precision: str | None = None,
    scheduler: str | None = None,
    plot: StrPath | None = None,
    animation: StrPath | None = None,
    show: str | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Forecast from weather files or datasets; docs/weather.md describes the arguments.

    Returns the forecast, which is read lazily from `output` if that is given, and else is in memory.
    """
    if output:
        check_forecast_output(Path(output), overwrite)
    for path, suffixes in ((plot, figures.SUFFIXES), (animation, (".gif",))):
        if path:
            check_output(path, overwrite, suffixes)
    if not (members is None or 1 <= members <= _MOST_MEMBERS) or seed < 0 or not 0 < perturbation <= 10:
        raise InputError(
            f"members must be 1 to {_MOST_MEMBERS:,}, perturbation above 0 and up to 10, and seed not negative"
        )
    folder = ModelFolder.open(model) if model else ModelFolder.bundled("weather-2p5")
    with (
        open_workers(scheduler, device, precision, at_once=1) as workers,  # a large model's step fills the memory
        open_weather(states) as weather,
        tempfile.TemporaryDirectory() as scratch,
    ):
        network = load_model(folder, *workers.hardware_here)
        domain, leads = network.config.domain, _leads(network.config.shortest, lead, every)
        source = Starts(weather, network, regrid)
        starts, count, layout = source.choose(init), members or source.series.members, layout_of(weather, domain)
        if not any_season:
            source.check_seasons(starts)
        shown = plotting.choose_field(layout, show)
        if not output and 4 * len(starts) * len(leads) * count * network.mean[0].numel() > _MOST_BYTES_IN_MEMORY:
            raise InputError("the forecast is over 4 GB, too large to hold in memory; give it an output file")
        path = Path(output or Path(scratch, "forecast.nc"))
        valid_times = (starts[:, None] + leads * np.array(HOUR)).ravel()
        climatology = climatology_for(valid_times, network.climatology.cpu().numpy(), domain.hours, layout)
        origin = f"GeoFormer, model {folder.path.resolve().name}"
        with forecast_file(path, layout, starts, leads, count, climatology, origin, overwrite) as file:
            runs, noise = list(product(starts, range(count))), Perturbation(perturbation, seed) if members else None
            made = source.forecasts(runs, leads, noise, workers, partial(load_model, folder, device, precision))
            _fill(file, source, starts, leads, made, progress)
        opened = partial(xr.open_dataset if output else xr.load_dataset, path)
        result = opened()
        result.encoding |= {name: opened(group=name) for name in REFERENCES} | {"source": output and str(output)}
    if plot:
        plotting.plot_forecast(result, *shown, plot, overwrite)
    if animation:
        plotting.animate(result, *shown, animation, overwrite)
    return result


def _fill(
    file: ForecastFile,
    source: Starts,
    starts: Times,
    leads: list[int],
    made: Iterable[tuple[range, int, Values]],
    progress: bool,
) -> None:
    for number, start in enumerate(starts):  # a bad state shows here, before any step is made
        file.write_start(number, source.history(start)[-1])
    source.note_lone(starts)
    numbers = {hours: number for number, hours in enumerate(leads)}
    with progress_bar("Forecasting", len(starts) * file.members * len(leads), progress) as advance:
        for batch, hours, values in made:
            for run, fields in zip(batch, values, strict=True):
                file.write(run // file.members, numbers[hours], run % file.members, fields)
            advance(len(batch))


def _leads(shortest: int, lead: Duration, every: Duration | None) -> list[int]:
    last, interval = parse_hours(lead), parse_hours(every) if every else shortest
    for hours in (last, interval):
        if hours % shortest:
            raise InputError(f"the model cannot reach {hours} h: its steps add up to multiples of {shortest} h only")
    if last > _LONGEST_LEAD:
        raise InputError(f"a lead of {last:,} h is past the limit of ten years")
    return [*range(interval, last, interval), last]
