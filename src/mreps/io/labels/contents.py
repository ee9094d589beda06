"""What a source of labels holds, and whether it is an unreviewed result of mreps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mreps.io.dicom.headers import read_header, reading_dicom, text
from mreps.io.dicom.rtstruct import read_rois
from mreps.io.dicom.seg import read_seg
from mreps.io.images.files import read_image_header
from mreps.io.labels.label_maps import whole_labels
from mreps.io.labels.segments import UNREVIEWED, segments_of
from mreps.io.labels.sources import dicom_kind, label_image, resolved, title_of
from mreps.io.names import case_name, kind_of


def labels_in(source: Any) -> tuple[str | int, ...]:
    """Return the names of a source's segments, ROIs or files, or else its label values."""
    source = resolved(source, ())
    if isinstance(source, Mapping):
        return tuple(source)
    if dicom_kind(source) == "SEG":
        return read_seg(source).names
    if dicom_kind(source) is not None:
        return tuple(roi.name for roi in read_rois(source) if roi.drawing.contours)
    if isinstance(source, Path) and kind_of(source) == "surface":
        return (case_name(source),)
    image = label_image(source)
    if segments := segments_of(image, title_of(source)):
        return tuple(segment.name for segment in segments)
    values = whole_labels(image.layers[0].array, title_of(source))[1]
    return tuple(int(value) if float(value).is_integer() else 1 for value in values)


def is_unreviewed(source: Any) -> bool:
    """Return whether labels are as mreps wrote them: saving them from another program clears the mark."""
    source = resolved(source, ())
    if isinstance(source, Mapping):
        return any(map(is_unreviewed, source.values()))
    if dicom_kind(source) is not None:
        with reading_dicom(source):
            header = read_header(source)
            marks = [text(header, keyword) for keyword in ("StructureSetDescription", "ContentDescription")]
            return UNREVIEWED in marks and not _approved(source)
    return (
        isinstance(source, Path)
        and kind_of(source) == "image"
        and UNREVIEWED in read_image_header(source).fields.values()
    )


def _approved(path: Path) -> bool:
    import pydicom

    return bool(pydicom.dcmread(path, force=True).get("ApprovalStatus") == "APPROVED")
