"""Black and white margins that a file does not declare."""

import numpy as np
from numpy.typing import NDArray

# Lossy compression leaves the margins of 8-bit pictures a little off pure black and white.
_TOLERANCE = 4
_FILL_VALUES = (-32768, -9999, 32767, 65535)
_LEAST_PIXELS = 32**2
_LEAST_HOLE_PIXELS = 112**2


def find_margins(values: NDArray[np.number], valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where stored values [bands, H, W] are blank over a patch that reaches the window's edge or other missing data.

    That keeps deep shadows and glaring roofs. Black patches larger than any shadow count wherever they lie.
    """
    darkest, brightest = values.min(axis=0), values.max(axis=0)
    if values.dtype == np.uint8:
        black, white = brightest <= _TOLERANCE, darkest >= 255 - _TOLERANCE
    else:
        black = (darkest == brightest) & np.isin(darkest, (0, *_FILL_VALUES))
        white = (darkest == brightest) & (darkest == (1 if values.dtype.kind == "f" else 255))
    return _patches(black & valid, valid, _LEAST_HOLE_PIXELS) | _patches(white & valid, valid, np.inf)


def _patches(blank: NDArray[np.bool_], valid: NDArray[np.bool_], least_hole: float) -> NDArray[np.bool_]:
    margins = np.zeros_like(blank)
    least = max(1, min(_LEAST_PIXELS, blank.size // 10))
    if np.count_nonzero(blank) < least:
        return margins
    from scipy import ndimage  # slow to import, and most windows never get here

    labels, count = ndimage.label(blank)
    members = labels[blank]
    sizes = np.bincount(members, minlength=count + 1)
    outside = np.pad(~valid, 1, constant_values=True)
    rim = outside[:-2, 1:-1] | outside[2:, 1:-1] | outside[1:-1, :-2] | outside[1:-1, 2:]
    reaches_out = np.bincount(labels[rim & blank], minlength=count + 1) > 0
    margins[blank] = (sizes >= np.where(reaches_out, least, least_hole))[members]
    return margins
