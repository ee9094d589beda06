"""Reading DICOM headers quickly, and without quoting them in messages."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from mreps.base.arrays import Array
from mreps.io.files import reading

_PIXELS, _ROI_CONTOURS = 0x7FE00008, 0x30060039
_UNDEFINED_LENGTH = 0xFFFFFFFF


@contextmanager
def reading_dicom(source: object) -> Iterator[None]:
    """As `reading`, and without pydicom's warnings, which quote values such as patients' names."""
    with reading(source, "DICOM file", private=True), warnings.catch_warnings(action="ignore"):
        yield


def read_header(path: Path) -> Any:
    """Return the data set up to its pixels or contours."""
    from pydicom.filereader import read_partial

    with path.open("rb") as file:
        return read_partial(
            file, lambda tag, *_: int(tag) >= _PIXELS or int(tag) == _ROI_CONTOURS, force=True
        )


def read_whole(source: Path | IO[bytes]) -> Any:
    """Return the data set; raise ValueError for a cut-off file, of which pydicom reads what there is."""
    import pydicom

    dataset = pydicom.dcmread(source, force=True)
    for tag in dataset.keys():  # noqa: SIM118 (iterating the data set would convert its elements)
        element: Any = dataset.get_item(tag, keep_deferred=True)
        if element.is_raw and element.length not in (_UNDEFINED_LENGTH, len(element.value or b"")):
            raise ValueError("it ends early")
    return dataset


def numbers(dataset: Any, tag: int) -> Array:
    """Return a decimal string's values, many times faster than pydicom converts them."""
    element = dataset.get_item(tag)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        text = value.strip(b" \0")
        value = text.split(b"\\") if text else None
    return np.array([] if value is None else value, dtype=float).reshape(-1)
