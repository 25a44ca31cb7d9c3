"""The limit on a query's length."""

from collections.abc import Callable

from data_pipelines.errors import InputError

_USUAL_CHARACTERS, _MOST_CHARACTERS = 400, 2000


def check_length(sentence: str, fits: Callable[[str], bool] = lambda text: len(text) <= _USUAL_CHARACTERS) -> None:
    """`fits` says whether a model sees all of a text. It is not asked about one that would take long to split."""
    if len(sentence) > _MOST_CHARACTERS or not fits(sentence):
        raise InputError(f"the sentence {sentence[:30]!r}... is too long; keep it under about 50 words")
