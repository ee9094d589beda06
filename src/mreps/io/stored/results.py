"""Write fits and segmentations into a case's folder, and read a segmentation back for editing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import LabelFormat, require_choice
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.fitting.mask import Fit
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.io.dicom.export import DICOM_FORMATS, write_dicom
from mreps.io.dicom.series import Series
from mreps.io.files import Source, existing
from mreps.io.labels.segments import SEGMENTATION_FILE, label_values, write_label_map, write_segments
from mreps.io.meshes import SPOKES_ENDING, write_lines, write_surface
from mreps.io.names import safe_name
from mreps.io.stored import vocabulary
from mreps.io.stored.archive import Format, pack, read_archive, write_archive
from mreps.io.stored.codec import Vocabulary, Word
from mreps.io.stored.mrep_file import write_mrep
from mreps.io.stored.pictures import Pictures, write_pictures
from mreps.io.stored.report_file import fit_report, organ_report
from mreps.io.stored.result_folders import LABEL_MAP_FILE, REPORT, replacing
from mreps.io.stored.upgrades import parts_1, results_1
from mreps.medial.mrep import MRep
from mreps.radiotherapy.structures import Structure
from mreps.segmentation.result import Result

RESULT = Format("mreps result", 2, Vocabulary(*vocabulary.GEOMETRY, *vocabulary.RESULTS), (results_1.result,))
RESULT_FILE = "result.mresult"
FITS_FILE = "fits.mresult"


@dataclass(frozen=True)
class _Fits:
    organs: dict[str, Fit]


FITS = Format(
    "mreps fits",
    2,
    Vocabulary(*vocabulary.GEOMETRY, *vocabulary.FITS, Word.of("fits", _Fits, "organs")),
    (parts_1.fits,),
)


def require_formats(formats: Iterable[str], series: Series | None) -> None:
    """Raise InputError unless these formats can be written for an image from this series, or from none."""
    for name in formats:
        require_choice("format", name, LabelFormat)
    if DICOM_FORMATS.keys() & formats and series is None:
        raise InputError(
            "An RTSTRUCT or a SEG refers to DICOM slices. Give the image as a DICOM series, or use seg.nrrd."
        )


def write_result(
    folder: Source,
    result: Result,
    grid: Grid,
    *,
    formats: Iterable[str] = (),
    series: Series | None = None,
    scan_to_series: Array | None = None,
    labels: Mapping[str, object] = {},
    extra: Mapping[str, Any] = {},
    pictures: Pictures | None = None,
    structures: Sequence[Structure] = (),
) -> dict[str, Any]:
    """Write the models, the segmentation on `grid` and any other formats; return the report.

    `scan_to_series` takes DICOM files to where the series lies, if the scan was moved from there. `labels`
    gives organs' label values, and `extra` more entries for the report. An RTSTRUCT holds any `structures`.
    """
    formats = tuple(formats)
    require_formats(formats, series)
    masks, values = result.masks(grid), label_values(list(result.organs), labels)
    organs = {name: {"label": values[name], **organ_report(organ)} for name, organ in result.organs.items()}
    report = _report({"prior": result.prior_digest, "organs": organs, "notes": result.notes}, extra)
    with replacing(folder, report) as draft:
        for name, organ in result.organs.items():
            _write_organ(
                draft, name, organ.model, organ.surface, {"doubt": organ.doubt, "flagged": organ.flagged}
            )
        write_archive(draft / RESULT_FILE, result, RESULT)
        write_segments(draft / SEGMENTATION_FILE, masks, values, unreviewed=True)
        if pictures is not None:
            write_pictures(draft, pictures)
        if "nifti" in formats:
            report["notes"] += write_label_map(draft / LABEL_MAP_FILE, masks, values)
        if series and DICOM_FORMATS.keys() & formats:
            matrix = np.eye(4) if scan_to_series is None else scan_to_series
            usable = {name: organ for name, organ in result.organs.items() if organ.verdict.usable}
            if failed := [name for name in result.organs if name not in usable]:
                left = "is left out of the DICOM files" if usable else "no DICOM file is written"
                report["notes"] += [
                    f"The {listed(failed)} failed, and {left} until it is mended or confirmed."
                ]
            if usable:
                surfaces = {name: organ.surface.transformed(matrix) for name, organ in usable.items()}
                guided = [name for name, organ in usable.items() if organ.marks or organ.edits]
                write_dicom(
                    draft, formats, series, surfaces, guided, [one.transformed(matrix) for one in structures]
                )
    return report


def write_fits(folder: Source, fits: Mapping[str, Fit], *, extra: Mapping[str, Any] = {}) -> dict[str, Any]:
    """Write each organ's fitted model; return the report."""
    report = _report({"organs": {name: fit_report(fit) for name, fit in fits.items()}, "notes": ()}, extra)
    with replacing(folder, report) as draft:
        for name, fit in fits.items():
            _write_organ(draft, name, fit.model, fit.model.surface, {"distance_mm": fit.distances})
        write_archive(draft / FITS_FILE, _Fits(dict(fits)), FITS)
    return report


def read_fits(folder: Source) -> dict[str, Fit]:
    return read_archive(Path(folder) / FITS_FILE, _Fits, FITS).organs


def read_result(folder: Source) -> Result:
    path = existing(folder)
    if path.is_dir() and not (path / RESULT_FILE).is_file():
        cases = sorted(found.parent for found in path.glob(f"*/{RESULT_FILE}"))
        remedy = (
            f"Give one case's folder: {listed(cases, 3)}" if cases else "Give a folder that `segment` wrote"
        )
        raise InputError(f"{path} holds no {RESULT_FILE}. {remedy}.")
    return read_archive(path / RESULT_FILE if path.is_dir() else path, Result, RESULT)


def result_to_bytes(result: Result) -> bytes:
    data = BytesIO()
    pack(data, result, RESULT)
    return data.getvalue()


def result_from_bytes(data: bytes) -> Result:
    return read_archive(BytesIO(data), Result, RESULT)


def _report(own: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    notes = list(dict.fromkeys([*extra.get("notes", ()), *own["notes"]]))
    return {**REPORT.header(), "coordinate_system": "LPS", **own, **extra, "notes": notes}


def _write_organ(folder: Path, name: str, model: MRep, surface: Surface, arrays: dict[str, Array]) -> None:
    stem = safe_name(name).replace(".spokes", "%2Espokes")
    write_mrep(folder / f"{stem}.mrep.json", model, name)
    write_surface(folder / f"{stem}.vtp", surface, arrays)
    write_lines(folder / f"{stem}{SPOKES_ENDING}", model.spoke_hubs, model.tips)
