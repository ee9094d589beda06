"""How the name of an organ is matched to the names in a file."""

import re
from collections.abc import Sequence
from typing import Protocol

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.standards import identify, words_of

_NO_ORGAN = re.compile(r"body|external|skin|(couch|isocent|[gcip]tv).*", re.IGNORECASE)


class Wanted(Protocol):
    """An organ to look for in a file: its name, and its label value or its name there."""

    @property
    def name(self) -> str: ...

    @property
    def value(self) -> int | str | None: ...


class Stated:
    """Marks a value that the user gave for these very files, and not one that a prior remembers.

    Only such a value picks an ROI by its number, or says which organ a mask of 0 and 1 is. Storing it
    drops the mark.
    """


class _StatedNumber(int, Stated):
    pass


class _StatedText(str, Stated):
    pass


def stated(value: int | str | None) -> int | str | None:
    return value if value is None else _StatedText(value) if isinstance(value, str) else _StatedNumber(value)


def remembered(value: int | str | None) -> int | str | None:
    """Return the value without the mark `Stated`."""
    return value if value is None else str(value) if isinstance(value, str) else int(value)


def terms_of(value: int | str | None) -> list[int | str]:
    """Return the label values or names that a value unites: "1,2" gives two."""
    if not isinstance(value, str):
        return [] if value is None else [int(value)]
    return [int(term) if term.isdecimal() else term for term in map(str.strip, value.split(",")) if term]


def matches(name: str, candidates: Sequence[str]) -> list[int]:
    """Return the candidates that mean `name`: the same text, else but for case, punctuation or a synonym."""
    for key in (str, str.casefold, lambda text: "".join(words_of(text)), identify):
        wanted = key(name)
        if found := [
            index for index, candidate in enumerate(candidates) if wanted and key(candidate) == wanted
        ]:
            return found
    return []


def match_name(name: str, candidates: Sequence[str]) -> int | None:
    """Return the one of `matches`."""
    found = matches(name, candidates)
    if len(found) > 1:
        names = listed(repr(candidates[index]) for index in found)
        raise InputError(f"{name!r} could mean any of {names}. Give its exact name, or rename the others.")
    return found[0] if found else None


def match_organ(organ: Wanted, candidates: Sequence[str]) -> int | None:
    """Return which candidate is the organ, by the name given as its value or else by its own."""
    found = match_name(organ.value, candidates) if isinstance(organ.value, str) else None
    return match_name(organ.name, candidates) if found is None else found


def contradicts(name: str, other: str) -> bool:
    """Return whether the two names are plainly of different organs, or of different sides."""
    first, second = identify(name), identify(other)
    if first is None or second is None:
        return first is not None and bool(_NO_ORGAN.fullmatch(other))
    return first[0] != second[0] or {first[1], second[1]} == {"Left", "Right"}
