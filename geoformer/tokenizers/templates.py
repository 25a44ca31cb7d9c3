"""One phrase in several templates, through a causal text tower that has read the templates' openings already."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention


class Templates:
    """The words before a phrase do not depend on it, so their keys and values are kept.

    The rest of all the sentences go through the tower as one row with no padding. That halves the words of a query.
    """

    def __init__(self, clip: Any, vocabulary: Any, templates: Sequence[str]) -> None:
        self.clip, self.vocabulary, self.templates = clip, vocabulary, templates
        # Only whole words, which split into the same tokens whatever follows them.
        openings = vocabulary([template.partition("{}")[0].rpartition(" ")[0] for template in templates])
        self.starts = openings.argmax(dim=1, keepdim=True)
        self.places = (torch.arange(openings.shape[1]) < self.starts).nonzero()
        self.memory: list[Tensor] = []

    def ends(self, phrase: str) -> Tensor:
        """What the last block makes of each sentence's end mark, [templates, D]."""
        words = self.vocabulary([template.replace("{}", phrase) for template in self.templates])
        kept, order, ends = self.memory, torch.arange(words.shape[1]), words.argmax(dim=1, keepdim=True)
        places = torch.cat([self.places, ((order >= self.starts) & (order <= ends)).nonzero()])
        sentence, position = places[len(self.places) * bool(kept) :].T
        sees = (sentence[:, None] == places[:, 0]) & (position[:, None] >= places[:, 1])
        tokens = self.clip.token_embedding(words[sentence, position]) + self.clip.positional_embedding[position]
        blocks, memory = self.clip.transformer.resblocks, []
        for at, block in enumerate(blocks):
            attention = block.attn
            projected = linear(block.ln_1(tokens), attention.in_proj_weight, attention.in_proj_bias)
            parts = projected.unflatten(1, (3, 1, attention.num_heads, -1)).movedim(0, 3)
            known = torch.cat([kept[at], parts[1:]], dim=3) if kept else parts[1:]
            memory.append(known[..., : len(self.places), :])
            mixed = scaled_dot_product_attention(parts[0], known[0], known[1], sees)[0].transpose(0, 1).flatten(1)
            if at == len(blocks) - 1:
                is_end = position == ends[sentence, 0]
                tokens, mixed = tokens[is_end], mixed[is_end]
            tokens = tokens + block.ls_1(attention.out_proj(mixed))
            tokens = tokens + block.ls_2(block.mlp(block.ln_2(tokens)))
        self.memory = kept or memory  # in one step, since a server's threads share this
        return tokens
