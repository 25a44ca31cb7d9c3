"""Files that belong together by name, as an image and its mask do."""

from collections.abc import Sequence
from os.path import commonprefix
from pathlib import PurePosixPath


def pair_by_name(names: Sequence[str], others: Sequence[str]) -> list[int] | None:
    """For each name, the position of its partner in `others`; or None unless all pair off."""
    keys, positions = _keys(names), {key: at for at, key in enumerate(_keys(others))}
    is_paired = len(names) == len(others) == len(positions) and set(keys) == set(positions)
    return [positions[key] for key in keys] if is_paired else None


def _keys(names: Sequence[str]) -> list[str]:
    """Each file's name without the start and ending that all share, as `_image.tif` or `_mask.png`."""
    stems = [PurePosixPath(name).stem.lower() for name in names]
    start = len(commonprefix(stems))  # noqa: RUF071
    end = len(commonprefix([stem[start:][::-1] for stem in stems]))  # noqa: RUF071
    return [stem[start : len(stem) - end] for stem in stems]
