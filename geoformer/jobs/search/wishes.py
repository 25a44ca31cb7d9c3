"""A sentence as the separate things that it asks for."""

import re
from dataclasses import dataclass

from geoformer.jobs.search.scoring import Term

_AGAINST = r"\b(?:without|(?:far |away )+from|not? near|no)\b|没有|远离"
_BETWEEN = r"\b(?:with|near(?:by)?|(?:next|close) to|beside|by|and|but|along|around|at|in|on)\b"
_BETWEEN += r"|[,;、\uff0c]|附近[的有]?|旁边[的有]?|靠近"
_FILLER = r"^(?:(?:a|an|the|some|any|many|several|lots of|plenty of|somewhere|anywhere|find|show me)(?: |$))+"
_VAGUE = ("place", "places", "area", "areas", "spot", "neighbourhood", "neighborhood")


@dataclass(frozen=True)
class Wish:
    """One thing to have or to avoid: a `phrase`, which is empty for a picture, and its `term` for tiles."""

    phrase: str
    is_wanted: bool = True
    term: Term | None = None

    @property
    def words(self) -> str:
        """Without "a" or "the", which help CLIP and hinder the text model."""
        return re.sub(_FILLER, "", self.phrase.lower())


def wishes_of(sentence: str) -> list[Wish]:
    """As in: a park, with cafes, and no motorway."""
    wishes, is_wanted = [], True
    for at, part in enumerate(re.split(f"({_AGAINST}|{_BETWEEN})", sentence.lower())):
        if at % 2:  # "no a and b" keeps its "no"
            is_wanted = not re.fullmatch(_AGAINST, part) and (is_wanted or part not in ("and", ","))
        else:
            phrases = [part] if is_wanted else part.split(" or ")
            wishes += [Wish(phrase.strip(" .?!"), is_wanted) for phrase in phrases]
    wishes = [wish for wish in wishes if any(map(str.isalnum, wish.words)) and wish.words not in _VAGUE]
    return wishes if any(wish.is_wanted for wish in wishes) else [Wish(sentence)]
