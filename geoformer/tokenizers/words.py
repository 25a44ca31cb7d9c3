"""Short texts in any language as vectors, through a static table of word pieces (Model2Vec)."""

from collections.abc import Sequence
from itertools import batched, chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_TEXTS_AT_ONCE, _MOST_PIECES = 20_000, 64


class Words:
    """`splitter` is a Hugging Face tokenizer, and `table` [pieces, D] has a row for each of its pieces."""

    def __init__(self, splitter: Any, table: Tensor) -> None:
        self.splitter, self.table = splitter, table

    def __call__(self, texts: Sequence[str]) -> Tensor:
        """float16 unit vectors [texts, D], and zeros for empty texts."""
        vectors = torch.empty(len(texts), self.table.shape[1], dtype=torch.float16)
        for part, into in zip(
            batched(texts, _TEXTS_AT_ONCE, strict=False), vectors.split(_TEXTS_AT_ONCE), strict=False
        ):
            pieces = [
                each.ids[:_MOST_PIECES] for each in self.splitter.encode_batch_fast(part, add_special_tokens=False)
            ]
            counts = torch.tensor(list(map(len, pieces)))
            flat = torch.tensor(list(chain.from_iterable(pieces)), dtype=torch.long)
            into.copy_(F.normalize(F.embedding_bag(flat, self.table, counts.cumsum(0) - counts, mode="sum").float()))
        return vectors
