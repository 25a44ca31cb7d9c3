"""Finding and running the model that embeds POIs' names and categories."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from geoformer.runtime.hub import checksum, download
from geoformer.tokenizers.words import Words

DEFAULT_WORDS = "minishlab/potion-multilingual-128M"
_FILES = ("tokenizer.json", "model.safetensors")
_MOST_CHARACTERS, _TEXTS_AT_ONCE = 200, 65_536


@dataclass(frozen=True)
class WordModel:
    """`name` finds it again, and `fingerprint` is equal for equal weights."""

    name: str
    fingerprint: str
    words: Words

    def embed(self, texts: pd.Series) -> tuple[NDArray[np.intp], Tensor]:
        """The row of each text among the vectors of the different ones. Letter case does not matter."""
        rows, different = pd.factorize(texts)
        plain = pc.utf8_lower(pc.utf8_slice_codeunits(pa.array(different, pa.large_string()), 0, _MOST_CHARACTERS))
        vectors = torch.empty(len(plain), self.words.table.shape[1], dtype=torch.float16)
        for start in range(0, len(plain), _TEXTS_AT_ONCE):
            lists = pc.split_pattern_regex(plain[start : start + _TEXTS_AT_ONCE], r"[\s_;,|/]+")
            words, vocabulary = pd.factorize(pc.list_flatten(lists).to_pandas())
            counts = torch.tensor(np.asarray(pc.list_value_length(lists)))
            vectors[start : start + _TEXTS_AT_ONCE] = self.words(vocabulary.tolist(), torch.tensor(words), counts)
        return rows, vectors


def load_words(model: StrPath | None = None) -> WordModel:
    """A Model2Vec model, from a folder or a hub id."""
    name = str(model or DEFAULT_WORDS)
    if Path(name).is_dir():
        name = str(Path(name).resolve())
        splitter, weights = (Path(name, file) for file in _FILES)
    else:
        splitter, weights = (download(name, (file,), "--text-model") for file in _FILES)
    if not (splitter.is_file() and weights.is_file()):
        raise InputError(f"{name}: a text model's folder needs {' and '.join(_FILES)}")
    return _load(name, splitter, weights, weights.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _load(name: str, splitter: Path, weights: Path, version: int) -> WordModel:
    try:
        tokenizer = Tokenizer.from_file(str(splitter))
        # transformers, which some CLIPs need, still holds this library at a version that needs no compiling.
        compiled: Any = getattr(tokenizer, "compile", lambda: tokenizer)()
        (table,) = load_file(weights).values()
    except Exception as error:  # the tokenizers library raises nothing more specific
        raise InputError(f"{name}: not a Model2Vec model with one table of embeddings ({error})") from None
    if table.ndim != 2 or not table.is_floating_point() or len(table) < compiled.get_vocab_size():
        raise InputError(f"{name}: its weights are not a table of floats with a row for each of its tokenizer's pieces")
    if tokenizer.padding:
        raise InputError(f"{name}: its tokenizer pads, which that of a Model2Vec model does not")
    return WordModel(name, checksum(weights), Words(compiled, table))
