"""Adjacent scenes as one image."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from data_pipelines.grid import Box, Grid, hull
from data_pipelines.imagery.scene import Scene

# Scenes that share more of the smaller one's area are two views of one place, not two sheets of one map.
_MOST_OVERLAP = 0.5


@dataclass(frozen=True)
class Mosaic:
    """Scenes on one upright grid in their own CRS. Where they overlap, the first with data is seen."""

    scenes: tuple[Scene, ...]
    grid: Grid

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> Mosaic:
        """`scenes` share a CRS, pixel size and rotation."""
        first = scenes[0].grid.upright()
        return cls(tuple(scenes), first.cropped(hull([first.box_of(scene.grid) for scene in scenes])))

    def coarsened(self, factor: int) -> Mosaic:
        """The same scenes, read in pixels `factor` times as wide."""
        return Mosaic(self.scenes, self.grid.coarsened(factor))

    def near(self, box: Box) -> Mosaic:
        """Enough of it to read `box`, and so little enough to send with each job."""
        return Mosaic(tuple(self.scenes[at] for at in self.scenes_under([box])[0] or [0]), self.grid)

    @cached_property
    def boxes(self) -> NDArray[np.int64]:
        """Each scene's pixels on the grid, [scenes, 4]."""
        return np.array([self.grid.box_of(scene.grid) for scene in self.scenes])

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.box(*self.boxes.T))

    def scenes_under(self, boxes: ArrayLike) -> list[list[int]]:
        """For each pixel box [N, 4], the positions in `scenes` of those that have pixels in it."""
        inner = np.asarray(boxes) + np.array([0.25, 0.25, -0.25, -0.25])
        under: list[list[int]] = [[] for _ in inner]
        for box, scene in sorted(self._tree.query(shapely.box(*inner.T)).T.tolist()):
            under[box].append(scene)
        return under

    def cells(self, width: int, height: int) -> Iterator[Box]:
        """The cells that touch a scene, row by row, of a lattice that stays put when the mosaic grows."""
        size, anchor = np.array([width, height]), np.array(self.grid.anchor)
        firsts, lasts = (self.boxes[:, :2] + anchor) // size, (self.boxes[:, 2:] - 1 + anchor) // size
        for row in range(firsts[:, 1].min(), lasts[:, 1].max() + 1):
            crossed = (firsts[:, 1] <= row) & (row <= lasts[:, 1])
            spans = zip(firsts[crossed, 0], lasts[crossed, 0], strict=True)
            for column in sorted({column for first, last in spans for column in range(first, last + 1)}):
                left, top = ((column, row) * size - anchor).tolist()
                yield left, top, left + width, top + height


def group_mosaics(scenes: Iterable[Scene]) -> list[Mosaic]:
    """Join scenes that touch and have the same CRS, pixels, kind of bands and date."""
    kinds: defaultdict[Hashable, list[Scene]] = defaultdict(list)
    for scene in scenes:
        mix = scene.colour and scene.colour.mix
        kinds[scene.grid.crs, scene.date, scene.is_picture, scene.is_reflectance, scene.bands[0].dtype, mix].append(
            scene
        )
    return [Mosaic.of(group) for alike in kinds.values() for group in _touching(alike)]


def _touching(scenes: list[Scene]) -> Iterable[list[Scene]]:
    if len(scenes) == 1:
        return [scenes]
    grids = [scene.grid.upright() for scene in scenes]
    axes = np.array([grid.transform.column_vectors[:2] for grid in grids]).reshape(-1, 4)
    steps = np.abs(axes).max(axis=1)
    outlines = np.array([grid.outline for grid in grids])
    areas, tree = shapely.area(outlines), shapely.STRtree(outlines)

    # Each scene goes to the lowest layer where it hides no other, and joins the groups that it touches there.
    layers = np.zeros(len(scenes), dtype=int)
    groups = np.arange(len(scenes))
    for at, outline in enumerate(outlines):
        near = tree.query(outline, predicate="dwithin", distance=0.75 * steps[at])
        near = near[(near < at) & (np.abs(axes[near] - axes[at]).max(axis=1) < 1e-3 * steps[at])]
        shared = shapely.area(shapely.intersection(outlines[near], outline)) / np.minimum(areas[near], areas[at])
        layers[at] = min(set(range(len(near) + 1)) - set(layers[near[shared > _MOST_OVERLAP]]))
        groups[np.isin(groups, groups[near[layers[near] == layers[at]]])] = at
    members = defaultdict(list)
    for group, scene in zip(groups, scenes, strict=True):
        members[group].append(scene)
    return members.values()
