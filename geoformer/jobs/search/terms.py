"""From what the user asks for to the terms of a query."""

import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.geodesy import EARTH, wrap
from data_pipelines.index_store import IndexStore, around
from geoformer.jobs.search.head_start import embedding_of
from geoformer.jobs.search.scoring import Term, Vectors

type Example = StrPath | tuple[float, float] | shapely.Point | Image.Image | NDArray[np.uint8]
"""A sentence, a picture (a file, a PIL image or uint8 [H, W, 3]), or a longitude and latitude in the index."""

_NUMBER = r"\s*([-+]?\d+\.?\d*)\s*"
_PICTURE_NAME = re.compile(r"\.(png|jpe?g|tiff?|jp2|webp|bmp|gif)$", re.IGNORECASE)


def as_examples(given: Example | Sequence[Example] | None) -> list[Any]:
    """One example or several, each as a sentence (str), a place (Point) or a picture (uint8 [3, H, W])."""
    if given is None:
        return []
    if isinstance(given, list | tuple) and not (given and isinstance(given[0], float | int)):
        return [_understood(example) for example in given]
    return [_understood(given)]


def sentence(text: str) -> str:
    """`text` without spare white space, or a message if it says nothing."""
    if not any(character.isalnum() for character in text):
        raise InputError("the query is empty; give a sentence such as 'an athletics track'")
    return " ".join(text.split())


def make_terms(store: IndexStore, examples: Sequence[Any], model: str | None) -> tuple[Term, ...]:
    """Places need no model, so a search by places alone never loads one."""
    if model:
        from geoformer.jobs.search import encoder

        encoder.model_of(store.path, store.header, model)
    return tuple(
        Term.example(_embedding_at(store, example))
        if isinstance(example, shapely.Point)
        else _embed(store, example, model)
        for example in examples
    )


def _embed(store: IndexStore, example: str | NDArray[np.uint8], model: str | None) -> Term:
    if isinstance(example, str) and (embedding := embedding_of(example)):
        return Term.sentence(np.array(embedding, np.float32))
    from geoformer.jobs.search import encoder

    files = encoder.model_of(store.path, store.header, model)
    if isinstance(example, str):
        return Term.sentence(encoder.embed_phrases(files, [example], store.header.templates)[0])
    return Term.example(encoder.embed_example(files, example))


def _understood(example: Any) -> Any:
    if isinstance(example, str) and (match := re.fullmatch(f"{_NUMBER},{_NUMBER}", example)):
        example = tuple(map(float, match.groups()))
    if isinstance(example, tuple | list):
        return shapely.Point(example)
    if isinstance(example, str) and not _PICTURE_NAME.search(example):
        return sentence(example)
    if isinstance(example, str | os.PathLike):
        return _read_picture(os.fspath(example))
    if isinstance(example, np.ndarray):
        if example.dtype != np.uint8 or example.shape[2:] not in ((), (3,), (4,)):
            raise InputError(f"a picture must be uint8 [H, W, 3], not {example.dtype} {list(example.shape)}")
        example = Image.fromarray(example)
    return np.array(example.convert("RGB")).transpose(2, 0, 1) if isinstance(example, Image.Image) else example


def _read_picture(path: str) -> NDArray[np.uint8]:
    """Through the imagery reader, so that a multispectral chip looks as it would in the index."""
    from data_pipelines.imagery.mosaic import Mosaic
    from data_pipelines.imagery.opening import open_picture
    from data_pipelines.imagery.preview import preview

    mosaic = Mosaic.of([open_picture(path)])
    rgba = preview(mosaic, mosaic.grid.box, 896)
    pixels, valid = rgba[..., :3], rgba[..., 3] > 0
    if not valid.any():
        raise InputError(f"{path}: the picture is blank")
    pixels[~valid] = pixels[valid].mean(axis=0)
    return pixels.transpose(2, 0, 1)


def _embedding_at(store: IndexStore, point: shapely.Point) -> Vectors:
    """Of the smallest tiles that hold the point, the one most nearly centred on it."""
    lon, lat = float(wrap(point.x)), point.y
    near = store.tiles(["lon", "lat", "size", "geometry", "embedding"], around(lon, lat)).to_pandas()
    near = near[shapely.intersects_xy(shapely.from_wkb(near["geometry"]), lon, lat)]
    if near.empty:
        raise InputError(
            f"no tile of the index holds longitude {point.x}, latitude {point.y}; is that the right order?"
        )
    distances = EARTH.inv(near["lon"], near["lat"], np.full(len(near), lon), np.full(len(near), lat))[2]
    return near["embedding"].iloc[np.argmin(distances + 2 * near["size"].to_numpy())].astype(np.float32)
