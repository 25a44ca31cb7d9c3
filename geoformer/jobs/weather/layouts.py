"""How a model's maps are named and ordered in its forecast's file."""

from data_pipelines.weather.fields import Weather
from data_pipelines.weather.quantities import quantity_named
from data_pipelines.weather.writing import Layout, Output
from geoformer.jobs.weather.domain import Domain
from geoformer.jobs.weather.series import grid_of
from geoformer.jobs.weather.settings import channels_of


def layout_of(weather: Weather, domain: Domain) -> Layout:
    """The names, units, levels and grid of the input. What it lacks is as in the training files."""
    outputs: dict[str, Output] = {}
    grid, pieces = grid_of(domain.lattice), []
    for number, (each, channel) in enumerate(zip(domain.maps, channels_of(domain.maps), strict=True)):
        if each.role == "input":
            continue
        piece = weather.holders(channel)[0] if each.role == "state" else None
        name, attrs = (piece.name, dict(piece.attrs)) if piece else (each.label, {"units": each.label_units})
        attrs |= {"accumulation_period": f"{each.hours}h"} if each.hours else {}
        unit = quantity_named(each.name).unit_of(name, attrs.get("units", ""))
        level = None if piece and not piece.level_units else each.level
        outputs.setdefault(name, Output(name, {}, unit, attrs)).channels[level] = number
        pieces += [piece] if piece else []
    wanted = {level for each in outputs.values() for level in each.channels if level}
    ordered = [level for piece in weather.pieces if piece in pieces for level in piece.levels] + sorted(wanted)
    levels = [level for level in dict.fromkeys(ordered) if level in wanted]
    units = next((piece.level_units for piece in pieces if piece.level_units), "hPa")
    return Layout(list(outputs.values()), grid, pieces[0].grid if pieces[0].grid.matches(grid) else grid, levels, units)
