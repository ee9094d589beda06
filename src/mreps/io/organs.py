"""How the name of an organ is matched to the names in a file."""

from collections.abc import Sequence
from typing import Protocol

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.standards import identify, words_of


class Wanted(Protocol):
    """An organ to look for in a file: its name, and its label value or its name there."""

    @property
    def name(self) -> str: ...

    @property
    def value(self) -> int | str | None: ...


def match_name(name: str, candidates: Sequence[str]) -> int | None:
    """Return which candidate means `name`: the same text, else but for case, punctuation or a synonym."""
    for key in (str, str.casefold, lambda text: "".join(words_of(text)), identify):
        wanted = key(name)
        found = [index for index, candidate in enumerate(candidates) if wanted and key(candidate) == wanted]
        if len(found) > 1:
            names = listed(repr(candidates[index]) for index in found)
            raise InputError(
                f"{name!r} could mean any of {names}. Give its exact name, or rename the others."
            )
        if found:
            return found[0]
    return None


def match_organ(organ: Wanted, candidates: Sequence[str]) -> int | None:
    """Return which candidate is the organ, by the name given as its value or else by its own."""
    found = match_name(organ.value, candidates) if isinstance(organ.value, str) else None
    return match_name(organ.name, candidates) if found is None else found


def contradicts(name: str, other: str) -> bool:
    """Return whether the two names are plainly of different organs, or of different sides."""
    first, second = identify(name), identify(other)
    if first is None or second is None:
        return False
    return first[0] != second[0] or {first[1], second[1]} == {"Left", "Right"}
