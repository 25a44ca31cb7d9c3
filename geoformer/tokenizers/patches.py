"""Images as square patches."""

import torch
from torch import Tensor, nn

from geoformer.tokens import Axis, Kind, TokenSet

GROUND_AXES = (Axis("x", "m"), Axis("y", "m"))


def patchify(pixels: Tensor, size: int) -> Tensor:
    """[B, C, H, W] to [B, rows x columns, C x size x size], each patch in the order of a convolution's weights."""
    if pixels.shape[-2] % size or pixels.shape[-1] % size:
        raise ValueError(f"an image of {list(pixels.shape[-2:])} pixels does not divide into patches of {size}")
    return pixels.unfold(2, size, size).unfold(3, size, size).permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)


def patch_tokens(
    features: Tensor, grid: tuple[int, int], spacing: Tensor | float, mask: Tensor | None = None
) -> TokenSet:
    """`features` [B, rows x columns, D] of patches `spacing` metres apart, one number or [B]."""
    rows, columns = grid
    up, right = (rows - 1) / 2 - torch.arange(rows), torch.arange(columns) - (columns - 1) / 2
    steps = torch.stack(torch.meshgrid(right, up, indexing="xy"), dim=-1).flatten(0, 1)
    metres = torch.as_tensor(spacing).cpu().expand(len(features))
    return TokenSet.of(Kind.PATCH, features, steps * metres[:, None, None], GROUND_AXES, mask, grid)


def as_map(tokens: TokenSet) -> Tensor:
    """The features of a grid of tokens as an image [B, D, rows, columns], without a copy."""
    return tokens.features.unflatten(1, tokens.grid).movedim(-1, 1)


class PatchTokenizer(nn.Module):
    """One token for each patch, placed in metres right of and above the image's centre."""

    def __init__(self, projection: nn.Module, size: int) -> None:
        """`projection` maps the C x size x size values of a patch to its features."""
        super().__init__()
        self.projection = projection
        self.size = size

    def forward(self, pixels: Tensor, resolution: Tensor | float = 1.0, valid: Tensor | None = None) -> TokenSet:
        """Tokenize `pixels` [B, C, H, W] of `resolution` metres, one number or [B].

        A patch is masked if `valid` [B, H, W] is false for all its pixels.
        """
        grid = pixels.shape[-2] // self.size, pixels.shape[-1] // self.size
        mask = None if valid is None else patchify(valid[:, None], self.size).any(dim=-1)
        return patch_tokens(self.projection(patchify(pixels, self.size)), grid, self.size * resolution, mask)
