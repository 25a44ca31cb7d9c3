"""The `index` verb."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from data_pipelines import figures
from data_pipelines.area import Area, AreaLike
from data_pipelines.atomic import StrPath, check_output, locked, remove_folder, replace_folder
from data_pipelines.display import Shown, counted
from data_pipelines.errors import InputError, attempt
from data_pipelines.imagery import preview
from data_pipelines.imagery.mosaic import Mosaic, group_mosaics
from data_pipelines.imagery.opening import Sources, open_scenes
from data_pipelines.imagery.reader import colour_of
from data_pipelines.imagery.scene import ReadOptions
from data_pipelines.index_layers import read_layers
from data_pipelines.index_store import LOCK, Header, IndexStore, SceneRecord, digest, is_index
from data_pipelines.places.options import TableOptions, unshifted_crs
from data_pipelines.places.records import Sources as TableSources
from data_pipelines.workspace import workspace
from geoformer.jobs.search import layers
from geoformer.jobs.search.plan import MosaicPlan
from geoformer.jobs.search.tile_sizes import Tiling
from geoformer.jobs.search.writer import IndexWriter
from geoformer.runtime.clip_files import TEMPLATES, ClipFiles, find_clip
from geoformer.runtime.progress import progress_bar
from geoformer.tokenizers.defaults import DEFAULT_MODEL


@dataclass(frozen=True)
class IndexReport(Shown):
    """What a run did. It can be passed wherever the index's path can.

    Attributes:
        tiles: in the whole index.
        embedded: tiles that this run put through the model.
        scenes: indexed by this run.
        unchanged: scenes that were up to date.
        failures: one line for each input that could not be indexed.
        pois, photos: in the whole index.
    """

    path: Path
    tiles: int
    embedded: int
    scenes: int
    unchanged: int
    failures: tuple[str, ...]
    seconds: float
    pois: int = 0
    photos: int = 0

    def __fspath__(self) -> str:
        return str(self.path)

    def __str__(self) -> str:
        counts = [counted(self.scenes, "scene") + " indexed"]
        counts += [f"{self.unchanged:,} unchanged"] if self.unchanged else []
        counts += [f"{len(self.failures):,} failed"] if self.failures else []
        work = f"{counted(self.embedded, 'tile')} embedded in {self.seconds:.1f} s, {self.tiles:,} in all"
        points = [counted(count, noun) for count, noun in ((self.pois, "POI"), (self.photos, "photo")) if count]
        imagery = [f"{', '.join(counts)}; {work}"] if self.tiles or self.failures else []
        return f"{self.path}: {'; '.join(imagery + points)}"


def index(
    scenes: Sources | None,
    output: StrPath,
    *,
    pois: TableSources | None = None,
    photos: StrPath | Sequence[StrPath] | None = None,
    tile: float | Sequence[float] | None = None,
    overlap: float = 0.5,
    model: StrPath | None = None,
    bands: str | Sequence[int | str] | None = None,
    sensor: str | None = None,
    crs: str | None = None,
    date: str | None = None,
    columns: Mapping[str, str] | Sequence[str] | None = None,
    encoding: str | None = None,
    text_model: StrPath | None = None,
    area: AreaLike | None = None,
    device: str | None = None,
    precision: str | None = None,
    scheduler: str | None = None,
    plot: StrPath | None = None,
    overwrite: bool = False,
    progress: bool = True,
) -> IndexReport:
    """Make the index `output`, or add to it what is new or changed in `scenes`.

    Args:
        scenes: files, folders, globs, archives, URLs or open rasterio datasets.
        pois, photos: files of POIs, and geotagged photos, to search with or without scenes; see docs/places.md.
        columns, encoding, text_model: how to read and to embed the POIs.
        tile: tile sides in ground metres; by default chosen from each scene's resolution.
        overlap: the share of a tile that the next one repeats.
        model: an OpenCLIP name, hub id, checkpoint or folder; by default the index's own, or OpenAI's ViT-B/32.
        bands, sensor, crs, date: what the files do not say themselves; see docs/imagery.md.
        area: embed only tiles that touch it, and POIs and photos in it.
        device, precision: by default the fastest here.
        scheduler: the address of a Dask scheduler, whose workers then read and embed; see docs/scale.md.
        plot: a picture of the scenes as the model sees them.
        overwrite: start afresh. The old index stays until the new one is whole.

    Raises:
        InputError: if no scene can be indexed. If only some cannot, they are logged and listed in the report.
    """
    started, output = time.perf_counter(), Path(output)
    tiling = Tiling([] if tile is None else np.ravel(tile).astype(float).tolist(), float(overlap))
    options = ReadOptions.of(bands, sensor, crs if pois is None else unshifted_crs(crs), date)
    region = None if area is None else Area.parse(area)
    if plot:
        check_output(plot, overwrite, figures.SUFFIXES)
    if output.exists() and not is_index(output) and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output}: exists and is not an index; choose another name")

    points = layers.read_points(pois, photos, region, TableOptions.of(columns, crs=crs, encoding=encoding))
    has_scenes = scenes is not None and not (isinstance(scenes, list | tuple) and not scenes)
    if not (has_scenes or points):
        raise InputError("there is nothing to index; give scenes, --pois or --photos")
    if plot and not has_scenes:
        raise InputError("--plot draws the scenes, and none is given")
    mosaics, failures = _open_mosaics(scenes, options) if scenes is not None and has_scenes else ([], [])
    layers.check_not_swapped(points, mosaics)

    # Only now, so that bad input is refused without waiting for torch.
    from geoformer.jobs.search import encoder
    from geoformer.runtime.workers import open_workers

    def plan(mosaic: Mosaic, known: dict[str, SceneRecord]) -> Iterator[MosaicPlan]:
        try:
            yield MosaicPlan(mosaic, tiling, options, region, [known[s.name] for s in mosaic.scenes if s.name in known])
        except InputError as error:
            failures.append(error)

    job = repr(
        ([each.name for mosaic in mosaics for each in mosaic.scenes], pois, photos, model, region and region.shape.wkb)
    )
    with (
        open_workers(scheduler, device, precision, at_once=2) as workers,  # one reads while the other embeds
        _target(output, overwrite, job) as target,
        _writing(target, str(model) if model else None) as (store, files),
    ):
        known = store.scenes()
        plans = [each for mosaic in mosaics for each in plan(mosaic, known)]
        pending = [each for each in plans if not each.is_up_to_date]
        size = min(tiling.sizes, default=layers.PLACE_METRES)
        for each in points:
            if each.kind == "pois":
                layers.add_pois(store, each, size, region, text_model)
            else:
                embed = partial(encoder.embed_pictures, files, *workers.hardware_here)
                failures += layers.add_photos(store, each, size, embed, progress)
        writer = IndexWriter(
            store,
            workers,
            embed=partial(encoder.embed_pictures, files, device, precision),
            situate=partial(encoder.situate, files),
            replan=lambda mosaic: plan(mosaic, store.scenes([digest(scene.name) for scene in mosaic.scenes])),
        )
        with progress_bar("Indexing", sum(each.count_tiles() for each in pending), progress) as advance:
            writer.run(pending, advance)
        if store.needs_training:
            encoder.unload()  # training takes about as much memory as the model does
        store.tidy()
        failures += writer.failures
        tiles, stored = len(store), read_layers(store.path)
        unchanged = sum(len(each.names) for each in plans if each.is_up_to_date)
        if not (writer.indexed or unchanged or (points and stored)):
            raise InputError.last_of(failures or [InputError("no scene lies in the area")])

    InputError.log(failures)
    if plot:
        preview.plot_mosaics([each.source for each in plans if each.has_data or each.is_up_to_date], plot, overwrite)
    seconds = time.perf_counter() - started
    counts = (sum(len(layer.rows) for layer in stored if layer.kind == kind) for kind in ("pois", "photos"))
    return IndexReport(
        output, tiles, writer.embedded, len(writer.indexed), unchanged, tuple(map(str, failures)), seconds, *counts
    )


def _open_mosaics(scenes: Sources, options: ReadOptions) -> tuple[list[Mosaic], list[InputError]]:
    """Of the scenes that can be seen in colour, and why each of the others cannot."""
    opened, failures = open_scenes(scenes, options)
    if not (coloured := [scene for scene in opened if attempt(failures, colour_of, scene)]):
        raise InputError.last_of(failures)
    return group_mosaics(coloured), failures


@contextmanager
def _target(output: Path, overwrite: bool, job: str) -> Iterator[Path]:
    """Where to write: `output`, or a workspace that takes the place of the index there once it is whole."""
    if not (overwrite and is_index(output)):
        yield output
        return
    with workspace(output, job) as folder, locked(output / LOCK, output):
        yield folder / "index"
        replace_folder(folder / "index", output)


@contextmanager
def _writing(path: Path, model: str | None) -> Iterator[tuple[IndexStore, ClipFiles]]:
    """The locked index and its model. One that this run made is removed if the run fails with nothing in it."""
    from geoformer.jobs.search import encoder

    if is_new := not is_index(path):
        files = find_clip(model or DEFAULT_MODEL)
        backdrop = encoder.embed_backdrop(files)
        store = IndexStore.create(path, Header(files.name, files.fingerprint, backdrop.shape[1], TEMPLATES), backdrop)
    else:
        store = IndexStore.open(path)
        files = encoder.model_of(store.path, store.header, model)
    try:
        with store.writing():
            yield store, files
    except Exception:  # not after Ctrl-C, when a write that LanceDB has begun would make the folder again
        if is_new:
            with locked(path / LOCK, path):
                if not (len(store) or read_layers(store.path)):
                    remove_folder(path)
        raise
