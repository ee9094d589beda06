"""Find the image series and structure sets among a clinic's files, from their headers alone."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.errors import InputError
from mreps.io.dicom.headers import items, read_header, reading_dicom, text
from mreps.io.dicom.series import Series, StructureSet
from mreps.io.dicom.slices import slices_in
from mreps.io.dicom.volumes import volumes_of
from mreps.io.files import Source, existing
from mreps.io.names import kind_of

_SAME_GEOMETRY = 1e-3
_PLANES = ("sagittal", "coronal", "axial")


@dataclass(frozen=True)
class Contents:
    series: tuple[Series, ...]
    doses: tuple[Series, ...]
    structure_sets: tuple[StructureSet, ...]
    registrations: tuple[Path, ...]
    damaged: tuple[Path, ...]
    unused: dict[Path, str]  # the other DICOM files, each with a sentence on why it is no scan


def survey(source: Source | Iterable[Source], *, recursive: bool = True) -> Contents:
    """List what a folder, a file or some files hold. Anything that is not DICOM is passed over."""
    parts: list[Series] = []
    structure_sets, registrations, damaged, unused = [], [], [], {}
    for path in _files(source, recursive):
        try:
            if kind_of(path) != "dicom":
                continue
            with reading_dicom(path), path.open("rb") as file:
                header = read_header(file)
                modality = text(header, "Modality")
                if modality in ("RTSTRUCT", "SEG"):
                    structure_sets.append(structure_set_of(path, header))
                elif modality == "REG":
                    registrations.append(path)
                else:
                    parts += list(slices_in(path, header, file))
        except InputError as error:
            if isinstance(error.__cause__, MemoryError):
                raise
            if error.__cause__ is None or isinstance(error.__cause__, PermissionError):
                unused[path] = str(error)
            else:
                damaged.append(path)
    lost = Counter(path.parent for path in damaged)
    stacks = [replace(one, damaged_beside=lost[one.folder]) for one in _stacked(parts)]
    for path in {part.slices[0].path for part in parts} - {path for one in stacks for path in one.files}:
        unused[path] = f"{path} is a lone slice, or a copy of one. Give the folder with the whole series."
    return Contents(
        tuple(one for one in stacks if one.modality != "RTDOSE"),
        tuple(one for one in stacks if one.modality == "RTDOSE"),
        tuple(structure_sets),
        tuple(registrations),
        tuple(damaged),
        unused,
    )


def structure_set_of(path: Path, header: Any) -> StructureSet:
    """Return what the header of an RTSTRUCT or a SEG says of its images."""
    frames = items(header, "ReferencedFrameOfReferenceSequence")
    studies = [study for frame in frames for study in items(frame, "RTReferencedStudySequence")]
    series = [series for study in studies for series in items(study, "RTReferencedSeriesSequence")]
    series += items(header, "ReferencedSeriesSequence")
    frame_uids = [text(frame, "FrameOfReferenceUID") for frame in frames or [header]]
    frame_uids += [
        text(roi, "ReferencedFrameOfReferenceUID") for roi in items(header, "StructureSetROISequence")
    ]
    images = [
        image
        for one in series
        for image in items(one, "ContourImageSequence") or items(one, "ReferencedInstanceSequence")
    ]
    return StructureSet(
        path,
        text(header, "Modality"),
        tuple(filter(None, (text(item, "SeriesInstanceUID") for item in series))),
        tuple(filter(None, dict.fromkeys(frame_uids))),
        tuple(filter(None, (text(image, "ReferencedSOPInstanceUID") for image in images))),
    )


def _files(source: Source | Iterable[Source], recursive: bool) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return [
            file
            for path in map(Path, source)
            for file in (_files(path, recursive) if path.is_dir() else [path])
        ]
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


def _stacked(parts: list[Series]) -> list[Series]:
    """Join slices of one series and geometry, and part its volumes. A lone slice is no series."""
    stacks: dict[object, list[list[Series]]] = defaultdict(list)
    for part in parts:
        own_file = (
            part.slices[0].path if part.modality == "RTDOSE" and part.slices[0].frame is not None else None
        )
        similar = stacks[part.uid, part.size, own_file]
        stack = next((s for s in similar if np.abs(s[0].steps - part.steps).max() < _SAME_GEOMETRY), None)
        if stack is None:
            similar.append([part])
        else:
            stack.append(part)
    by_series: dict[object, list[Series]] = defaultdict(list)
    for stack in (stack for similar in stacks.values() for stack in similar):
        for volume in volumes_of(replace(stack[0], slices=tuple(part.slices[0] for part in stack))):
            if len(volume.slices) > 1:
                by_series[volume.uid, volume.folder].append(volume)
    return [volume for volumes in by_series.values() for volume in _numbered(volumes)]


def _numbered(volumes: list[Series]) -> list[Series]:
    if len(volumes) == 1:
        return [replace(volumes[0], volume_name="", is_contrast=False)]

    def geometry(volume: Series) -> str:
        return f"{_PLANES[np.abs(volume.normal).argmax()]} {volume.size[0]} x {volume.size[1]}"

    contrasts = all(volume.is_contrast for volume in volumes) and len(set(map(geometry, volumes))) == 1
    return [
        replace(volume, volume=n, volume_name=volume.volume_name or geometry(volume), is_contrast=contrasts)
        for n, volume in enumerate(volumes, 1)
    ]
