"""Sentences as CLIP's word tokens."""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from data_pipelines.errors import InputError
from geoformer.runtime.clip_files import ClipFiles
from geoformer.runtime.clip_towers import load_text_tower
from geoformer.tokens import Kind, TokenSet


class Words:
    """Each set starts with a token for the whole sentence. Sentences repeat in training, so they are remembered."""

    def __init__(self, files: ClipFiles) -> None:
        self.tower = load_text_tower(files)
        self._one = lru_cache(maxsize=20_000)(self._encode)
        if not self.tower.skips_padding:
            raise InputError(f"{files.name}: grounding needs a CLIP with its own causal text tower")

    def __call__(self, sentences: Sequence[str], device: torch.device | None = None) -> TokenSet:
        words = [self._one(sentence) for sentence in sentences]
        mask = pad_sequence([torch.ones(len(each), dtype=torch.bool) for each in words], batch_first=True)
        return TokenSet.of(Kind.TEXT, pad_sequence(words, batch_first=True).to(device), mask=mask.to(device))

    @torch.no_grad()
    def _encode(self, sentence: str) -> Tensor:
        (tokens,), _ = self.tower.before(0, [sentence])
        return self.tower.clip.ln_final(tokens[1:].roll(1, dims=0)).float()
