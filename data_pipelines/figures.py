"""Pictures that are saved whole or not at all."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from data_pipelines.atomic import StrPath, atomic_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".jpg", ".pdf", ".svg")
_CHINESE_FONTS = ("Microsoft YaHei", "Noto Sans CJK JP", "PingFang SC", "WenQuanYi Zen Hei")


@contextmanager
def new_figure(size: tuple[float, float]) -> Iterator[Figure]:
    """A figure of `size` inches. Within the block, its text is never read as mathematics."""
    import matplotlib  # slow to import
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    fonts = ["sans-serif", *sorted({*_CHINESE_FONTS} & {*get_font_names()})]
    with matplotlib.rc_context({"text.parse_math": False, "font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")  # the picture shows a box in its place
        yield Figure(figsize=size, dpi=100, layout="constrained")


@contextmanager
def saved_figure(path: StrPath, size: tuple[float, float], overwrite: bool) -> Iterator[Figure]:
    """A `new_figure` that is saved at the end of the block."""
    with atomic_output(path, overwrite, SUFFIXES) as draft, new_figure(size) as figure:
        yield figure
        figure.savefig(draft)


def class_colours(count: int) -> list[list[int]]:
    """Red, green, blue and alpha from 0 to 255, the same in maps and in figures."""
    from matplotlib import color_sequences, colors

    paired = color_sequences["tab20"]
    palette = [*paired[::2], *paired[1::2], *color_sequences["tab20b"]]
    return [[round(255 * part) for part in colors.to_rgba(palette[at % len(palette)])] for at in range(count)]
