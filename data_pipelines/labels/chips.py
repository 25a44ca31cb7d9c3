"""Small images of one size in one array: from a listing, or cut from scenes."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from data_pipelines.errors import InputError, attempt
from data_pipelines.geodesy import Floats
from data_pipelines.grid import Grid
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.opening import Sources, open_file, open_scenes
from data_pipelines.imagery.scene import ReadOptions, Scene
from data_pipelines.imagery.series import Series
from data_pipelines.imagery.stacks import Stack, level_of
from data_pipelines.labels.listing import Listing
from data_pipelines.labels.splits import SPLITS, check_split, on_a_plane, split_by_blocks, splits_to_make

_LEAST_VALID = 0.9


@dataclass(frozen=True)
class ChipReading:
    """How chips are read.

    Attributes:
        folder: where their pixels are kept.
        most_side: larger chips are scaled down to it.
        as_colour: only the colour picture is wanted.
        block: the side in metres of the blocks that are held out, if not the usual.
        stack, level: those of a trained model, which the chips must match.
    """

    options: ReadOptions
    folder: Path = Path()
    most_side: int = 0
    as_colour: bool = False
    block: float | None = None
    stack: Stack | None = None
    level: float = 0.0


@dataclass(frozen=True)
class Chips:
    """N square chips.

    Attributes:
        pixels: [N, bands, side, side] in a file.
        rows: each one's position in the listing.
        places: [N, 4]: longitude, latitude, side in metres and day of the era, each NaN if unknown.
        side: how many pixels wide they usually are in their files.
    """

    pixels: NDArray
    rows: NDArray[np.intp]
    splits: NDArray[np.str_]
    places: Floats
    stack: Stack
    side: int

    def of(self, split: str) -> NDArray[np.intp]:
        """The positions of a split's chips."""
        if not len(found := np.flatnonzero(self.splits == split)):
            raise InputError(f"no image is in the split {split}; give more images, or a split for each")
        return found


@dataclass(frozen=True)
class Opened:
    """The usable images of a listing, with `rows`, `splits` and `places` as in `Chips`."""

    series: list[Series]
    rows: NDArray[np.intp]
    splits: NDArray[np.str_]
    places: Floats
    stack: Stack


def open_chips(listing: Listing, reading: ChipReading, amounts: NDArray | None, wanted: Collection[str]) -> Opened:
    """Those of the `wanted` splits. What is wrong with others is added to the listing's problems.

    Splits that the listing lacks are made from its training chips, evenly in each class's `amounts` [files, classes].
    """
    for name in wanted:
        check_split(name)
    splits, problems = listing.splits.copy(), listing.problems
    made = splits_to_make(splits)
    rows = np.flatnonzero(np.isin(splits, [*wanted, *(made if {*made} & {*wanted} else ())]))
    scenes = {row: scene for row in rows if (scene := attempt(problems, _open, listing.files[row], reading.options))}
    stack, series = _selected(list(scenes.values()), reading, problems)
    rows = np.compress(list(map(bool, series)), list(scenes))
    usable = list(filter(None, series))
    places = np.array([_place(each, reading.options) for each in usable]).reshape(-1, 4)
    if len(made) > 1 and (pool := splits[rows] == "train").any():
        weights = np.ones((len(rows), 1)) if amounts is None else amounts[rows]
        splits[rows[pool]] = _divided(places[pool], weights[pool], made, reading.block)
    kept = np.flatnonzero(np.isin(splits[rows], list(wanted)))
    return Opened([usable[at] for at in kept], rows[kept], splits[rows[kept]], places[kept], stack)


def read_chips(
    listing: Listing, reading: ChipReading, amounts: NDArray | None = None, wanted: Collection[str] = SPLITS
) -> Chips:
    """The pixels of `open_chips`, or one error for all that is wrong with them and the listing."""
    opened, problems = open_chips(listing, reading, amounts, wanted), listing.problems
    side = round(np.median([max(each.grid.width, each.grid.height) for each in opened.series] or [1]))
    stored = min(side, reading.most_side)

    def read(chip: Series) -> NDArray:
        return chip.on(chip.grid.resized(stored, stored)).read((0, 0, stored, stored), with_margins=True)[0][0]

    pixels = _stored((attempt(problems, read, each) for each in opened.series), len(opened.rows), opened.stack, reading)
    InputError.raise_all(problems)
    return Chips(pixels, opened.rows, opened.splits, opened.places, opened.stack, side)


