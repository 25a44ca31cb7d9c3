"""The bands that a trained model takes, found in any scene by name and brought to the model's scale."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from data_pipelines.errors import InputError
from data_pipelines.grid import Box
from data_pipelines.imagery.mosaic import Mosaic
from data_pipelines.imagery.reader import Mask, MosaicReader, colour_of
from data_pipelines.imagery.scene import Band, Colour, Scene

RGB = ("red", "green", "blue")
_REFLECTANCE_COUNTS = 10_000


@dataclass(frozen=True)
class Stack:
    """`bands` by common name, or as `band 9` where that is unknown. With none, it is the scene's colour picture."""

    bands: tuple[str, ...]
    is_picture: bool

    @classmethod
    def commonest(cls, scenes: Sequence[Scene], as_colour: bool, problems: list[object]) -> Stack:
        """That of most scenes. Scenes with further bands are added to `problems`, as `select` would let them pass."""
        stacks = [cls(() if as_colour else tuple(_named(scene)), scene.is_picture) for scene in scenes]
        usual = Counter(stacks).most_common(1)[0][0]
        problems += [
            f"{scene.name}: has {len(stack.bands)} bands where most images have {len(usual.bands)}"
            for scene, stack in zip(scenes, stacks, strict=True)
            if {*stack.bands} > {*usual.bands}
        ]
        return usual

    def select(self, scene: Scene) -> Scene:
        """The scene that `read_stack` gives these bands of, in this order."""
        if scene.is_picture != self.is_picture:
            wanted = "8-bit pictures" if self.is_picture else "reflectances or counts"
            raise InputError(f"{scene.name}: holds {scene.bands[0].dtype}, and the model is for {wanted}")
        named = _named(scene)
        if not self.bands or (scene.bands[0].palette and self.bands == RGB):
            return replace(scene, colour=colour_of(scene))
        # A band with no name is known only by its place in a file just like the model's.
        is_by_place = any(name.startswith("band ") for name in self.bands)
        if not {*self.bands} <= {*named} or (is_by_place and len(named) != len(self.bands)):
            raise InputError(
                f"{scene.name}: has {len(named)} bands ({', '.join(named)}) where {len(self.bands)} are needed "
                f"({', '.join(self.bands)}); --bands or --sensor can name them"
            )
        return replace(scene, colour=Colour(tuple(named[name] for name in self.bands), (), "a model's bands"))

    def gain(self, level: float, usual: float) -> float:
        """What turns values of mean size `level` into `usual` ones: reflectance comes as 0 to 1 or 0 to 10,000."""
        if self.is_picture or not level or (self.bands and "red" not in self.bands):
            return 1
        gains = (_REFLECTANCE_COUNTS, 1 / _REFLECTANCE_COUNTS)
        return next((gain for gain in gains if 0.05 < level * gain / usual < 8), 1)


def _named(scene: Scene) -> dict[str, Band]:
    if scene.colour and (scene.bands[0].palette or scene.colour.description.startswith("as chosen")):
        chosen = scene.colour.bands * (3 if scene.bands[0].palette else 1)
        return dict(zip(RGB if len(chosen) == 3 else ("band 1",), chosen, strict=True))
    names = [band.name for band in scene.bands]
    return {
        name if name and name != "other" and names.count(name) == 1 else f"band {place}": band
        for place, (name, band) in enumerate(zip(names, scene.bands, strict=True), start=1)
    }


def scaled(scene: Scene, gain: float) -> Scene:
    """A selected scene whose values are `gain` times as large."""
    colour = colour_of(scene)
    bands = tuple(replace(band, scale=band.scale * gain, offset=band.offset * gain) for band in colour.bands)
    return replace(scene, colour=replace(colour, bands=bands))


def read_stack(mosaic: Mosaic, box: Box, with_margins: bool = False) -> tuple[NDArray, Mask]:
    """As `MosaicReader.values`. Where there is no data, pictures are black and other values NaN."""
    values, valid = MosaicReader(mosaic).values(box, with_margins)
    if values.dtype != np.uint8:
        values[:, ~valid] = np.nan
    return values, valid


def level_of(values: NDArray) -> float:
    """The mean size of the values that are there."""
    finite = values[np.isfinite(values)]
    return float(np.abs(finite).mean(dtype=np.float64)) if finite.size else 0.0
