"""A segmentation to its folder and back, with what resuming and editing need in its report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mreps.imaging.volume import Grid
from mreps.io.dicom.series import Series
from mreps.io.files import reading
from mreps.io.stored.result_folders import read_report
from mreps.io.stored.results import read_result, write_result
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.segmentation import Segmentation


def chosen_formats(formats: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({"seg.nrrd", *([formats] if isinstance(formats, str) else formats)}))


def first_series(case: CaseInputs) -> Series | None:
    """Return the series that an RTSTRUCT would refer to, for a case from `with_series`."""
    return case.image[0] if isinstance(case.image[0], Series) else None


def save(
    done: Segmentation,
    formats: Sequence[str],
    series: Series | None,
    notes: Sequence[str],
    extra: dict[str, Any],
) -> list[str]:
    """Write it to its folder, if it has one. Return the notes of reading, writing and segmenting."""
    if done.folder:
        grid = {"shape": done.grid.shape, "matrix": done.grid.matrix}
        extra = extra | {"case": done.name, "image": done.image_digest, "grid": grid}
        extra |= {"formats": tuple(formats), "notes": tuple(notes)}
        report = write_result(
            done.folder,
            done.result,
            done.grid,
            formats=formats,
            series=series,
            labels=done.labels,
            extra=extra,
        )
        notes = report["notes"]
    return list(dict.fromkeys([*notes, *done.notes()]))


def restored(folder: Path) -> Segmentation:
    result, report = read_result(folder), read_report(folder)
    with reading(folder, "result folder"):
        grid, labels = (
            Grid(report["grid"]["shape"], report["grid"]["matrix"]),
            {n: o["label"] for n, o in report["organs"].items()},
        )
        return Segmentation(report["case"], result, grid, report["image"], labels, folder, resumed=True)
