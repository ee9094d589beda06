"""The DICOM files of a result."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mreps.imaging.surface import Surface
from mreps.io.dicom.rtstruct_export import write_rtstruct, write_structures
from mreps.io.dicom.seg_export import write_seg
from mreps.io.dicom.series import Series
from mreps.radiotherapy.structures import Structure

DICOM_FORMATS = {"rtstruct": ("rtstruct.dcm", write_rtstruct), "dicom-seg": ("segmentation.dcm", write_seg)}


def write_dicom(
    folder: Path,
    formats: Iterable[str],
    series: Series,
    surfaces: Mapping[str, Surface],
    guided: Iterable[str],
    structures: Sequence[Structure] = (),
) -> None:
    """Write those of the formats that are DICOM's. `guided` names the organs that the user helped with.

    `structures` are a whole structure set, which an RTSTRUCT holds in place of the surfaces.
    """
    drawn = set(guided)
    for file, write in (DICOM_FORMATS[name] for name in formats if name in DICOM_FORMATS):
        if structures and write is write_rtstruct:
            write_structures(folder / file, series, structures, drawn)
        else:
            write(folder / file, series, surfaces, drawn)
