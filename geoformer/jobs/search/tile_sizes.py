"""How large the tiles of an index are."""

from collections.abc import Sequence
from dataclasses import dataclass

from data_pipelines.errors import InputError
from data_pipelines.imagery.mosaic import Mosaic

_MODEL_PIXELS = 224
_LEAST_PIXELS = 16
_MOST_SIZES, _MOST_SIZE_RATIO, _MOST_METRES, _MOST_OVERLAP = 6, 8, 1e6, 0.9


@dataclass(frozen=True)
class Tiling:
    """Tile sides in ground metres, or none to choose them from the resolution; and the share that tiles overlap."""

    sizes: Sequence[float]
    overlap: float

    def __post_init__(self) -> None:
        if not 0 <= self.overlap <= _MOST_OVERLAP:
            raise InputError(f"--overlap is a fraction from 0 to {_MOST_OVERLAP}, not {self.overlap:g}")
        if not all(0 < size <= _MOST_METRES for size in self.sizes):
            raise InputError(f"--tile is in metres, above 0 and up to {_MOST_METRES:,.0f}")
        if self.sizes and (len(self.sizes) > _MOST_SIZES or max(self.sizes) > _MOST_SIZE_RATIO * min(self.sizes)):
            raise InputError(f"--tile takes up to {_MOST_SIZES} sizes, within a factor of {_MOST_SIZE_RATIO}")

    def fit(self, mosaic: Mosaic) -> tuple[Mosaic, list[float]]:
        """The mosaic, averaged down if it has more pixels than the model can use, and its tile sizes."""
        grid = mosaic.grid
        sizes = sorted(self.sizes) or _default_sizes(grid.pixel_size, min(grid.width, grid.height))
        if (pixels := round(sizes[0] / grid.pixel_size)) < _LEAST_PIXELS:
            raise InputError(
                f"{mosaic.scenes[0].name}: a {sizes[0]:g} m tile is under {_LEAST_PIXELS} of its "
                f"{grid.pixel_size:.3g} m pixels; pass a larger --tile"
            )
        return mosaic.coarsened(max(1, pixels // _MODEL_PIXELS)), sizes


def _default_sizes(pixel_size: float, shorter_side: int) -> list[float]:
    """Things fill fewer pixels in coarse imagery, so its tiles have fewer. Fine imagery gets a third size."""
    pixels = _MODEL_PIXELS if pixel_size < 1.4 else 112 if pixel_size < 7 else 64
    while pixels * pixel_size < 30:
        pixels *= 2
    ladder = [pixels, 2 * pixels, 4 * pixels] if pixel_size < 0.35 else [pixels, 2 * pixels]
    # A small scene gets smaller tiles, so that a hit still points at a part of it.
    while ladder[1] > shorter_side and ladder[0] > 112:
        ladder = [size // 2 for size in ladder]
    return [size * pixel_size for size in ladder if size <= shorter_side or size == ladder[0]]
