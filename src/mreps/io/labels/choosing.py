"""Decide which of a file's segments, ROIs, label values or curves is which organ."""

import re
from collections.abc import Iterable, Sequence

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.marks import UNNAMED
from mreps.io.files import Note, ignore
from mreps.io.organs import Stated, Wanted, contradicts, match_organ, matches, terms_of
from mreps.io.standards import identify

_WHITE = 255  # the value of a mask saved as a picture
_DEFAULT_NAME = re.compile(r"(segment(ation)?|label|mask|roi|structure)[-_ ]*\d*", re.I)
_PLACE = re.compile(r"([-_ .]+(\d+|top|middle|mid|bottom|contours?|curves?|axial|coronal|sagittal))+$", re.I)


class MissingOrgans(InputError):
    """A source holds none of the organs that were asked for."""

    empty = False  # it holds no other either


def report_missing(
    source: object,
    organs: Sequence[Wanted],
    found: Iterable[str],
    present: str,
    note: Note,
    empty: bool = False,
) -> None:
    """Note each organ that was not found; raise MissingOrgans if none was."""
    names = set(found)
    missing = [o.name if o.value is None else f"{o.name} ({o.value})" for o in organs if o.name not in names]
    if not names:
        error = MissingOrgans(
            f"{source} has no {listed(missing)}. It holds {present}; name one with --organ NAME=VALUE."
        )
        error.empty = empty
        raise error
    if missing and UNNAMED not in names:
        note(f"{source} has no {listed(missing)}; it holds {present}.")


def require_named(source: object, organs: Sequence[Wanted], found: Iterable[str]) -> None:
    """Ask which organ is meant, if a drawing was found that does not say."""
    if UNNAMED in (names := set(found)):
        possible = listed(organ.name for organ in organs if organ.name not in names)
        raise InputError(
            f"{source} does not say which organ it shows: {possible}. "
            "Name the segment or the file after its organ, or ask for that one alone with --organ NAME=1."
        )


def by_name(organs: Sequence[Wanted], names: Sequence[str]) -> dict[str, int]:
    """Return, for each organ that is there, its place among the names."""
    places = {organ.name: match_organ(organ, names) for organ in organs}
    return {name: place for name, place in places.items() if place is not None}


def by_name_or_number(
    organs: Sequence[Wanted],
    names: Sequence[str],
    numbers: Sequence[int | None],
    file_name: str,
    note: Note = ignore,
    *,
    serial: bool = False,
) -> dict[str, list[int]]:
    """Return the places of each organ's segments or ROIs. A number finds one only if no name says otherwise.

    The numbers are label values, or else `serial`: those mean something else in every file, so they count
    only if the user has just stated them. A lone drawing that could be several of the organs is `UNNAMED`.
    """
    if len(names) == 1 and _DEFAULT_NAME.fullmatch(names[0]) and not by_name(organs, names):
        return {name: [0] for name in lone_organ(organs, file_name)}
    named = {organ.name: _named(organ, names, numbers) for organ in organs}
    taken = {place for places in named.values() for place in places}
    chosen: dict[str, list[int]] = {}
    for organ in organs:
        counts = isinstance(organ.value, Stated) or not serial
        terms, places = terms_of(organ.value), named[organ.name]
        if len(terms) > 1 and not matches(str(organ.value), names):
            parts = [k for term in terms for k in _meant(organ, term, names, numbers, counts)]
            if set(places) <= set(parts):
                places = _noting_absent(organ, parts, len(terms), note)
        elif terms and (not places or str(terms[0]).startswith("#")):
            fitting = _meant(organ, terms[0], names, numbers, counts)
            places = [k for k in fitting if places or k not in taken]
        if serial and places and places != named[organ.name]:
            note(f"The {organ.name} is {listed(f'{names[k]!r} (number {numbers[k]})' for k in places)}.")
        chosen |= {organ.name: places} if places else {}
    open_organs = [organ for organ in organs if not named[organ.name]]
    free = [k for k, name in enumerate(names) if k not in taken and not identify(name)]
    for organ in open_organs if len(open_organs) > 1 and len(free) == 1 else ():
        said = isinstance(organ.value, Stated) and not _DEFAULT_NAME.fullmatch(names[free[0]])
        if chosen.get(organ.name) == free and isinstance(organ.value, int) and not said:
            chosen[UNNAMED] = chosen.pop(organ.name)
    return chosen


