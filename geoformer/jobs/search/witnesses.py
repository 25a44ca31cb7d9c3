"""The POIs and photos that speak for a wish."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import expit

from data_pipelines.atomic import StrPath
from data_pipelines.errors import InputError
from data_pipelines.index_layers import Layer
from data_pipelines.index_store import IndexStore
from data_pipelines.tables import without_folders
from geoformer.jobs.search.scoring import backdrop_phrases
from geoformer.runtime.words import WordModel, load_words

# Cosines at which a match is as likely as not, and how quickly that changes.
_CATEGORY, _NAME, _PHOTO = (0.45, 0.05), (0.55, 0.05), (0.0, 0.006)
_BEHIND_THE_BEST = (0.15, 0.03)  # likewise, for how far a category's cosine is below the best one's
_SAME_THING = 0.8  # a category this near is what is meant, and then Park Avenue Deli is no park
_DOUBT = 0.15  # what is left of a match that something better speaks against
_LEAST_STRENGTH = 0.03  # weaker witnesses are dropped
_PHOTO_TEMPLATES = ("a photo of {}.",)
_STREET = ("a street", "a town", "a building", "the countryside", "a room")  # a wish must fit a photo better
_NAMES_AT_ONCE = 16_384


class Witnesses:
    """`model` and `text_model` say where the index's models are now."""

    def __init__(
        self, store: IndexStore, layers: Sequence[Layer], model: str | None, text_model: StrPath | None
    ) -> None:
        self.store, self.layers, self.model, self.text_model = store, layers, model, text_model
        self.of = cache(self._of)
        self.visibility = cache(self._visibility)
        self._as_photo = cache(self._embed)

    def _of(self, words: str) -> pd.DataFrame:
        """`lon, lat, strength` from 0 to 1, a `label` to show, and the `layer`'s number."""
        found = []
        for number, layer in enumerate(self.layers):
            strengths = self._pois(layer, words) if layer.kind == "pois" else self._photos(layer, words)
            rows = layer.rows.drop_columns("embedding").filter(is_kept := strengths > _LEAST_STRENGTH).to_pandas()
            if layer.kind == "pois":
                labels = rows["name"].mask(rows["name"] == "", rows["category"].astype(str))
            else:
                labels = "photo " + without_folders(rows["file"])
            found.append(rows[["lon", "lat"]].assign(strength=strengths[is_kept], label=labels, layer=number))
        return pd.concat(found, ignore_index=True)

    def is_a_name(self, sentence: str) -> bool:
        """Whether a sentence is, whole, what some POI is called, as "bed and breakfast" may be."""
        return any(
            _holds(layer.rows["name"], sentence).any()
            or _holds(layer.rows["category"].chunk(0).dictionary, sentence).any()
            for layer in self.layers
            if layer.kind == "pois"
        )

    def _visibility(self, words: str) -> float:
        """From 0 to 1, how much the words are like things that are seen from above."""
        layer = next((layer for layer in self.layers if layer.kind == "pois"), None)
        if layer is None:
            return 1
        phrases = pd.Series(backdrop_phrases()).str.replace(r"^an? ", "", regex=True)
        return float(np.clip((_cosines(self._words(layer), phrases, words).max() - 0.5) / 0.3, 0, 1))

    def _words(self, layer: Layer) -> WordModel:
        model = load_words(self.text_model or layer.model)
        if model.fingerprint != layer.fingerprint:
            raise InputError(
                f"{self.store.path}: its POIs were embedded with {layer.model}, and {model.name} is another"
            )
        return model

    def _pois(self, layer: Layer, words: str) -> NDArray[np.float32]:
        model, categories = self._words(layer), layer.rows["category"].chunk(0)
        kinds = pd.Series(categories.dictionary, dtype=str)
        levels = kinds.str.split(r"[;|>,]", regex=True).explode()  # as in "food;cafe"
        cosines = pd.Series(_cosines(model, levels, words), levels.index).groupby(level=0).max().to_numpy()
        behind, softness = _BEHIND_THE_BEST
        by_kind = _above(cosines, *_CATEGORY) * _above(cosines - cosines.max(), -behind, softness)
        wanted = model.embed(pd.Series([words]))[1][0].float().numpy() / 127
        parts = np.array_split(layer.embeddings, len(layer.rows) // _NAMES_AT_ONCE + 1)
        near = np.concatenate([part.astype(np.float32) @ wanted for part in parts])
        by_name = np.maximum(_above(near, *_NAME), _holds(layer.rows["name"], words))
        own = categories.indices.to_numpy()
        by_name *= np.where((kinds == "").to_numpy()[own] | (cosines.max() < _SAME_THING), 1, _DOUBT)
        # Where pixels can tell, drinking water is no water, and the River Cafe no river.
        doubt = 1 - (1 - _DOUBT) * self.visibility(words) * bool(len(self.store))
        return np.maximum(np.where(cosines < _SAME_THING, doubt * by_kind, by_kind)[own], doubt * by_name)

    def _photos(self, layer: Layer, words: str) -> NDArray[np.float32]:
        phrases = np.concatenate([self._as_photo(words), self._as_photo(*_STREET)])
        cosines = layer.embeddings.astype(np.float32) @ phrases.T
        return _above(cosines[:, 0] - cosines[:, 1:].max(axis=1), *_PHOTO)

    def _embed(self, *phrases: str) -> NDArray[np.float32]:
        from geoformer.jobs.search import encoder

        files = encoder.model_of(self.store.path, self.store.header, self.model)
        return encoder.embed_phrases(files, phrases, _PHOTO_TEMPLATES)


def _cosines(model: WordModel, texts: pd.Series, words: str) -> NDArray[np.float32]:
    rows, vectors = model.embed(pd.concat([pd.Series([words]), texts]))
    return (vectors.float() @ vectors[0].float()).numpy()[rows[1:]]


def _above(values: NDArray, middle: float, softness: float) -> NDArray[np.float32]:
    return expit((values - middle) / softness)


def _holds(texts: object, words: str) -> NDArray[np.bool_]:
    """As whole words, in scripts that have spaces. The words are matched as text, never as a pattern."""
    literal = "[ _]".join("".join(f"\\x{{{ord(each):x}}}" for each in word) for word in words.split())
    pattern = f"(?:^|[^a-z]){literal}(?:[^a-z]|$)"
    return np.asarray(pc.match_substring_regex(texts, pattern, ignore_case=True))
