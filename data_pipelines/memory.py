"""What becomes of freed memory."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # mallopt's parameters


def release_freed_memory() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    trim_heap()


def trim_heap() -> None:
    """glibc keeps what one thread has freed for that thread, so another's work would add to it and not reuse it."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """glibc hands large blocks back to the system, so each step of training would fault in all its activations anew."""
    _tune({_MMAP_MAX: 0, _TRIM_THRESHOLD: -1})
    try:
        yield
    finally:
        # Once tuned, it no longer adapts its thresholds; these are where large tensors would have taken them.
        _tune({_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20})
        trim_heap()


def _tune(settings: dict[int, int]) -> None:
    if _GLIBC:
        for parameter, value in settings.items():
            _GLIBC.mallopt(parameter, value)
