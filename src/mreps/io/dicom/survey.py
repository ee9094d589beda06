"""Find the image series and structure sets among a clinic's files, from their headers alone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import unit
from mreps.base.errors import InputError
from mreps.io.dicom.headers import numbers, read_header, reading_dicom
from mreps.io.dicom.series import Series, Slice, StructureSet
from mreps.io.files import Source, existing
from mreps.io.names import kind_of

_NOT_SCANS = ("RTDOSE", "RTIMAGE", "SEG")
_SAME_GEOMETRY = 1e-3


@dataclass(frozen=True)
class Contents:
    series: tuple[Series, ...]
    structure_sets: tuple[StructureSet, ...]
    damaged: tuple[Path, ...]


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
        spacing = numbers(_holder(header, frame, "PixelMeasuresSequence"), 0x00280030)  # rows, then columns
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
