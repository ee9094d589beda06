"""The DICOM files of a result."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from mreps.imaging.surface import Surface
from mreps.io.dicom.rtstruct_export import write_rtstruct
from mreps.io.dicom.seg_export import write_seg
from mreps.io.dicom.series import Series

DICOM_FORMATS = {"rtstruct": ("rtstruct.dcm", write_rtstruct), "dicom-seg": ("segmentation.dcm", write_seg)}


def write_dicom(
    folder: Path,
    formats: Iterable[str],
    series: Series,
    surfaces: Mapping[str, Surface],
    guided: Iterable[str],
) -> None:
    """Write those of the formats that are DICOM's. `guided` names the organs that the user helped with."""
    drawn = set(guided)
    for file, write in (DICOM_FORMATS[name] for name in formats if name in DICOM_FORMATS):
        write(folder / file, series, surfaces, drawn)
