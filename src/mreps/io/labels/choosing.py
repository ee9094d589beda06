"""Decide which of a file's segments, ROIs, label values or curves is which organ."""

import re
from collections.abc import Iterable, Sequence

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.files import Note
from mreps.io.organs import Wanted, contradicts, match_organ
from mreps.io.standards import identify

_WHITE = 255  # the value of a mask saved as a picture
_UNNAMED = re.compile(r"Segment_\d+")
_PLACE = re.compile(r"([-_ .]+(\d+|top|middle|mid|bottom|contours?|curves?|axial|coronal|sagittal))+$", re.I)


class MissingOrgans(InputError):
    """A source holds none of the organs that were asked for."""


def report_missing(
    source: object, organs: Sequence[Wanted], found: Iterable[str], present: str, note: Note
) -> None:
    """Note each organ that was not found; raise MissingOrgans if none was."""
    names = set(found)
    missing = [o.name if o.value is None else f"{o.name} ({o.value})" for o in organs if o.name not in names]
    if not names:
        raise MissingOrgans(
            f"{source} has no {listed(missing)}. It holds {present}; name one with --organ NAME=VALUE."
        )
    if missing:
        note(f"{source} has no {listed(missing)}; it holds {present}.")


def by_name(organs: Sequence[Wanted], names: Sequence[str]) -> dict[str, int]:
    """Return, for each organ that is there, its place among the names."""
    places = {organ.name: match_organ(organ, names) for organ in organs}
    return {name: place for name, place in places.items() if place is not None}


def by_name_or_value(
    organs: Sequence[Wanted], names: Sequence[str], values: Sequence[int | None], file_name: str
) -> dict[str, int]:
    """As `by_name`; a label value finds a segment only if no name says otherwise."""
    if len(names) == 1 and _UNNAMED.fullmatch(names[0]):  # it says no more than a plain mask
        return dict.fromkeys(by_value(organs, [values[0] or 1], file_name), 0) or by_name(organs, names)
    places = by_name(organs, names)
    free = [k for k in range(len(names)) if k not in places.values()]
    for organ in organs:
        if organ.name in places or not isinstance(organ.value, int):
            continue
        fitting = [k for k in free if values[k] == organ.value and not contradicts(organ.name, names[k])]
        if len(fitting) > 1:
            raise InputError(
                f"The value {organ.value} is used in several layers, by {listed(names[k] for k in fitting)}. "
                f"Give the segment's name, as in --organ '{organ.name}={names[fitting[0]]}'."
            )
        if fitting:
            places[organ.name] = fitting[0]
    return places


def by_value(organs: Sequence[Wanted], values: Sequence[float], file_name: str) -> dict[str, float]:
    """Return each organ's value in a plain label map. A mask of one value can stand for one organ."""
    chosen: dict[str, float] = {
        organ.name: organ.value for organ in organs if isinstance(organ.value, int) and organ.value in values
    }
    if len(values) != 1:
        return chosen
    if named := by_name(organs, [file_name]):
        return dict.fromkeys(named, values[0])
    if any(contradicts(organ.name, file_name) for organ in organs):
        return {}
    if len(organs) == 1 and not chosen:
        binary = values[0] == _WHITE or not float(values[0]).is_integer()
        if binary or not isinstance(organs[0].value, int):
            return {organs[0].name: values[0]}
    return chosen


def curves_by_organ(organs: Sequence[Wanted], curves: Sequence[Sequence[str]]) -> list[str | None]:
    """Return each curve's organ, by the first of its names that says so: "bladder top", "Bladder_2".

    If one organ is wanted and no curve is named after any, all are its.
    """
    owners = [_owner(organs, names) for names in curves]
    if len(organs) == 1 and not any(owners):
        return [organs[0].name] * len(curves)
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
