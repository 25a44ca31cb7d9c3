"""Keeping the peak of a long run low."""

import ctypes
import gc
import platform

import pyarrow as pa


def release_freed_memory() -> None:
    gc.collect()
    pa.default_memory_pool().release_unused()
    trim_heap()


def trim_heap() -> None:
    """glibc keeps what one thread has freed for that thread, so another's work would add to it and not reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
