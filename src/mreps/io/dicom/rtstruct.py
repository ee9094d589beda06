"""Read the ROIs of a DICOM RT Structure Set."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.imaging.marks import Contour
from mreps.io import limits
from mreps.io.dicom.headers import items, modality_of, number, numbers, read_whole, reading_dicom, text
from mreps.io.dicom.polygons import chained, closed_if_round, distinct
from mreps.io.files import Source, as_points, existing

_CONTOUR_DATA_BYTES = b"\x06\x30\x50\x00"
_XOR = "CLOSEDPLANAR_XOR"
_CLOSED = ("CLOSED_PLANAR", _XOR)


@dataclass(frozen=True, eq=False)
class Drawing:
    """An ROI's contours, mended, with a phrase for each thing that was mended or left out."""

    contours: tuple[Contour, ...]
    points: Array  # where its POINT items are
    even_odd: bool  # the file says that contours cancel where they overlap
    remarks: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Roi:
    """A named structure. Its coordinates are parsed when first used: most ROIs of a file never are."""

    name: str
    number: int
    frame_uid: str
    source: Source
    parts: tuple[Any, ...]  # its items of the ROI Contour Sequence
    kind: str = ""  # its interpreted type, such as ORGAN or PTV

    @property
    def colour(self) -> tuple[int, ...]:
        """Red, green and blue, up to 255; none if the file gives no such three."""
        with suppress(ValueError, IndexError):
            if len(found := numbers(self.parts[0], "ROIDisplayColor")) == 3:
                return tuple(int(part) for part in found.clip(0, 255))
        return ()

    @cached_property
    def drawing(self) -> Drawing:
        with reading_dicom(self.source):
            shapes = [item for part in self.parts for item in items(part, "ContourSequence")]
            return _drawing([(text(item, "ContourGeometricType").upper(), _points(item)) for item in shapes])


def read_rois(source: Source) -> tuple[Roi, ...]:
    path = existing(source)
    with reading_dicom(path):
        limits.check_count(path, path.stat().st_size, limits.STRUCTURE_SET_BYTES, "bytes")
        if (modality := modality_of(path)) not in ("RTSTRUCT", ""):
            raise InputError(
                f"{path} is DICOM of modality {modality}, not a structure set. Give an RTSTRUCT or a SEG."
            )
        data = path.read_bytes()
        limits.check_count(path, data.count(_CONTOUR_DATA_BYTES), limits.CONTOURS, "contours")
        limits.check_count(path, data.count(b"\\") // 3, limits.CONTOUR_POINTS, "contour points")
        dataset = read_whole(BytesIO(data))
        drawn = defaultdict(list)
        for item in dataset.ROIContourSequence:
            drawn[int(item.ReferencedROINumber)].append(item)
        listing = [(int(roi.ROINumber), roi) for roi in items(dataset, "StructureSetROISequence")]
        sharing = Counter(own for own, _ in listing)
        kinds = {
            text(one, "ReferencedROINumber"): text(one, "RTROIInterpretedType").upper()
            for one in items(dataset, "RTROIObservationsSequence")
        }
        rois: list[Roi] = []
        for own, roi in listing:
            if sharing[own] > 1 and len(drawn[own]) != sharing[own]:
                raise InputError(f"{path} gives several ROIs the number {own}. Export it again.")
            parts = [drawn[own][sum(one.number == own for one in rois)]] if sharing[own] > 1 else drawn[own]
            name, frame_uid = text(roi, "ROIName") or f"ROI {own}", text(roi, "ReferencedFrameOfReferenceUID")
            rois.append(Roi(name, own, frame_uid, path, tuple(parts), kinds.get(str(own), "")))
        unlisted = [
            Roi(f"ROI {own}", own, "", path, tuple(drawn[own])) for own in drawn if own not in sharing
        ]
        return (*rois, *unlisted)


def _points(item: Any) -> Array:
    points, stated = (
        as_points(numbers(item, "ContourData").reshape(-1, 3)),
        number(item, "NumberOfContourPoints", 0),
    )
    if len(points) < stated != points.size:  # some programs count the coordinates
        raise ValueError(f"a contour has {len(points)} of its {stated:g} points")
    return points


def _drawing(shapes: list[tuple[str, Array]]) -> Drawing:
    """Whatever is neither a point nor open is closed: programs make up types such as INTERPOLATED_PLANAR."""
    dots = [points for kind, points in shapes if kind == "POINT"]
    pieces = [points for kind, points in shapes if kind.startswith("OPEN")]
    rings = [(kind, points) for kind, points in shapes if kind != "POINT" and not kind.startswith("OPEN")]
    lines = [closed_if_round(line) for line in chained([points for points in pieces if len(points) > 1])]
    closed = [Contour(p[:-1] if len(p) > 1 and np.array_equal(p[0], p[-1]) else p) for _, p in rings]
    whole = [contour for contour in closed if len(contour.points) > 2]
    kept = distinct([*whole, *lines])
    odd = [
        kind if kind.replace("_", "").isalpha() else "unstated" for kind, _ in rings if kind not in _CLOSED
    ]
    counts = {
        f"of the type {listed(dict.fromkeys(odd))}, read as closed": len(odd),
        "closed from open ones whose ends meet": sum(line.closed for line in lines),
        "of too few points, left out": len(closed) - len(whole) + sum(len(points) < 2 for points in pieces),
        "given again, counted once": len(whole) + len(lines) - len(kept),
    }
    return Drawing(
        tuple(kept),
        np.concatenate([np.empty((0, 3)), *dots]),
        any(kind == _XOR for kind, _ in rings),
        tuple(f"{counted(count, 'contour')} {what}" for what, count in counts.items() if count),
    )
