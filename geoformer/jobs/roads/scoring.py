"""The `score roads` verb."""

from dataclasses import dataclass
from os import PathLike
from statistics import harmonic_mean

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from data_pipelines import figures
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.display import Shown
from data_pipelines.errors import InputError
from data_pipelines.geodesy import WGS84, local_crs
from data_pipelines.imagery.files import is_image
from data_pipelines.imagery.probability import open_masks
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks.given import Lines
from data_pipelines.networks.graph import Network
from data_pipelines.networks.layers import RoadLayer
from data_pipelines.networks.lines import check_length, network_of, only_lines, read_lines
from data_pipelines.networks.tables import RoadNetwork
from geoformer.jobs.roads.apls import path_similarity
from geoformer.jobs.roads.plot import plot_comparison
from geoformer.jobs.roads.topo import topo


@dataclass(frozen=True)
class RoadScores(Shown):
    """Scores from 0 to 1, and each network's length. docs/roads.md defines them."""

    apls: float
    apls_truth_onto_candidate: float
    apls_candidate_onto_truth: float
    topo_precision: float
    topo_recall: float
    topo_f1: float
    truth_km: float
    candidate_km: float

    def __str__(self) -> str:
        return "\n".join(f"{name:<27}{value:.3f}" for name, value in vars(self).items())


def score_roads(
    truth: Lines,
    candidate: Lines,
    *,
    planar: bool = False,
    resolution: float | None = None,
    radius: float = 300.0,
    plot: StrPath | None = None,
    overwrite: bool = False,
) -> RoadScores:
    """APLS and TOPO of two line layers or masks, in ground metres.

    Args:
        planar: coordinates are metres in one frame, whatever CRS the files claim.
        resolution: metres a pixel for masks with no CRS; with `planar`, 1 unless given.
        radius: how far TOPO follows the roads from each seed.
        plot: a picture of missed and invented roads.
    """
    if not 0 < radius < np.inf:
        raise InputError(f"--radius is in metres, above 0, not {radius:g}")
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    options = ReadOptions.of(None, None, None, None, 1 if planar and resolution is None else resolution)
    sources = {"the truth": truth, "the candidate": candidate}
    names = [source if isinstance(source, str | PathLike) else role for role, source in sources.items()]
    layers = [_lines(source, name, options) for source, name in zip(sources.values(), names, strict=True)]
    if not planar and any(layer.crs or len(layer) == 0 for layer in layers):
        layers = _in_metres([_in_lonlat(layer, name) for layer, name in zip(layers, names, strict=True)])
    elif not planar and resolution is None:
        raise InputError(f"{names[0]}: has no CRS; pass --planar if the coordinates of both inputs are metres")
    first, second = (
        network_of(check_length(layer.to_numpy(), name)) for layer, name in zip(layers, names, strict=True)
    )
    scores = compare(first, second, radius)
    if plot:
        plot_comparison(first, second, f"APLS {scores.apls:.3f}, TOPO F1 {scores.topo_f1:.3f}", plot, overwrite)
    return scores


def compare(first: Network, second: Network, radius: float = 300.0) -> RoadScores:
    """The truth and a candidate, in one frame of metres."""
    there, back = path_similarity(first, second), path_similarity(second, first)
    precision, recall = topo(first, second, radius)
    apls, f1 = float(harmonic_mean([there, back])), float(harmonic_mean([precision, recall]))
    truth_km, candidate_km = (float(network.lengths.sum() / 1000) for network in (first, second))
    return RoadScores(apls, there, back, precision, recall, f1, truth_km, candidate_km)


def _lines(source: Lines, name: object, options: ReadOptions) -> gpd.GeoSeries:
    if isinstance(source, RoadNetwork):
        layer = source.roads.geometry
    elif not isinstance(source, str | PathLike):
        layer = source.geometry
    else:
        layer = _centre_lines(source, options) if is_image(source) else read_lines(source)
    return gpd.GeoSeries(only_lines(layer.to_numpy(), name), crs=layer.crs)


def _centre_lines(path: StrPath, options: ReadOptions) -> gpd.GeoSeries:
    """A mask is scored as it is, with no gap closed."""
    mosaics, failures = open_masks(path, options)
    if failures:
        raise failures[0]
    parts = [RoadLayer.of_mask(mosaic).lines for mosaic in mosaics]
    return pd.concat([part.to_crs(parts[0].crs) if part.crs else part for part in parts])


def _in_lonlat(layer: gpd.GeoSeries, name: object) -> gpd.GeoSeries:
    if layer.empty:
        return layer.set_crs(WGS84, allow_override=True)
    if layer.crs and (layer.crs.is_projected or layer.crs.is_geographic):
        layer = layer.to_crs(WGS84)
        if (np.abs(layer.total_bounds) <= [360, 90, 360, 90]).all():
            return layer
    raise InputError(f"{name}: has no CRS, or lies off the Earth in it; pass --planar if both inputs are in metres")


def _in_metres(layers: list[gpd.GeoSeries]) -> list[gpd.GeoSeries]:
    """In one frame about the truth, whatever CRSs the layers came in."""
    shown = next((layer for layer in layers if len(layer)), None)
    if shown is None:
        return layers
    frame = local_crs(*shapely.get_coordinates(shown.to_numpy()).T)
    return [layer.to_crs(frame) for layer in layers]
