"""Reading DICOM headers quickly, and without quoting them in messages."""

import re
import warnings
from collections.abc import Iterator, MutableSequence, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

import numpy as np

from mreps.base.arrays import Array
from mreps.io.files import reading

_PIXELS, _ROI_CONTOURS = 0x7FE00008, 0x30060039
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ASCII = ("CS", "DS", "IS", "TM", "DT", "UI")  # in every character set


@contextmanager
def reading_dicom(source: object) -> Iterator[None]:
    """As `reading`, and without pydicom's warnings, which quote values such as patients' names."""
    with reading(source, "DICOM file", private=True), warnings.catch_warnings(action="ignore"):
        yield


def read_header(source: Path | IO[bytes]) -> Any:
    """Return the data set up to its pixels or contours. An open file is left at their tag."""
    from pydicom.filereader import read_partial

    if isinstance(source, Path):
        with source.open("rb") as file:
            return read_header(file)
    return read_partial(
        cast(BinaryIO, source), lambda tag, *_: int(tag) >= _PIXELS or int(tag) == _ROI_CONTOURS, force=True
    )


def modality_of(path: Path) -> str:
    """Return a DICOM file's modality; "" if it gives none, or what no modality looks like."""
    with reading_dicom(path):
        modality = text(read_header(path), "Modality")
    return modality if re.fullmatch("[A-Z]{2,16}", modality) else ""


def read_whole(source: Path | IO[bytes]) -> Any:
    """Return the data set; raise ValueError for a cut-off file, of which pydicom reads what there is."""
    import pydicom

    dataset = pydicom.dcmread(source, force=True)
    for tag in dataset.keys():  # noqa: SIM118 (iterating the data set would convert its elements)
        element: Any = dataset.get_item(tag, keep_deferred=True)
        if element.is_raw and element.length not in (_UNDEFINED_LENGTH, len(element.value or b"")):
            raise ValueError("it ends early")
    return dataset


def text(dataset: Any, keyword: str) -> str:
    """Return a value as text, or "" if there is none. Plain values are spared pydicom's slow conversion."""
    tag, kind = _entry(keyword)
    element = dataset.get_item(tag)
    if element is None:
        return ""
    if kind == "US" and element.is_raw and element.length == 2:
        return str(int.from_bytes(element.value, "little" if element.is_little_endian else "big"))
    value = element.value if kind in _ASCII and element.is_raw else dataset[tag].value
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    if isinstance(value, MutableSequence):
        return "\\".join(map(str, value))
    return "" if value is None else str(value).strip()


def numbers(dataset: Any, keyword: str) -> Array:
    """Return a value's numbers; none if it is absent or empty."""
    values = text(dataset, keyword)
    return np.array(values.split("\\") if values else [], dtype=float)


def number(dataset: Any, keyword: str, otherwise: float) -> float:
    return float(text(dataset, keyword).partition("\\")[0] or otherwise)


def items(dataset: Any, keyword: str) -> Sequence[Any]:
    """Return a sequence's items; none if it is absent."""
    tag = _entry(keyword)[0]
    return () if dataset.get_item(tag) is None else dataset[tag].value or ()


def holder(header: Any, frame: int | None, group: str) -> Any:
    """Return the data set that has a frame's attributes of this functional group."""
    if frame is not None:
        own = items(header, "PerFrameFunctionalGroupsSequence")[frame : frame + 1]
        for groups in (*own, *items(header, "SharedFunctionalGroupsSequence")):
            if found := items(groups, group):
                return found[0]
    return header


@cache
def _entry(keyword: str) -> tuple[Any, str]:
    """Return a keyword's tag and its value representation."""
    from pydicom.datadict import dictionary_VR
    from pydicom.tag import Tag

    return Tag(keyword), dictionary_VR(keyword)
