"""The `roads` verb."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from data_pipelines import figures
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output
from data_pipelines.errors import InputError
from data_pipelines.imagery.maps import Maps
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import Sources
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.networks import writing
from data_pipelines.networks.draft import Draft
from data_pipelines.networks.given import GivenNetwork, Lines, read_network
from data_pipelines.networks.tables import RoadNetwork
from data_pipelines.workspace import workspace
from geoformer.jobs.roads.completing import DEFAULT_GAP, Roads, Topology, complete
from geoformer.jobs.roads.cone import ConeRule
from geoformer.jobs.roads.conflating import statuses, with_new_roads
from geoformer.jobs.roads.evidence import Evidence, mask_maps
from geoformer.jobs.roads.inputs import Rasters, check_unplaced
from geoformer.jobs.roads.models import Models
from geoformer.jobs.roads.plot import plot_network
from geoformer.jobs.roads.results import as_tables
from geoformer.jobs.roads.tracing import THRESHOLD
from geoformer.runtime.workers import open_workers

_MOST_GAP = 20_000


def roads(
    scenes: Sources | None = None,
    output: StrPath | None = None,
    *,
    mask: Sources | None = None,
    network: Lines | None = None,
    threshold: float = THRESHOLD,
    gap: float | None = None,
    topology: str = "model",
    model: StrPath | Sequence[StrPath] = (),
    resolution: float | None = None,
    crs: str | None = None,
    bands: str | int | Sequence[int | str] | None = None,
    sensor: str | None = None,
    area: AreaLike | None = None,
    device: str | None = None,
    precision: str | None = None,
    scheduler: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> RoadNetwork:
    """A routable network from imagery, from masks, from lines with gaps, or from any of these together.

    Args:
        scenes: imagery of 2 m or finer, as files, folders, globs, archives or URLs. Adjacent ones give one network.
        output: a .gpkg, .parquet, .geojson, .graphml or .osm file. After a kill, the same call goes on.
        mask: masks or probabilities of roads or water. Imagery then only helps to judge their gaps.
        network: lines to keep and complete. With rasters, each edge gets a `status`.
        threshold: the probability above which a pixel is road.
        gap: the longest gap to close, in metres: 100, or 20 pixels of a coarse mask. 0 only thins the mask.
        topology: "model", or "cone" for a plain rule of geometry.
        model: folders from `train` that take the place of the bundled finder or topology model.
        resolution: metres a pixel, for a raster with no CRS. Its origin is its lower left corner.
        crs, bands, sensor: what the files do not say themselves; see docs/imagery.md.
        area: keep only roads in it.
        device, precision: where and how to run the finder; the fastest unless given.
        scheduler: the address of a Dask scheduler, whose workers then run the finder; see docs/scale.md.

    Raises:
        InputError: if nothing of one kind of input can be used. Files that fail among others are logged, and listed
            in the result.
    """
    if not scenes and not mask and network is None:
        raise InputError("give imagery, --mask or --network")
    _check_settings(threshold, gap, topology)
    for path, suffixes in ((output, writing.SUFFIXES), (plot, figures.SUFFIXES)):
        if path:
            check_output(path, overwrite, suffixes)
    region = None if area is None else Area.parse(area)
    options = ReadOptions.of(str(bands) if isinstance(bands, int) else bands, sensor, crs, None, resolution)
    models = Models.open([model] if isinstance(model, str | PathLike) else model, device, precision)
    rasters = Rasters.open(scenes, mask, options, models.resolution)
    rasters.check(models.resolution)
    given = None if network is None else read_network(network, options, rasters.crs, region)
    mosaics = rasters.images or rasters.masks
    if not (given.frame.crs if given else rasters.crs):
        check_unplaced(mosaics[0].scenes[0].name if mosaics else "the network", output, region)

    job = rasters.images, models.finder_folder.version, region and (region.shape.wkb, region.crs)
    with (
        open_workers(scheduler, device, precision) as workers,
        workspace(output, repr((job, workers.arithmetic))) as folder,
    ):

        def find(mosaic: Mosaic, path: Path) -> Maps:
            return models.finder.map(mosaic, path, region, progress, workers=workers)

        here, failures = replace(models, device=workers.hardware_here[0]), list(rasters.failures)
        decider = None if gap == 0 else ConeRule() if topology == "cone" else here.topology
        imagery = _each(rasters.images, find, folder / "found", failures)
        masks = _each(rasters.masks, mask_maps, folder / "mask", failures)
        InputError.log(failures)
        parts = [
            complete(
                Evidence(maps.grid, [maps], imagery if masks else [maps]), decider, threshold, gap, region, progress
            )
            for maps in masks or imagery
        ]
        if given:
            result = _completed(given, parts, Evidence(given.frame, masks, imagery), decider, gap or DEFAULT_GAP)
        else:
            result = as_tables(parts, rasters.crs or "")
        result = replace(result, failures=tuple(map(str, failures)))
        if plot:
            plot_network(result, [given.frame] if given and not mosaics else mosaics, plot, overwrite)
        if output:
            writing.write_network(result, output, overwrite)
    return result


def _check_settings(threshold: float, gap: float | None, topology: str) -> None:
    if not 0 < threshold < 1:
        raise InputError(f"--threshold is a probability between 0 and 1, not {threshold:g}")
    if gap is not None and not 0 <= gap <= _MOST_GAP:
        raise InputError(f"--gap is from 0 to {_MOST_GAP:,} metres, not {gap:g}")
    if topology not in ("model", "cone"):
        raise InputError(f"--topology is model or cone, not {topology!r}")


def _each(
    mosaics: Sequence[Mosaic], work: Callable[[Mosaic, Path], Maps], stem: Path, failures: list[InputError]
) -> list[Maps]:
    """The maps of the mosaics that can be read. The others add to `failures`, unless none is left."""
    found = []
    for number, mosaic in enumerate(mosaics):
        try:
            found.append(work(mosaic, Path(f"{stem}{number}.maps")))
        except InputError as error:
            failures.append(error)
    if mosaics and not found:
        raise InputError.last_of(failures)
    return found


def _completed(
    given: GivenNetwork, parts: Sequence[Roads], evidence: Evidence, topology: Topology | None, gap: float
) -> RoadNetwork:
    draft, found = given.draft, None
    if parts:
        found = Draft.concat([part.draft.moved(part.frame, given.frame) for part in parts])
        draft = with_new_roads(draft, given.levels, found)
    if topology:
        draft = topology.bridge(draft, evidence, gap, given.levels)
    whole = Roads(draft, given.frame, parts[0].width if parts else 0)
    return as_tables([whole], given.frame.crs, given.table, statuses(draft, found, evidence) if found else None)
