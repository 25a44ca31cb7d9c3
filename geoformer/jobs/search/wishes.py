"""A sentence as the separate things that it asks for."""

import re
from dataclasses import dataclass

from geoformer.jobs.search.scoring import Term

_AGAINST = r"\b(?:without|(?:far |away )+from|not? near|no)\b|没有|远离"
_BETWEEN = r"\b(?:with|near(?:by)?|(?:next|close) to|beside|by|and|but|along|around|at|in|on)\b|[,;、\uff0c]|附近[的有]?|旁边[的有]?|靠近"
_FILLER = r"^(?:(?:a|an|the|some|any|many|several|lots of|plenty of|somewhere|anywhere|find|show me)(?: |$))+"
_VAGUE = ("place", "places", "area", "areas", "spot", "neighbourhood", "neighborhood")


@dataclass(frozen=True)
class Wish:
    """One thing to have or to avoid: `words` for POIs and photos, a `term` for tiles, or both."""

    words: str | None
    is_wanted: bool = True
    term: Term | None = None


def wishes_of(sentence: str) -> list[Wish]:
    """As in: a park, with cafes, and no motorway."""
    wishes, is_wanted = [], True
    for at, part in enumerate(re.split(f"({_AGAINST}|{_BETWEEN})", sentence.lower())):
        if at % 2:  # "no a and b" keeps its "no"
            is_wanted = not re.fullmatch(_AGAINST, part) and (is_wanted or part not in ("and", ","))
        elif any(map(str.isalnum, words := re.sub(_FILLER, "", part.strip(" .?!")))) and words not in _VAGUE:
            wishes += [Wish(each, is_wanted) for each in (words.split(" or ") if not is_wanted else [words])]
    return wishes if any(wish.is_wanted for wish in wishes) else [Wish(sentence.lower())]
