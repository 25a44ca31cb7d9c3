"""Where a long job keeps what it has done, so that the same command goes on after a kill."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError

_WORTH_KEEPING = 60  # seconds of work; bad input that shows sooner leaves nothing behind


@contextmanager
def workspace(output: StrPath | None, job: str, discard_other: bool = True) -> Iterator[Path]:
    """A folder beside `output` that is removed on success. `job` says everything that its contents depend on.

    What a different job left there is discarded, or else is a reason to refuse. With no `output` nothing is kept.
    """
    if output is None:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    root = Path(f"{Path(output).absolute()}.geoformer-partial")
    folder = root / hashlib.sha256(job.encode(errors="replace")).hexdigest()[:16]
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(root / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{output}: another run is writing it") from None
    is_finished, is_new, started = False, not folder.exists(), time.monotonic()
    try:
        with lock:
            for other in (path for path in root.iterdir() if path.is_dir() and path != folder):
                if not discard_other and any(other.glob("*.ckpt")):
                    raise InputError(f"{root}: holds an unfinished run with other settings; --overwrite discards it")
                shutil.rmtree(other)
            folder.mkdir(exist_ok=True)
            try:
                yield folder
                is_finished = True
            except InputError:
                is_finished = is_new and time.monotonic() - started < _WORTH_KEEPING
                raise
    finally:
        if is_finished:
            shutil.rmtree(root)
