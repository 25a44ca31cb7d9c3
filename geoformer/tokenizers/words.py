"""Short texts in any language as vectors, through a static table of word pieces (Model2Vec)."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


class Words:
    """`splitter` is a Hugging Face tokenizer, and `table` [pieces, D] has a row for each of its pieces."""

    def __init__(self, splitter: Any, table: Tensor) -> None:
        self.splitter, self.table = splitter, table

    def __call__(self, vocabulary: Sequence[str], words: Tensor, counts: Tensor) -> Tensor:
        """Unit vectors [texts, D], or zeros, of texts that each take `counts` of `words`, numbers in `vocabulary`.

        Names share most of their words, and splitting into pieces is the slow part, so each word is split once.
        """
        pieces = [each.ids for each in self.splitter.encode_batch(vocabulary, add_special_tokens=False)]
        flat = torch.tensor(list(chain.from_iterable(pieces)), dtype=torch.long)
        vectors = _sums(flat, torch.tensor(list(map(len, pieces)), dtype=torch.long), self.table)
        return F.normalize(_sums(words, counts, vectors.float()))


def _sums(rows: Tensor, counts: Tensor, table: Tensor) -> Tensor:
    return F.embedding_bag(rows.long(), table, counts.cumsum(0) - counts, mode="sum")
