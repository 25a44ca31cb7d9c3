"""The `tokenize` function, for models of one's own."""

from collections.abc import Iterator
from typing import Any, Literal

import torch

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.places.motion import find_stays
from data_pipelines.places.options import TableOptions
from data_pipelines.places.pois import read_pois
from data_pipelines.places.records import Sources
from data_pipelines.places.times import clock_seconds
from data_pipelines.places.tracks import read_tracks
from geoformer.runtime.words import load_words
from geoformer.tokenizers.ground import Frame
from geoformer.tokenizers.pois import poi_tokens
from geoformer.tokenizers.tracks import POINT, track_tokens
from geoformer.tokens import TokenSet

_FRAME_SAMPLE = 10_000


def tokenize(
    kind: Literal["pois", "tracks", "stays"],
    source: Sources,
    *,
    batch: int = 32_768,
    frame: Frame | None = None,
    text_model: StrPath | None = None,
    **options: Any,
) -> Iterator[tuple[Any, TokenSet]]:
    """The rows that are read, `batch` at a time, each with their tokens [1, rows, D].

    Args:
        frame: to share with other tokens; by default one around these.
        options: `columns`, `crs`, `encoding`, `date_order` and `timezone`, as in docs/places-files.md.
    """
    if kind not in ("pois", "tracks", "stays"):
        raise InputError(f"cannot tokenize {kind!r}; choose pois, tracks or stays")
    rows = (read_pois if kind == "pois" else read_tracks)(source, TableOptions.of(**options))
    rows = find_stays(rows) if kind == "stays" else rows
    if frame is None and len(rows):
        sample = rows.iloc[:: len(rows) // _FRAME_SAMPLE + 1]
        start = 0 if kind == "pois" or sample["time"].isna().all() else clock_seconds(sample["time"].dropna()).min()
        frame = Frame.around(torch.tensor(sample[["lon", "lat"]].to_numpy()), float(start))
    for part in (rows.iloc[at : at + batch] for at in range(0, len(rows), batch)):
        assert frame
        if kind == "pois":
            texts = map(load_words(text_model).embed, (part["category"], part["name"]))
            categories, names = (vectors[which][None] for which, vectors in texts)
            yield part, poi_tokens(categories, names, torch.tensor(part[["lon", "lat"]].to_numpy())[None], frame)
        else:
            points = part.assign(clock=clock_seconds(part["time"])).reindex(columns=POINT)
            yield part, track_tokens(torch.tensor(points.to_numpy(float))[None], frame)
