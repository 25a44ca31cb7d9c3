"""The `roads` verb."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.imagery import preview
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.probability import ProbabilityReader, open_masks
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks import writing
from data_pipelines.networks.tables import RoadNetwork
from geoformer.jobs.roads.plot import plot_network
from geoformer.jobs.roads.tracing import Traced, trace_roads
from geoformer.runtime.progress import progress_bar

_MOST_GAP_PIXELS = 1000


def roads(
    *,
    mask: Sources,
    output: StrPath | None = None,
    threshold: float = 0.5,
    gap: float = 60.0,
    resolution: float | None = None,
    crs: str | None = None,
    bands: str | int | None = None,
    area: AreaLike | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> RoadNetwork:
    """The routable network in masks or probability rasters of roads or rivers.

    Args:
        mask: files, folders, globs, archives or URLs. Adjacent ones give one network.
        output: a .gpkg, .parquet, .geojson, .graphml or .osm file.
        threshold: the probability above which a pixel is road.
        gap: the longest gap to close, in metres.
        resolution: metres a pixel, for masks with no CRS. Their origin is their lower left corner.
        crs, bands: what the files do not say themselves; see docs/imagery.md.
        area: keep only roads in it.

    Raises:
        InputError: if no mask can be read. If only some cannot, they are logged and listed in the result.
    """
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a probability between 0 and 1, not {threshold:g}")
    for path, suffixes in ((output, writing.SUFFIXES), (plot, preview.SUFFIXES)):
        if path:
            check_output(path, overwrite, suffixes)
    region = None if area is None else Area.parse(area)
    options = ReadOptions.of(None if bands is None else str(bands), None, crs, None, resolution)
    mosaics, failures = open_masks(mask, options)
    for mosaic in mosaics:
        _check(mosaic, len(mosaics), gap, output, region)

    traced = {}
    for mosaic in mosaics:
        try:
            with (
                ProbabilityReader(mosaic) as reader,
                progress_bar("Tracing", len(reader.windows()), progress) as advance,
            ):
                traced[mosaic] = trace_roads(reader, threshold, gap, region, advance)
        except InputError as error:
            failures.append(error)
    if not traced:
        raise InputError.last_of(failures)
    InputError.log(failures)
    network = replace(_joined(list(traced.values())), failures=tuple(map(str, failures)))
    if plot:
        plot_network(network, list(traced), plot, overwrite)
    if output:
        writing.write_network(network, output, overwrite)
    return network


def _check(mosaic: Mosaic, mosaics: int, gap: float, output: StrPath | None, area: Area | None) -> None:
    name = mosaic.scenes[0].name
    if not 0 <= gap <= _MOST_GAP_PIXELS * max(1, mosaic.grid.pixel_size):
        raise InputError(f"--gap is from 0 to {_MOST_GAP_PIXELS:,} metres or pixels, not {gap:g}")
    if mosaic.grid.crs:
        return
    if mosaics > 1 or len(mosaic.scenes) > 1:
        raise InputError(f"{name}: has no CRS, so it cannot be placed beside other masks; give it alone")
    if area or (output and Path(output).suffix.lower() in writing.LONLAT_SUFFIXES):
        raise InputError(f"{name}: has no CRS and so no longitudes; leave out --area, and write .gpkg or .parquet")


def _joined(parts: list[Traced]) -> RoadNetwork:
    """In the first part's CRS."""
    crs = parts[0].roads.crs
    lines = pd.concat([part.roads.to_crs(crs) if crs else part.roads for part in parts], ignore_index=True)
    firsts = np.cumsum([0, *(len(part.is_crossing) for part in parts[:-1])])
    ends = np.concatenate([part.ends + first for part, first in zip(parts, firsts, strict=True)])
    # Pixels do not tell a road's class, and this is the class that every router takes for a minor road.
    return RoadNetwork.of(lines.assign(highway="unclassified"), ends, np.concatenate([p.is_crossing for p in parts]))
