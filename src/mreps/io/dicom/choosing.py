"""Which series of a folder the user means, and which of its volumes."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import Contents, survey
from mreps.io.files import Source, existing
from mreps.io.names import kind_of

_VOLUMES = re.compile(r"(.*):\s*(all|\d+(?:\s*,\s*\d+)*)")


def find_series(source: Source | Iterable[Source] | Series, choice: str | None = None) -> Series:
    """Return the first of `find_volumes`, on whose slices results are written."""
    return find_volumes(source, choice)[0]


def find_volumes(source: Source | Iterable[Source] | Series, choice: str | None = None) -> list[Series]:
    """Return the channels of the one series in a folder or list, or of the one that a file belongs to."""
    if isinstance(source, Series):
        return [source]
    path = existing(source) if isinstance(source, str | os.PathLike) else None
    if path and path.is_file():
        return _volumes_beside(path, choice)
    contents, name = survey(source), path or "The list of files"
    if not (found := contents.series or contents.doses):
        raise InputError(f"{name} holds no DICOM image series{_why_not(contents)}")
    return chosen_volumes(found, choice, name)


def volumes_in(source: Any, choice: str | None = None) -> list[Series]:
    """As `find_volumes`, but none for a source that is neither a folder nor DICOM."""
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, Series) or (is_path and kind_of(source) in ("dicom", "folder")):
        return find_volumes(source, choice)
    return []


def chosen_volumes(every: Sequence[Series], choice: str | None, name: object) -> list[Series]:
    """`choice` is a series' number, description or UID, then perhaps volumes: "5", "5:2", "5:1,2", "5:all".

    Unasked, only contrasts of one moment, such as echoes, are taken together.
    """
    wanted = str(choice or "").strip().casefold()
    found, numbers = _named(every, wanted), ""
    if not found and (parts := _VOLUMES.fullmatch(wanted)):
        found, numbers = _named(every, parts[1].strip()), parts[2]
    if len(set(map(_identity, found))) > 1:
        raise InputError(f"{name} holds {len(found)} series: {_how_to_choose(found)}")
    if numbers and numbers != "all":
        by_number = {series.volume or 1: series for series in found}
        places = [int(number) for number in numbers.split(",")]
        found = [by_number[place] for place in places] if set(places) <= set(by_number) else []
    if not found:
        raise InputError(f"{name} has no series {choice!r}. Choose one of: {listed(every)}.")
    if len(found) > 1 and not numbers and not found[0].is_contrast:
        series = found[0].number or found[0].uid
        raise InputError(
            f"{name} holds {len(found)} volumes of one series: {listed(found)}. "
            f"Choose one with --series {series}:1, or take them as channels with --series {series}:all."
        )
    return found


def _named(every: Sequence[Series], wanted: str) -> list[Series]:
    return [s for s in every if wanted in ("", s.number, s.uid, s.description.casefold())]


def _identity(series: Series) -> object:
    return series.uid, series.folder


def _how_to_choose(found: Sequence[Series]) -> str:
    if len({series.number for series in found}) == len(set(map(_identity, found))):
        return f"{listed(found)}. Choose one with --series NUMBER."
    examples = listed(f"{series} as in {series.files[0]}" for series in found)
    return f"{examples}. Give one slice of the one you want."


def _why_not(contents: Contents) -> str:
    if contents.damaged:
        return f" ({len(contents.damaged)} files are damaged). Copy or export it again."
    return f". {min(contents.unused.values(), default='Give the folder with the slices.')}"


def _volumes_beside(path: Path, choice: str | None) -> list[Series]:
    contents = survey(path.parent, recursive=False)
    every = [*contents.series, *contents.doses]
    if own := [series for series in every if path in series.files]:
        parts = _VOLUMES.fullmatch(str(choice).strip().casefold())
        if parts and own[0].volume:
            own = [series for series in every if _identity(series) == _identity(own[0])]
        return chosen_volumes(own, f":{parts[2]}" if parts and own[0].volume else None, path)
    if path in contents.damaged:
        raise InputError(f"{path} is a damaged or cut-off DICOM file. Copy or export it again.")
    raise InputError(
        contents.unused.get(path)
        or f"{path} is not a slice of a DICOM image series. Give the folder with the slices."
    )
