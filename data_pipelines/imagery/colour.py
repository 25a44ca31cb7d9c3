"""Choosing the bands that make a colour picture."""

from collections.abc import Sequence
from dataclasses import replace

from data_pipelines.errors import InputError
from data_pipelines.imagery.scene import Band, Colour
from data_pipelines.imagery.sensors import band_code, common_name

AS_THEY_ARE = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
_GREY = ((1.0,), (1.0,), (1.0,))
# In order of preference. Without blue, some infrared in the green channel keeps vegetation green.
_RECIPES = (
    (("red", "green", "blue"), AS_THEY_ARE, "true colour"),
    (("red", "green", "nir"), ((1.0, 0.0, 0.0), (0.0, 0.85, 0.15), (0.0, 1.0, 0.0)), "simulated colour"),
    (("red", "nir"), ((1.0, 0.0), (0.85, 0.15), (1.0, 0.0)), "simulated colour"),
    (("pan",), _GREY, "grey"),
    (("gray",), _GREY, "grey"),
)


def choose_colour(scene: str, bands: Sequence[Band], wanted: str | None) -> tuple[tuple[Band, ...], Colour | None]:
    """The bands with their final names, and their colour picture if that can be known.

    `wanted` picks one band or three, by number, code or name; or else it names every band in order.
    """
    if wanted is not None:
        words = wanted.replace(",", " ").split()
        picked = [band for word in words if (band := _pick(word, bands))]
        if len(picked) == len(words) in (1, 3):
            return tuple(bands), _colour(picked, AS_THEY_ARE if len(picked) == 3 else _GREY, "as chosen")
        names = [common_name(word) for word in words]
        if len(names) != len(bands) or not all(names):
            titles = ", ".join(band.title for band in bands)
            raise InputError(
                f"{scene}: --bands {wanted} does not fit its {len(bands)} bands ({titles}); "
                "give the numbers of red, green and blue, or a name for every band"
            )
        bands = [replace(band, name=name) for band, name in zip(bands, names, strict=True)]

    for recipe, mix, kind in _RECIPES:
        if len(found := [band for name in recipe if (band := _pick(name, bands))]) == len(recipe):
            return tuple(bands), _colour(found, mix, kind)
    return tuple(bands), _colour(bands, _GREY, "grey") if len(bands) == 1 else None


def _pick(word: str, bands: Sequence[Band]) -> Band | None:
    if word.isdecimal() and len({band.path for band in bands}) == 1:
        return next((band for band in bands if band.index == int(word)), None)
    if code := band_code(f"b{word}" if word.isdecimal() else word):
        return next((band for band in bands if band_code(band.label) == code), None)
    return next((band for band in bands if band.name and band.name == common_name(word)), None)


def _colour(bands: Sequence[Band], mix: tuple[tuple[float, ...], ...], kind: str) -> Colour:
    return Colour(tuple(bands), mix, f"{kind} from {', '.join(band.title for band in bands)}")
