"""Find the image series and structure sets among a clinic's files, from their headers alone."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.base.errors import InputError
from mreps.imaging.volume import Modality
from mreps.io.files import Source, existing, kind_of, listed, reading

_MODALITIES: dict[str, Modality] = {"CT": "ct", "MR": "mr"}
_NOT_SCANS = ("RTDOSE", "RTIMAGE", "SEG")
_PIXELS, _ROI_CONTOURS = 0x7FE00008, 0x30060039
_SAME_GEOMETRY = 1e-3


@dataclass(frozen=True, eq=False)
class Slice:
    path: Path
    frame: int | None  # its place in a multi-frame file, from 0
    class_uid: str
    instance_uid: str
    position: Array  # the centre of its first pixel
    slope: float
    intercept: float


@dataclass(frozen=True, eq=False)
class Series:
    """Parallel slices of one size, in order along their normal."""

    uid: str
    number: str
    description: str
    modality: str
    frame_uid: str
    size: tuple[int, int]  # columns, rows
    steps: Array  # (2, 3): from one column to the next, and from one row to the next
    slices: tuple[Slice, ...]

    @property
    def normal(self) -> Array:
        return unit(np.cross(*self.steps))

    @property
    def positions(self) -> Array:
        return np.array([part.position for part in self.slices])

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(part.path for part in self.slices))

    @property
    def folder(self) -> Path:
        return self.slices[0].path.parent

    @property
    def scan_modality(self) -> Modality | None:
        return _MODALITIES.get(self.modality)

    def __str__(self) -> str:
        described = f' "{self.description}"' if self.description else ""
        return f"{self.number or self.uid}{described} ({self.modality}, {len(self.slices)} slices)"


@dataclass(frozen=True)
class StructureSet:
    path: Path
    label: str
    series_uids: tuple[str, ...]
    frame_uids: tuple[str, ...]

    def refers_to(self, series: Series) -> bool:
        """Go by the series that it names, or by its frame of reference if it names none."""
        return series.uid in self.series_uids if self.series_uids else series.frame_uid in self.frame_uids


@dataclass(frozen=True)
class Contents:
    series: tuple[Series, ...]
    structure_sets: tuple[StructureSet, ...]
    damaged: tuple[Path, ...]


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


def numbers(dataset: Any, tag: int) -> Array:
    """Return a decimal string's values, many times faster than pydicom converts them."""
    element = dataset.get_item(tag)
    value = None if element is None else element.value
    if isinstance(value, bytes):
        text = value.strip(b" \0")
        value = text.split(b"\\") if text else None
    return np.array([] if value is None else value, dtype=float).reshape(-1)


def survey(source: Source | Iterable[Source], *, recursive: bool = True) -> Contents:
    """List what a folder, a file or some files hold. Anything that is not DICOM is passed over."""
    parts: list[Series] = []
    structure_sets, damaged = [], []
    for path in _files(source, recursive):
        try:
            if kind_of(path) == "dicom":
                with reading_dicom(path):
                    header = read_header(path)
                    if header.get("Modality") == "RTSTRUCT":
                        structure_sets.append(_structure_set(path, header))
                    else:
                        parts += _slices(path, header)
        except InputError:
            damaged.append(path)
    return Contents(_stacked(parts), tuple(structure_sets), tuple(damaged))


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


def _files(source: Source | Iterable[Source], recursive: bool) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return [Path(path) for path in source]
    root, found = existing(source), []
    if not root.is_dir():
        return [root]
    seen: set[Path] = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(name for name in inner if recursive and not name.startswith("."))
        found += [Path(folder, name) for name in sorted(names) if not name.startswith(".")]
    return found


def _text(dataset: Any, keyword: str) -> str:
    value = dataset.get(keyword)
    return "" if value is None else str(value).strip()


def _structure_set(path: Path, header: Any) -> StructureSet:
    frames = header.get("ReferencedFrameOfReferenceSequence", [])
    studies = [study for frame in frames for study in frame.get("RTReferencedStudySequence", [])]
    series = [series for study in studies for series in study.get("RTReferencedSeriesSequence", [])]
    frame_uids = [_text(frame, "FrameOfReferenceUID") for frame in frames]
    frame_uids += [
        _text(roi, "ReferencedFrameOfReferenceUID") for roi in header.get("StructureSetROISequence", [])
    ]
    return StructureSet(
        path,
        _text(header, "StructureSetLabel"),
        tuple(filter(None, (_text(item, "SeriesInstanceUID") for item in series))),
        tuple(filter(None, dict.fromkeys(frame_uids))),
    )


def _slices(path: Path, header: Any) -> Iterator[Series]:
    """Yield each placed frame of a file as a series of one slice."""
    modality = _text(header, "Modality")
    if modality in _NOT_SCANS or "Rows" not in header or "LOCALIZER" in (header.get("ImageType") or ()):
        return
    frames = header.get("PerFrameFunctionalGroupsSequence")
    for frame in range(len(frames)) if frames else [None]:
        position = numbers(_holder(header, frame, "PlanePositionSequence"), 0x00200032)
        cosines = numbers(_holder(header, frame, "PlaneOrientationSequence"), 0x00200037)
        spacing = numbers(
            _holder(header, frame, "PixelMeasuresSequence"), 0x00280030
        )  # rows apart, then columns
        if not (position.size and cosines.size and spacing.size):
            continue
        rescale = _holder(header, frame, "PixelValueTransformationSequence")
        slope, intercept = [*numbers(rescale, 0x00281053), 1.0][0], [*numbers(rescale, 0x00281052), 0.0][0]
        steps = unit(cosines.reshape(2, 3)) * spacing[::-1].reshape(2, 1)
        if not np.isfinite([*position, *steps.flat, slope, intercept]).all() or not np.cross(*steps).any():
            raise ValueError("its geometry is not numbers")
        uids = _text(header, "SOPClassUID"), _text(header, "SOPInstanceUID")
        yield Series(
            _text(header, "SeriesInstanceUID"),
            _text(header, "SeriesNumber"),
            _text(header, "SeriesDescription"),
            modality,
            _text(header, "FrameOfReferenceUID"),
            (int(header.Columns), int(header.Rows)),
            steps,
            (Slice(path, frame, *uids, position.reshape(3), float(slope), float(intercept)),),
        )


def _holder(header: Any, frame: int | None, group: str) -> Any:
    """Return the data set that has a frame's attributes of this functional group."""
    if frame is not None:
        shared = header.get("SharedFunctionalGroupsSequence", [])
        for groups in (header.PerFrameFunctionalGroupsSequence[frame], *shared):
            if groups.get(group):
                return groups.get(group)[0]
    return header


def _stacked(parts: list[Series]) -> tuple[Series, ...]:
    """Join slices of one series and geometry. Copies count once, and a lone slice is no series."""
    stacks: dict[object, list[list[Series]]] = defaultdict(list)
    for part in parts:
        similar = stacks[part.uid, part.size]
        stack = next((s for s in similar if np.abs(s[0].steps - part.steps).max() < _SAME_GEOMETRY), None)
        if stack is None:
            similar.append([part])
        else:
            stack.append(part)
    found = []
    for stack in (stack for similar in stacks.values() for stack in similar):
        every, normal = (part.slices[0] for part in reversed(stack)), stack[0].normal
        slices = {(part.instance_uid, *part.position): part for part in every}.values()
        if len(slices) > 1:
            ordered = sorted(slices, key=lambda part: float(part.position @ normal))
            found.append(replace(stack[0], slices=tuple(ordered)))
    return tuple(found)
