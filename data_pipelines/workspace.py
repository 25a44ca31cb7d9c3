"""Where a long job keeps what it has done, so that the same command goes on after a kill."""

import hashlib
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from data_pipelines.atomic import StrPath, explaining_full_disk, locked, remove_folder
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
    is_finished, is_new, started = False, not folder.exists(), time.monotonic()
    try:
        with explaining_full_disk(output), locked(root / "lock", output):
            for other in [path for path in root.glob("[!.]*/") if path != folder]:
                if not discard_other and any(other.glob("*.ckpt")):
                    raise InputError(f"{root}: holds an unfinished run with other settings; --overwrite discards it")
                remove_folder(other)
            folder.mkdir(exist_ok=True)
            try:
                yield folder
                is_finished = True
            except InputError:
                is_finished = is_new and time.monotonic() - started < _WORTH_KEEPING
                raise
    finally:
        if is_finished:
            remove_folder(root)
