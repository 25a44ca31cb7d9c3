"""Embedding a command's sentence in a second process, while the first imports LanceDB and GeoPandas.

A cold search is nearly all imports, which threads cannot overlap.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_workers: dict[str, subprocess.Popen[bytes]] = {}


@contextmanager
def embedding_ahead(index: str, text: str) -> Iterator[None]:
    """Within this, `embedding_of` has the sentence's embedding for `index`, unless its layers need torch anyway."""
    if Path(index, "layers").exists():
        yield
        return
    text = " ".join(text.split())
    command = [sys.executable, "-P", "-m", __name__, index, text]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}  # a download belongs where its progress is seen
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=offline) as worker:
        _workers[text] = worker
        try:
            yield
        finally:
            _workers.pop(text, None)
            worker.kill()


def embedding_of(text: str) -> list[float] | None:
    """None if no worker has it. The caller then embeds it, and so meets and reports whatever stopped the worker."""
    if worker := _workers.pop(text, None):
        printed, _ = worker.communicate()
        if worker.returncode == 0:
            return json.loads(printed)
    return None


def _work(index: str, text: str) -> None:
    from data_pipelines.index_store import Header
    from geoformer.jobs.search import encoder

    header = Header.read(index)
    files = encoder.model_of(Path(index), header)
    print(encoder.embed_phrases(files, [text], header.templates)[0].tolist(), flush=True)


if __name__ == "__main__":
    import gc

    gc.disable()
    _work(*sys.argv[1:])
    os._exit(0)  # without unloading torch
