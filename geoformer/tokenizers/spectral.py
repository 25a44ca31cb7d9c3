"""A patch projection that knows the wavelength of each band, so that its weights carry over to other bands."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

type Wavelengths = Sequence[float | None]
"""In micrometres; None for a band whose wavelength is unknown."""


class SpectralProjection(nn.Linear):
    """The bands x size x size values of a patch to `width` features."""

    def __init__(self, wavelengths: Wavelengths, size: int, width: int) -> None:
        super().__init__(len(wavelengths) * size * size, width)
        self.wavelengths = tuple(wavelengths)

    @torch.no_grad()
    def adopt(self, weight: Tensor, bias: Tensor | None, wavelengths: Wavelengths) -> None:
        """Give the features that weights [width, bands, ...] for other bands would.

        Each of their bands is estimated from the two of ours that lie nearest in wavelength. Any band of ours that
        none needs starts with no weight.
        """
        kernels = weight.reshape(len(weight), len(wavelengths), -1)
        shares = torch.from_numpy(_shares(wavelengths, self.wavelengths)).to(kernels)
        self.weight.copy_(torch.einsum("st,wsp->wtp", shares, kernels).flatten(1))
        self.bias.copy_(bias if bias is not None else torch.zeros(()))


def _shares(source: Wavelengths, target: Wavelengths) -> np.ndarray:
    """[source, target], each row summing to 1."""
    known = sorted((wavelength, at) for at, wavelength in enumerate(target) if wavelength)
    if tuple(source) == tuple(target) or (not known and len(source) == len(target)):
        return np.eye(len(target))
    shares = np.full((len(source), len(target)), 1 / len(target))
    if known:
        centres, places = zip(*known, strict=True)
        for row, wavelength in zip(shares, source, strict=True):
            if wavelength:
                row[:] = [np.interp(wavelength, centres, np.equal(places, at)) for at in range(len(target))]
    return shares
