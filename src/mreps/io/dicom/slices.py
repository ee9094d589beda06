"""What one image file's header says of its frames."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.base.errors import InputError
from mreps.io.dicom.headers import holder, items, number, numbers, text
from mreps.io.dicom.pixels import encoding_of
from mreps.io.dicom.series import Series, Slice
from mreps.io.dicom.values import transform_of
from mreps.io.dicom.volumes import TRAITS


def slices_in(path: Path, header: Any, file: IO[bytes]) -> Iterator[Series]:
    """Yield each frame as a series of one slice; raise InputError, with the cause, for a file of no use."""
    modality = text(header, "Modality")
    _require_scan(path, header, modality)
    encoding = encoding_of(header, file)
    uids = text(header, "SOPClassUID"), text(header, "SOPInstanceUID")
    named = [text(header, keyword) for keyword in ("SeriesInstanceUID", "SeriesNumber", "SeriesDescription")]
    for frame, position, steps in planes_in(path, header):
        part = Slice(
            path,
            frame,
            *uids,
            position,
            encoding,
            transform_of(header, frame, encoding),
            number(header, "InstanceNumber", 0),
            _traits(header, frame),
        )
        size, frame_uid = (encoding.shape[2], encoding.shape[1]), text(header, "FrameOfReferenceUID")
        yield Series(named[0], named[1], named[2], modality, frame_uid, size, steps, (part,))


def planes_in(path: Path, header: Any) -> Iterator[tuple[int | None, Array, Array]]:
    """Yield each frame's number if it has one, its first pixel's centre, and its steps across and down."""
    count, enhanced = (
        int(number(header, "NumberOfFrames", 1)),
        items(header, "PerFrameFunctionalGroupsSequence"),
    )
    offsets = numbers(header, "GridFrameOffsetVector")  # of a dose's frames
    for frame in range(max(len(enhanced), len(offsets))) or [None]:
        position = numbers(holder(header, frame, "PlanePositionSequence"), "ImagePositionPatient")
        cosines = numbers(holder(header, frame, "PlaneOrientationSequence"), "ImageOrientationPatient")
        spacing = numbers(holder(header, frame, "PixelMeasuresSequence"), "PixelSpacing")  # rows first
        if not (position.size and cosines.size and spacing.size) or (frame is None and count > 1):
            raise InputError(
                f"{path} does not say where its slices lie: it lacks their position, orientation or pixel "
                "spacing. Give the scanner's own slices."
            )
        steps = unit(cosines.reshape(2, 3)) * spacing[::-1].reshape(2, 1)
        if not (np.isfinite(position).all() and np.linalg.det(steps @ steps.T) > 0):
            raise ValueError("its geometry is not numbers")
        if offsets.size:
            position = position + (offsets[frame] - offsets[0]) * unit(np.cross(*steps))
        yield frame, position.reshape(3), steps


def _require_scan(path: Path, header: Any, modality: str) -> None:
    kinds = text(header, "ImageType").split("\\")
    if not (text(header, "Rows") and text(header, "BitsAllocated")):
        storage = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
        if not storage or "Image Storage" in storage.name:
            raise ValueError("it ends early")
        what = f"DICOM of modality {modality}" if modality.isalpha() else "DICOM"
        raise InputError(f"{path} is {what}, with no picture. Give the folder with the slices.")
    if modality == "RTIMAGE" or "LOCALIZER" in kinds:
        raise InputError(f"{path} is a localiser or a projection. Give the folder with the slices.")
    if "MOSAIC" in kinds:
        raise InputError(
            f"{path} is a mosaic, with all its slices in one picture. Convert it to NIfTI first."
        )
    if (
        number(header, "SamplesPerPixel", 1) != 1
        or text(header, "PhotometricInterpretation") == "PALETTE COLOR"
    ):
        raise InputError(f"{path} is a colour picture. Give the scanner's own grey slices.")


def _traits(header: Any, frame: int | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for trait in TRAITS:
        for group, keyword in trait.attributes:
            if frame is not None or not group:
                value = text(holder(header, frame, group) if group else header, keyword)
                found |= {trait.name: value} if value and trait.name not in found else {}
    return found
