"""Windows of a mosaic, as physical values or as a colour picture."""

import os
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Resampling
from rasterio.windows import Window

from data_pipelines.errors import InputError
from data_pipelines.grid import Box, overlap, slices
from data_pipelines.imagery.colour import AS_THEY_ARE
from data_pipelines.imagery.margins import find_margins
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.scene import Band, Colour, Scene
from data_pipelines.imagery.stretch import Stretch
from data_pipelines.imagery.strips import dataset_at, keeping_strips

Mask = NDArray[np.bool_]

_SAMPLE_SIDE, _SAMPLE_WINDOWS, _MOST_THREADS = 384, 64, 4


def colour_of(scene: Scene) -> Colour:
    """The scene's colour bands, or a message that asks for them."""
    if scene.colour is None:
        raise InputError(
            f"{scene.name}: cannot tell which of its {len(scene.bands)} bands are red, green and blue; "
            "pass their numbers (as in --bands 3,2,1), a name for every band, or --sensor"
        )
    return scene.colour


@dataclass(frozen=True)
class MosaicReader:
    """Reads one mosaic, from any thread. Read many windows within `keeping_strips`."""

    mosaic: Mosaic

    def picture(self, box: Box, stretch: Stretch | None) -> tuple[NDArray[np.uint8], Mask]:
        """Red, green and blue [3, H, W] in `box`, and which pixels [H, W] show the ground."""
        values, valid = self.values(box)
        return (stretch.apply(values) if stretch else values.astype(np.uint8, copy=False)), valid

    def values(self, box: Box, with_margins: bool = False) -> tuple[NDArray, Mask]:
        """As `picture`, before any stretch: uint8 for pictures, else float32 physical values.

        `box` may reach past the mosaic. `with_margins` takes undeclared black and white for data, as it is in a mask.
        """
        shape = box[3] - box[1], box[2] - box[0]
        is_picture = self.mosaic.scenes[0].is_picture
        colour = colour_of(self.mosaic.scenes[0])
        layers = len(colour.mix or colour.bands)
        values, valid = np.zeros((layers, *shape), np.uint8 if is_picture else np.float32), np.zeros(shape, bool)
        parts = []
        for position in self.mosaic.scenes_under([box])[0]:
            scene = self.mosaic.scenes[position]
            if part := overlap(box, self.mosaic.grid.box_of(scene.grid)):
                parts.append((scene, slices(part, box), *self._read_scene(scene, part)))
        blanks = [np.zeros((1, 1), bool)] * len(parts) if with_margins else _margins(parts, shape)
        for (scene, (rows, columns), stored, declared), margins in zip(parts, blanks, strict=True):
            fresh = declared & ~margins & ~valid[rows, columns]
            mixed = _mix(stored, colour_of(scene), is_picture)
            if mixed.shape == values.shape and mixed.dtype == values.dtype and fresh.all():  # as most windows are
                return np.ascontiguousarray(mixed), fresh
            np.copyto(values[:, rows, columns], mixed, where=fresh)
            valid[rows, columns] |= fresh
        return values, valid

    def measure_stretch(self) -> Stretch | None:
        """One stretch for the whole mosaic, from a fixed sample of its windows. None for pictures."""
        first = self.mosaic.scenes[0]
        if first.is_picture:
            return None
        samples = self.sample(lambda values: values[:, ::5].copy(), _SAMPLE_WINDOWS)
        return Stretch.fit(np.concatenate(samples, axis=1) if samples else np.zeros((3, 1)), first.is_reflectance)

    def sample[Summary](self, summarise: Callable[[NDArray], Summary], most: int) -> list[Summary]:
        """Of the valid values [bands, N] in `most` windows, in an order that is fixed but spread over the scenes."""

        def read(box: Box) -> Summary | None:
            values, valid = self.values(box)
            return summarise(values.reshape(len(values), -1).compress(valid.ravel(), axis=1)) if valid.any() else None

        cells = list(self.mosaic.cells(_SAMPLE_SIDE, _SAMPLE_SIDE))
        random.Random(0).shuffle(cells)
        boxes = [box for cell in cells if (box := overlap(cell, self.mosaic.grid.box))]
        threads = min(os.process_cpu_count() or 1, _MOST_THREADS)
        with keeping_strips(), ThreadPoolExecutor(threads) as pool:
            # A new thread takes longer to start GDAL than a chip takes to read.
            found = pool.map(read, boxes, buffersize=threads) if len(boxes) > 4 else map(read, boxes)
            return list(islice((each for each in found if each is not None), most))

    def _read_scene(self, scene: Scene, box: Box) -> tuple[NDArray, Mask]:
        """The stored values of the colour bands, and where the files declare them valid."""
        bands = colour_of(scene).bands
        resampling = Resampling.nearest if bands[0].palette else Resampling.average
        layers = [
            self._read(scene, list(same), box, resampling) for _, same in groupby(bands, key=lambda band: band.path)
        ]
        stored = layers[0] if len(layers) == 1 else np.concatenate(layers)
        valid = np.isfinite(stored).all(axis=0) if stored.dtype.kind == "f" else np.ones(stored.shape[1:], bool)
        if missing := [
            layer == band.nodata for layer, band in zip(stored, bands, strict=True) if band.nodata is not None
        ]:
            # In a picture, one channel at 0 or 255 is only a deep colour.
            valid &= ~(np.all if scene.is_picture else np.any)(missing, axis=0)
        if bands[0].has_mask:
            valid &= self._read(scene, bands[:1], box, Resampling.nearest, mask=True)[0] > 0
        if scene.mask:
            valid &= scene.mask.valid(self._read(scene, [scene.mask.band], box, Resampling.nearest)[0])
        if bands[0].palette:
            painted = np.array(bands[0].palette, np.uint8).T.take(stored[0], axis=1, mode="clip")
            return painted[:3], valid & (painted[3] > 0)
        return stored, valid

    def _read(
        self, scene: Scene, bands: Sequence[Band], box: Box, resampling: Resampling, mask: bool = False
    ) -> NDArray:
        """Bands of one file on the mosaic's pixels, whatever their own pixel size and row order."""
        grid, path = bands[0].grid, bands[0].path
        to_file = ~grid.transform @ self.mosaic.grid.transform
        columns, rows = (np.sort(ends) for ends in to_file @ (np.array(box[::2]), np.array(box[1::2])))
        if abs(abs(to_file.a) - 1) < 0.01:  # the same pixels: copy them
            columns, rows = np.floor(columns + 0.5), np.floor(rows + 0.5)
        elif abs(to_file.a) < 1 and resampling == Resampling.average:
            resampling = Resampling.bilinear
        left, top = min(max(columns[0], 0), grid.width - 1), min(max(rows[0], 0), grid.height - 1)
        window = Window(left, top, min(columns[1], grid.width) - left or 1, min(rows[1], grid.height) - top or 1)
        shape = len(bands), box[3] - box[1], box[2] - box[0]
        with dataset_at(path, scene.version, bands[0].has_sidecars) as dataset:
            read = dataset.read_masks if mask else dataset.read
            values = read([band.index for band in bands], window=window, out_shape=shape, resampling=resampling)
        return values[:, :: -1 if to_file.e < 0 else 1, :: -1 if to_file.a < 0 else 1]


