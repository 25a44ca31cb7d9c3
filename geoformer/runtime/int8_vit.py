"""An OpenCLIP vision Transformer with its matrix products swapped for int8 ones."""

import copy
from typing import Any

import torch
from open_clip.transformer import QuickGELU, ResidualAttentionBlock, VisionTransformer
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from data_pipelines.memory import trim_heap
from geoformer.runtime.int8 import Int8FeedForward, Int8Linear
from geoformer.tokenizers.clip import read_out
from geoformer.tokenizers.patches import PatchTokenizer, patchify

# Up to this many tokens, two plain products beat the CPU's fused attention kernel.
_SHORT_SEQUENCE = 64
_LARGEST_LOGIT = 75  # its exponential, summed over a short row, is still finite


def is_plain_vit(visual: Any) -> bool:
    """Whether `visual` is the class-token ViT that `Int8Vit` reproduces."""
    return (
        type(visual) is VisionTransformer
        and visual.pool_type == "tok"
        and visual.attn_pool is None
        and not visual.output_tokens
        and all(
            type(block) is ResidualAttentionBlock
            and isinstance(block.ls_1, nn.Identity)
            and isinstance(block.mlp.gelu, QuickGELU | nn.GELU)
            for block in visual.transformer.resblocks
        )
    )


class Int8Vit(nn.Module):
    """uint8 pixels [B, 3, H, W] to embeddings [B, D], as `visual((pixels - mean) / std)` gives them."""

    def __init__(self, visual: Any, mean: Tensor, std: Tensor, samples: Tensor, dtype: torch.dtype) -> None:
        """Fit each layer in turn to what reaches it from the uint8 images `samples`.

        `mean` and `std` are [3, 1, 1] in pixel values. `dtype` is for the work that stays in floating point.
        """
        super().__init__()
        # Pixels are 8-bit codes already, so normalisation moves into the first layer's weights.
        size = visual.patch_size[0]
        weight = (visual.conv1.weight / std).flatten(1)
        bias = -(visual.conv1.weight * mean / std).sum(dim=(1, 2, 3))
        patches, ones = patchify(samples, size).flatten(0, 1).float(), torch.ones(weight.shape[1])
        self.patches = PatchTokenizer(Int8Linear(weight, bias, patches, 0 * ones, ones, dither=True), size)
        self.class_embedding, self.positions = visual.class_embedding, visual.positional_embedding
        self.first_norm, self.last_norm, self.projection = visual.ln_pre, visual.ln_post, visual.proj

        self.blocks = nn.Sequential()
        x = self._embed(samples)
        *others, last = visual.transformer.resblocks
        for block in others:
            self.blocks.append(_Int8Block(block, x, dtype))
            x = self.blocks[-1](x)
            trim_heap()  # fitting a block leaves holes between its weights
        self.blocks.append(_ClassBlock(last, dtype))
        for parameter in self.parameters():  # a view would keep the whole mapped checkpoint in memory
            parameter.data = parameter.data.clone()

    def _embed(self, pixels: Tensor) -> Tensor:
        patches = self.patches(pixels).features
        x = torch.cat([self.class_embedding.expand(len(patches), 1, -1), patches], dim=1)
        return self.first_norm(x.add_(self.positions))

    def forward(self, pixels: Tensor) -> Tensor:
        return self.last_norm(self.blocks(self._embed(pixels))) @ self.projection


class _Int8Block(nn.Module):
    """One residual block."""

    def __init__(self, block: Any, samples: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        attention, mlp = block.attn, block.mlp
        self.dtype, self.heads = dtype, attention.num_heads
        self.attention_norm, self.mlp_norm = block.ln_1, block.ln_2
        self.qkv = Int8Linear.fit(*_scaled_qkv(attention), self.attention_norm(samples).flatten(0, 1), dtype)
        mixed = self._attend(samples)
        self.out = Int8Linear.fit(attention.out_proj.weight, attention.out_proj.bias, mixed.flatten(0, 1).float())
        # The class token's activations are too small for the patches' steps, and it is the result: in floating
        # point it halves the error for a fiftieth of the tokens.
        self.class_mlp = copy.deepcopy(mlp).to(dtype)
        normed = self.mlp_norm(samples + self.out(mixed))[:, 1:].flatten(0, 1)
        quick = isinstance(mlp.gelu, QuickGELU)
        self.patch_mlp = Int8FeedForward(
            mlp.c_fc, mlp.c_proj, "swish" if quick else "gelu", 1.702 if quick else 1, normed
        )

    def _attend(self, x: Tensor) -> Tensor:
        queries, keys, values = (
            self.qkv(self.attention_norm(x)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        )
        if x.shape[1] <= _SHORT_SEQUENCE:
            # Torch's softmax is seven times slower than its exponential on rows this short.
            weights = (queries @ keys.contiguous().mT).clamp_(-_LARGEST_LOGIT, _LARGEST_LOGIT).exp_()
            mixed = (weights @ values).div_(weights.sum(dim=-1, keepdim=True))
        else:
            mixed = scaled_dot_product_attention(queries, keys, values, scale=1)
        return mixed.transpose(1, 2).flatten(2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.out(self._attend(x)).add_(x)
        normed = self.mlp_norm(x)
        x[:, 0] += self.class_mlp(normed[:, 0].to(self.dtype))
        x[:, 1:] += self.patch_mlp(normed[:, 1:])
        return x


class _ClassBlock(nn.Module):
    """The last block, [B, N, D] to the class token [B, D]."""

    def __init__(self, block: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.block = copy.deepcopy(block)
        for part in (self.block.attn, self.block.mlp):
            part.to(dtype)

    def forward(self, x: Tensor) -> Tensor:
        return read_out(self.block, x, torch.zeros(len(x), dtype=torch.long))


def _scaled_qkv(attention: Any) -> tuple[Tensor, Tensor]:
    """The weight and bias of the input projection, with attention's 1/sqrt(width) folded into the queries."""
    scale = torch.ones_like(attention.in_proj_bias)
    scale[: len(scale) // 3] = (len(scale) / 3 / attention.num_heads) ** -0.5
    return attention.in_proj_weight * scale[:, None], attention.in_proj_bias * scale
