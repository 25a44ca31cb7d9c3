"""Spoiling true road layouts in the ways that segmenters and digitisers do."""

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from data_pipelines.geodesy import Floats
from data_pipelines.networks.draft import Draft
from data_pipelines.networks.graph import Network
from data_pipelines.networks.spots import Spots

Random = np.random.Generator


def occluded_map(truth: Network, shape: tuple[int, int], pixel: float, random: Random) -> NDArray[np.float32]:
    """Road probabilities [H, W] in pixels of `pixel` metres, with fading roads, gaps and things that are no roads."""
    kind = random.choice(["soft", "binary", "clean"], p=[0.55, 0.2, 0.25])
    extent = np.multiply(shape[::-1], pixel)
    spots = Spots.every(truth, pixel / 2)
    xy, strengths = spots.xy, np.ones(len(spots))
    if kind != "clean":
        decoys, decoy_strengths = _decoys(truth, extent, pixel, random)
        strengths = np.r_[_visibility(spots, extent, random), decoy_strengths]
        xy = np.r_[xy + np.column_stack([_noise(xy, extent, 40, random) for _ in range(2)]), decoys]
    inside = ((xy >= 0) & (xy < extent)).all(axis=1)
    drawn = np.zeros(shape, np.float32)
    np.maximum.at(drawn, tuple((xy[inside] / pixel).astype(int).T[::-1]), strengths[inside])
    radius = max(1.0, random.uniform(1.5, 4.2) / pixel)
    disc = np.hypot(*np.ogrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]) <= radius
    blur = random.uniform(0.3, 0.6) * radius
    drawn = ndimage.gaussian_filter(ndimage.grey_dilation(drawn, footprint=disc), blur, truncate=2.5)
    if kind == "soft":
        return (drawn * (1 + 0.06 * random.standard_normal(shape, np.float32)) * random.uniform(1, 1.15)).clip(0, 1)
    return (drawn > 0.5).astype(np.float32)


def with_gaps(truth: Network, random: Random) -> Draft:
    """As a line layer with lines that stop short, and with stretches missing."""
    count = random.poisson(random.uniform(0, 1) ** 2 * truth.lengths.sum() / 500)
    edges = random.choice(len(truth.lines), count, p=truth.lengths / truth.lengths.sum())
    places = np.where(random.random(count) < 0.5, random.integers(2, size=count), random.random(count))
    centres, halves = Spots(truth, edges, places * truth.lengths[edges]), np.exp(random.uniform(-0.7, 3.7, count))
    starts, ends = centres.moved(-halves), centres.moved(halves)
    draft = Draft.of(truth, np.arange(len(truth.lines))).cut(starts + ends)[0]
    lengths = draft.network.lengths
    before = np.cumsum(lengths) - lengths
    middles = before + lengths / 2 - before[np.searchsorted(draft.origins, draft.origins)]
    is_gap = (draft.origins[:, None] == edges) & (starts.offsets < middles[:, None]) & (middles[:, None] < ends.offsets)
    return draft.only(~is_gap.any(axis=1))


def _visibility(spots: Spots, extent: Floats, random: Random) -> Floats:
    """Whole minor roads fade, trees hide stretches of any road, and side roads fade at their mouths and ends."""
    network = spots.network
    degrees, lengths = network.degrees[network.ends], network.lengths[spots.edges]
    is_minor = (degrees == 1).any(axis=1)
    logits = (random.uniform(1.2, 3.5) + random.normal(0, 1.0, len(degrees)) - 1.2 * is_minor)[spots.edges]
    for metres, most in ((10, 1.3), (35, 1.6), (150, 1.2)):
        logits += random.uniform(0.4, 1) * most * _noise(spots.xy, extent, metres, random)
    for side, distances in enumerate((spots.offsets, lengths - spots.offsets)):
        depths = random.uniform(2, 6, len(degrees)) * (
            random.random(len(degrees)) < 0.08 + 0.25 * (degrees[:, side] == 1)
        )
        logits -= depths[spots.edges] * np.exp(-((distances / random.uniform(6, 30, len(degrees))[spots.edges]) ** 2))
    for _ in range(random.poisson(random.uniform(0, 1) ** 2 * network.lengths.sum() / 300)):
        gone = np.abs(spots.xy - spots.xy[random.integers(len(spots))]).max(axis=1) < np.exp(random.uniform(1.5, 3.6))
        logits[gone] = -8
    return expit(logits)


def _decoys(truth: Network, extent: Floats, pixel: float, random: Random) -> tuple[Floats, Floats]:
    """Points and strengths of driveways off the roads, and of the faint tracks of a layout from elsewhere."""
    count = random.poisson(random.uniform(1, 8) * truth.lengths.sum() / 1000) + 1
    edges = random.choice(len(truth.lines), count, p=truth.lengths / truth.lengths.sum())
    roots = Spots(truth, edges, random.random(count) * truth.lengths[edges])
    turns = np.exp(1j * (random.choice([-1, 1], count) * np.pi / 2 + random.normal(0, 0.3, count)))
    bends = np.exp(1j * np.cumsum(random.normal(0, 0.35, (count, 4)), axis=1))
    steps = (roots.headings() @ [1, 1j] * turns * np.exp(random.uniform(1, 3.2, count)))[:, None] * bends
    corners = (roots.xy @ [1, 1j])[:, None] + np.cumsum(np.c_[np.zeros(count), steps], axis=1)
    driveways = shapely.linestrings(corners.real, corners.imag)
    elsewhere = shapely.transform(truth.lines[random.random(len(truth.lines)) < 0.3], lambda xy: extent - xy[:, ::-1])
    lines = shapely.segmentize(np.r_[driveways, elsewhere], pixel / 2)
    xy, owners = shapely.get_coordinates(lines, return_index=True)
    logits = random.normal(np.where(np.arange(len(lines)) < count, -1.3, -2.6), 1.0)[owners]
    return xy, expit(logits + 0.9 * _noise(xy, extent, 20, random))


def _noise(xy: Floats, extent: Floats, metres: float, random: Random) -> Floats:
    """A smooth random field of about unit spread, which changes over `metres`."""
    field = random.standard_normal((extent // metres + 2).astype(int))
    return 1.5 * ndimage.map_coordinates(field, xy.T / metres, order=1, mode="nearest")