def cut_chips(images: Sources, reading: ChipReading, side: int, most: int, splits: tuple[str, ...]) -> Chips:
    """At most `most` tiles of `side` pixels, drawn evenly from scenes, in blocks that are shared among `splits`."""
    scenes, failures = open_scenes(images, reading.options.anywhere)
    problems: list[object] = [*failures]
    stack, selected = _selected(scenes, reading, problems)
    InputError.raise_all(problems)
    whole = list(filter(None, selected))
    columns, rows = (np.array([getattr(each.grid, name) // side for each in whole]) for name in ("width", "height"))
    ends, stored = np.cumsum(columns * rows), min(side, reading.most_side)
    places, owners, offsets = [], [], []

    def read(number: int) -> NDArray | None:
        at = np.searchsorted(ends, number, "right")
        top, left = np.multiply(divmod(ends[at] - 1 - number, columns[at]), side).tolist()
        tile = whole[at].on(whole[at].grid.cropped((left, top, left + side, top + side)).resized(stored, stored))
        values, valid = tile.read(tile.grid.box)
        if valid.mean() < _LEAST_VALID:
            return None
        places.append(_place(tile, reading.options))
        owners.append(at)
        offsets.append((left, top))
        return values[0]

    drawn = np.random.default_rng(0).choice(ends[-1], min(ends[-1], 10 * most), replace=False)
    tiles = islice((tile for tile in map(read, drawn) if tile is not None), most)
    pixels = _stored(tiles, min(most, len(drawn)), stack, reading)[: len(places)]
    if not places:
        raise InputError(f"{whole[0].name}: holds no tile of {side} pixels that is filled with data")
    found = np.array(places)
    points = on_a_plane(found[:, 0], found[:, 1], np.array(owners), np.array(offsets) * whole[0].grid.pixel_size)
    chosen = split_by_blocks(points, np.ones((len(found), 1)), splits, side * whole[0].grid.pixel_size, reading.block)
    return Chips(pixels, np.arange(len(found)), chosen, found, stack, side)


def _open(file: str, options: ReadOptions) -> Scene:
    """The scene in a file that need have no CRS."""
    if "://" not in file and not file.startswith("/vsi") and not Path(file).is_file():
        raise InputError(f"{file}: no such file")
    return open_file(file, options.anywhere)


def _place(series: Series, options: ReadOptions) -> tuple[float, ...]:
    """A row of `Chips.places`."""
    grid, date = series.grid, series.mosaics[0].scenes[0].date
    lon, lat = grid.lonlat(grid.width / 2, grid.height / 2) if grid.crs else (np.nan, np.nan)
    return float(lon), float(lat), _metres_across(grid, options), date.toordinal() if date else np.nan


def _metres_across(grid: Grid, options: ReadOptions) -> float:
    return grid.pixel_size * (grid.width * grid.height) ** 0.5 if grid.crs or options.resolution else np.nan


def _selected(scenes: list[Scene], reading: ChipReading, problems: list[object]) -> tuple[Stack, list[Series | None]]:
    if not scenes:
        InputError.raise_all(problems or ["no image is in that split"])
    stack = reading.stack or Stack.commonest(scenes, reading.as_colour, problems)
    selected = (attempt(problems, stack.select, scene) for scene in scenes)
    return stack, [Series((Mosaic.of([scene]),)) if scene else None for scene in selected]


def _divided(places: Floats, amounts: NDArray, splits: tuple[str, ...], block: float | None) -> NDArray[np.str_]:
    """Training chips that overlap held-out ones are left in no split."""
    points = on_a_plane(places[:, 0], places[:, 1], np.arange(len(places)))
    side = np.nan_to_num(places[:, 2]).max()
    chosen = split_by_blocks(points, amounts, splits, max(side, 1), block)
    nearest = KDTree(points[chosen != "train"]).query(points, p=np.inf)[0]
    return np.where((chosen == "train") & (nearest < 0.9 * side), "", chosen)


def _stored(chips: Iterable[NDArray | None], count: int, stack: Stack, reading: ChipReading) -> NDArray:
    """In a file, all on one scale of reflectance."""
    pixels: NDArray = np.zeros((0, 0, 0, 0))
    levels = np.zeros(count)
    for at, chip in enumerate(chips):
        if chip is not None:
            if not pixels.size:
                pixels = np.lib.format.open_memmap(reading.folder / "chips.npy", "w+", chip.dtype, (count, *chip.shape))
            pixels[at], levels[at] = chip, 0 if stack.is_picture else level_of(chip)
    if levels.any():
        usual = reading.level or np.quantile(levels[levels > 0], 0.5, method="lower")
        for at in np.flatnonzero(levels).tolist():
            pixels[at] *= stack.gain(levels[at], usual)
    return pixels
