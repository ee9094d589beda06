"""The verb `edit`: mend one organ of a result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.blas import one_blas_thread
from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.measures import compare_masks
from mreps.imaging.volume import Volume
from mreps.io.files import Note, Source, as_points, reading
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import SEGMENTATION_FILE
from mreps.io.markups import read_points
from mreps.io.stored.result_folders import finished_report, read_report
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.editing.edit import edit_organ, mark_fine, with_tolerance
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.workflows.batch import log, output_folder
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.listing import anchored, is_path
from mreps.workflows.inputs.loading import prior_without_cases, with_series
from mreps.workflows.inputs.organs import known_name
from mreps.workflows.resuming.folders import case_folder, require_unedited
from mreps.workflows.saving import chosen_formats, first_series, restored, save
from mreps.workflows.segmentation import Segmentation


@one_blas_thread()
def edit(
    result: Segmentation | Source,
    image: Any,
    organ: str,
    *,
    prior: Prior | Source | None = None,
    points: Any = None,
    contours: Any = None,
    painted: Any = None,
    fine: Sequence[int] = (),
    tolerance_mm: float | None = None,
    out: Source | None = None,
    formats: str | Sequence[str] = (),
    series: str | None = None,
    overwrite: bool = False,
) -> Segmentation:
    """Return the result with `organ` passing through the points or contours, or fitted to the paint.

    `points` is a markups file or LPS coordinates. `fine` clears flagged patches by number, worst first
    from 1. Whatever was painted on the folder's `segmentation.seg.nrrd` is fitted first. With `out`,
    writes the case's folder there, in the earlier formats and `formats`.
    """
    earlier, report = _opened(result)
    name = known_name(organ, earlier.organs, "result")
    case = with_series(CaseInputs(earlier.name, anchored(image), series=series))
    formats = chosen_formats([*report.get("formats", ()), *chosen_formats(formats)])
    require_formats(formats, first_series(case))
    folder = None if out is None else case_folder(output_folder(out), case)
    if folder and not overwrite and folder.resolve() != (earlier.folder and earlier.folder.resolve()):
        require_unedited(folder)

    notes: list[str] = []
    scan, trained = (
        read_scan(case.image, note=notes.append),
        None if prior is None else prior_without_cases(prior),
    )
    if scan_digest(scan) != earlier.image_digest:
        raise InputError(f"This is not the image that {earlier.name} was segmented on. Give that image.")
    wanted = [Organ(name, earlier.labels[name])]
    paint = _paint_in_folder(earlier, notes.append) if report else {}
    if painted is not None:
        paint |= read_masks(anchored(painted), wanted, like=scan.grid, note=notes.append)
    clicks, drawn = _points(points), _contours(contours, wanted, notes.append)
    if not (paint or len(clicks) or drawn or fine or tolerance_mm is not None):
        raise InputError("There is no edit. Give --points, --contours, --painted, --fine or --tolerance.")

    mended = _cleared(earlier.result, name, fine)
    for painted_name, mask in paint.items():
        mended = edit_organ(mended, scan, trained, painted_name, painted=mask)
    if len(clicks) or drawn:
        mended = edit_organ(mended, scan, trained, name, points=clicks, contours=drawn)
        if mended.prior_digest and trained is None:
            notes.append("The edit did not consult the image. Give --prior for it to do so.")
    if tolerance_mm is not None:
        mended = with_tolerance(mended, tolerance_mm)

    done = replace(earlier, result=mended, folder=folder, resumed=False)
    extra = {"edited": True, "fingerprint": report.get("fingerprint")}  # so that `segment` leaves it be
    for text in save(done, formats, first_series(case), notes, extra):
        log.warning("%s: %s", done.name, text)
    return done


def _opened(result: Segmentation | Source) -> tuple[Segmentation, dict[str, Any]]:
    """Return the segmentation, with its report if it comes from a folder."""
    if isinstance(result, Segmentation):
        return result, {}
    path = anchored(result)
    folder = path if path.is_dir() else path.parent
    return restored(folder), read_report(folder)


def _paint_in_folder(earlier: Segmentation, note: Note) -> dict[str, Volume]:
    """Return the segments that the user has changed since they were written."""
    file = earlier.folder and earlier.folder / SEGMENTATION_FILE
    if not (file and file.is_file()) or finished_report(file.parent):
        return {}
    organs = [Organ(name, earlier.labels[name]) for name in earlier.organs]
    saved = read_masks(file, organs, like=earlier.grid, note=note)
    changed = {
        name: mask for name, mask in saved.items() if compare_masks(earlier.masks[name], mask).dice < 1
    }
    for name in changed:
        note(f"What was painted on the {name} has been fitted into its m-rep.")
    return changed


def _cleared(result: Result, organ: str, numbers: Sequence[int]) -> Result:
    patches = result.organs[organ].patches
    for number in numbers:
        if not 1 <= number <= len(patches):
            raise InputError(f"The {organ} has no flagged patch {number}. Its report lists {len(patches)}.")
        result = mark_fine(result, organ, patches[number - 1])
    return result


def _points(points: Any) -> Array:
    if is_path(points):
        return read_points(anchored(points))
    with reading("The points argument", "list of x, y and z"):
        return as_points([] if points is None else np.atleast_2d(points))


def _contours(contours: Any, organs: Sequence[Organ], note: Note) -> Sequence[Contour]:
    if contours is None:
        return ()
    if isinstance(contours, list | tuple) and all(isinstance(part, Contour) for part in contours):
        return contours
    return read_contours(anchored(contours), organs, note=note)[organs[0].name]
