"""Read the ROIs of a DICOM RT Structure Set."""

import re
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.io import limits
from mreps.io.dicom.headers import numbers, read_whole, reading_dicom
from mreps.io.files import Source, as_points, existing

CONTOUR_DATA = 0x30060050
_CONTOUR_DATA_BYTES = b"\x06\x30\x50\x00"
_POINT_COUNT = 0x30060046


@dataclass(frozen=True, eq=False)
class Roi:
    """A named structure. Its coordinates are parsed when first used: most ROIs of a file never are."""

    name: str
    source: Source
    item: Any  # of the ROI Contour Sequence, if it has one

    @cached_property
    def _shapes(self) -> list[tuple[str, Array]]:
        with reading_dicom(self.source):
            items = self.item.get("ContourSequence") or []
            return [(str(item.ContourGeometricType).strip(), _points(item)) for item in items]

    @property
    def points(self) -> Array:
        """Where its POINT items are."""
        return np.concatenate(
            [np.empty((0, 3)), *(points for kind, points in self._shapes if kind == "POINT")]
        )

    @cached_property
    def contours(self) -> tuple[Contour, ...]:
        found = []
        for kind, points in self._shapes:
            closed = kind.startswith("CLOSED")
            if closed and len(points) > 1 and np.array_equal(points[0], points[-1]):
                points = points[:-1]
            if kind != "POINT" and len(points) >= 2 + closed:
                found.append(Contour(points, closed))
        return tuple(found)


def read_rois(source: Source) -> tuple[Roi, ...]:
    path = existing(source)
    with reading_dicom(path):
        limits.check_count(path, path.stat().st_size, limits.STRUCTURE_SET_BYTES, "bytes")
        data = path.read_bytes()
        limits.check_count(path, data.count(_CONTOUR_DATA_BYTES), limits.CONTOURS, "contours")
        limits.check_count(path, data.count(b"\\") // 3, limits.CONTOUR_POINTS, "contour points")
        dataset = read_whole(BytesIO(data))
        if re.fullmatch(r"(?!RTSTRUCT)[A-Z]{2,16}", str(dataset.get("Modality"))):
            raise InputError(
                f"{path} is DICOM of modality {dataset.Modality}, not a structure set. "
                "Give an RTSTRUCT, or save the labels from Slicer as .seg.nrrd."
            )
        items = {int(item.ReferencedROINumber): item for item in dataset.ROIContourSequence}
        return tuple(
            Roi(
                str(roi.get("ROIName") or f"ROI {roi.ROINumber}").strip(),
                path,
                items.get(int(roi.ROINumber), {}),
            )
            for roi in dataset.StructureSetROISequence
        )


def _points(item: Any) -> Array:
    points = as_points(numbers(item, CONTOUR_DATA).reshape(-1, 3))
    stated = numbers(item, _POINT_COUNT)
    if stated.size and stated[0] > len(points):
        raise ValueError(f"a contour has {len(points)} of its {stated[0]:g} points")
    return points