def _named(organ: Wanted, names: Sequence[str], numbers: Sequence[int | None]) -> list[int]:
    """Return the place of the name given as the organ's value, or else of its own. A number settles a tie."""
    for name in (organ.value, organ.name) if isinstance(organ.value, str) else (organ.name,):
        found = matches(name, names)
        given = {
            str(term).lstrip("#") for term in terms_of(organ.value) if isinstance(organ.value, Stated | str)
        }
        found = (found[1:] and [k for k in found if str(numbers[k]) in given]) or found
        if len(found) > max(len(given), 1):
            raise InputError(
                f"{name!r} could mean any of {listed(f'{names[k]!r} (number {numbers[k]})' for k in found)}. "
                f"Give its exact name or its number, as in --organ '{organ.name}={numbers[found[0]]}'."
            )
        if found:
            return found
    return []


def _meant(
    organ: Wanted, term: int | str, names: Sequence[str], numbers: Sequence[int | None], counts: bool
) -> list[int]:
    """Return the places that one term of a value stands for: a name, a number, or "#" and a number."""
    if isinstance(term, str):
        forced = [k for k, number in enumerate(numbers) if term == f"#{number}"]
        return forced or matches(term, names)
    fitting = [k for k, number in enumerate(numbers) if counts and number == term]
    fitting = [k for k in fitting if not contradicts(organ.name, names[k])]
    if len(fitting) > 1:
        raise InputError(
            f"The value {term} is used in several layers, by {listed(names[k] for k in fitting)}. "
            f"Give the segment's name, as in --organ '{organ.name}={names[fitting[0]]}'."
        )
    return fitting


def _noting_absent(organ: Wanted, parts: list[int], asked: int, note: Note) -> list[int]:
    if 0 < len(parts) < asked:
        note(f"Only {len(parts)} of the {asked} parts of the {organ.name} ({organ.value}) are there.")
    return parts


def by_value(
    organs: Sequence[Wanted], values: Sequence[float], file_name: str, note: Note = ignore
) -> dict[str, list[float]]:
    """Return each organ's values in a plain label map. A mask of one value can stand for one organ.

    A mask of 0 and 1 that could be several of the organs is `UNNAMED`, unless the user has just stated
    which has the value 1.
    """
    chosen: dict[str, list[float]] = {}
    for organ in organs:
        terms = [
            int(term)
            for term in (str(term).lstrip("#") for term in terms_of(organ.value))
            if term.isdecimal()
        ]
        if there := _noting_absent(organ, [term for term in terms if term in values], len(terms), note):
            chosen[organ.name] = [*there]
    if len(values) != 1:
        return chosen
    lone = {name: list(values) for name in lone_organ(organs, file_name)}
    if not lone or by_name(organs, [file_name]):
        return lone
    binary = values[0] == _WHITE or not float(values[0]).is_integer()
    if len(organs) == 1:
        numbered = any(isinstance(term, int) for term in terms_of(organs[0].value))
        return chosen or (lone if binary or not numbered else {})
    if values[0] != 1:
        return chosen or (lone if binary else {})
    if chosen and all(isinstance(organ.value, Stated) for organ in organs if organ.name in chosen):
        note(f"The only label value is 1, which was taken for the {listed(chosen)}, as asked.")
        return chosen
    return lone


def lone_organ(organs: Sequence[Wanted], file_name: str) -> list[str]:
    """Return whose a file's one unnamed shape is: by the file's name, or the only organ's, or `UNNAMED`."""
    if named := by_name(organs, [file_name]):
        return list(named)
    if any(contradicts(organ.name, file_name) for organ in organs):
        return []
    return [organs[0].name if len(organs) == 1 else UNNAMED]


def curves_by_organ(organs: Sequence[Wanted], curves: Sequence[Sequence[str]]) -> list[str | None]:
    """Return each curve's organ, by the first of its names that says so: "bladder top", "Bladder_2".

    If no curve is named after any organ, all are the only organ's, or `UNNAMED`.
    """
    owners = [_owner(organs, names) for names in curves]
    if not any(owners):
        return [*lone_organ(organs, "")] * len(curves)
    return [owner if any(owner == organ.name for organ in organs) else None for owner in owners]


def _owner(organs: Sequence[Wanted], names: Iterable[str]) -> str | None:
    """Return the wanted or standard organ that is named, if one is."""
    for name in names:
        for spelling in (name, _PLACE.sub("", name)):
            if named := by_name(organs, [spelling]):
                return next(iter(named))
            if identify(spelling):
                return spelling
    return None
