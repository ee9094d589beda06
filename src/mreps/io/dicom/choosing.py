"""Which series of a folder the user means."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import (
    survey,
)
from mreps.io.files import Source, existing
from mreps.io.names import kind_of


def find_series(source: Source | Iterable[Source] | Series, choice: str | None = None) -> Series:
    """Return the one series of a folder or list, or the one that a slice belongs to.

    Among several, `choice` is a series' number, description or UID.
    """
    if isinstance(source, Series):
        return source
    path = existing(source) if isinstance(source, str | os.PathLike) else None
    if path and path.is_file():
        return _series_beside(path)
    contents, name = survey(source), path or "The list of files"
    found = contents.series
    if not found:
        damaged = f" ({len(contents.damaged)} files are damaged)" if contents.damaged else ""
        raise InputError(f"{name} holds no DICOM image series{damaged}. Give the folder with the slices.")
    if choice is not None:
        wanted = str(choice).casefold()
        found = tuple(s for s in found if wanted in (s.number, s.uid, s.description.casefold()))
    if len(found) == 1:
        return found[0]
    if not found:
        raise InputError(f"{name} has no series {choice!r}. Choose one of: {listed(contents.series)}.")
    if len({series.number for series in found}) == len(found):
        raise InputError(
            f"{name} holds {len(found)} series: {listed(found)}. Choose one with --series NUMBER."
        )
    examples = listed(f"{series} as in {series.files[0]}" for series in found)
    raise InputError(f"{name} holds {len(found)} series: {examples}. Give one slice of the one you want.")


def series_of(source: Any, choice: str | None = None) -> Series | None:
    """As `find_series`, but None for a source that is neither a folder nor DICOM."""
    is_path = isinstance(source, str | os.PathLike)
    if isinstance(source, Series) or (is_path and kind_of(source) in ("dicom", "folder")):
        return find_series(source, choice)
    return None


def _series_beside(path: Path) -> Series:
    contents = survey(path.parent, recursive=False)
    for series in contents.series:
        if path in series.files:
            return series
    if path in contents.damaged:
        raise InputError(f"{path} is a damaged or cut-off DICOM file. Copy or export it again.")
    raise InputError(f"{path} is not a slice of a DICOM image series. Give the folder with the slices.")