def _margins(parts: list[tuple[Scene, tuple[slice, slice], NDArray, Mask]], shape: tuple[int, int]) -> list[Mask]:
    """Each part's margins. Parts that only abut are looked at together, so that a cut changes nothing."""
    if len(parts) > 1 and len({(len(stored), stored.dtype) for _, _, stored, _ in parts}) == 1:
        joined, valid = np.zeros((len(parts[0][2]), *shape), parts[0][2].dtype), np.zeros(shape, bool)
        for _, (rows, columns), stored, declared in parts:
            if (valid[rows, columns] & declared).any():
                break
            np.copyto(joined[:, rows, columns], stored, where=declared)
            valid[rows, columns] |= declared
        else:
            margins = find_margins(joined, valid)
            return [margins[place] for _, place, _, _ in parts]
    return [find_margins(stored, declared) for _, _, stored, declared in parts]


def _mix(stored: NDArray, colour: Colour, is_picture: bool) -> NDArray:
    """Red, green and blue; or one band that stands for all three."""
    if not is_picture:
        scales, offsets = np.array([(band.scale, band.offset) for band in colour.bands], np.float32).T[..., None, None]
        with np.errstate(over="ignore", invalid="ignore"):  # nodata may be the largest float there is
            stored = np.multiply(stored, scales, dtype=np.float32)
            stored += offsets
    if colour.mix in (AS_THEY_ARE, ()) or len(colour.bands) == 1:
        return stored
    return np.einsum("cb,bhw->chw", np.array(colour.mix, np.float32), stored).astype(stored.dtype)
