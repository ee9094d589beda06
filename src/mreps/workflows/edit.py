"""The verb `edit`: mend one organ of a result."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.blas import one_blas_thread
from mreps.base.errors import InputError
from mreps.editing.edit import confirm, edit_organ, mark_fine, with_tolerance
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Scan, Volume
from mreps.io.dicom.series import Series
from mreps.io.files import Note, Source, as_points, reading
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.markups import read_points
from mreps.io.stored.drafts import claimed_folder
from mreps.io.stored.prior_file import Outdated
from mreps.io.stored.result_folders import any_report
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.uncertainty.patches import Patch
from mreps.workflows.batch import log, output_folder
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.listing import anchored, is_path
from mreps.workflows.inputs.loading import stored_prior, with_series
from mreps.workflows.inputs.organs import known_name
from mreps.workflows.parameters import Curves, Image, Label, Points
from mreps.workflows.segmentation import (
    Segmentation,
    case_folder,
    chosen_formats,
    first_series,
    own_report,
    paint_in,
    require_replaceable,
    restored,
    saved,
)

_NO_POINTS = np.empty((0, 3))


@one_blas_thread()
def edit(
    result: Segmentation | Source,
    image: Image,
    organ: str,
    *,
    prior: Prior | Source | None = None,
    points: Points | None = None,
    contours: Curves | None = None,
    painted: Label | None = None,
    fine: Sequence[int] = (),
    confirm: bool = False,
    tolerance_mm: float | None = None,
    out: Source | None = None,
    formats: str | Sequence[str] = (),
    series: str | None = None,
    overwrite: bool = False,
) -> Segmentation:
    """Mend one organ of a result. Earlier contours and edits still hold, and neighbours give way.

    Whatever has been painted on the label files in the result's folder is fitted first.

    Parameters
    ----------
    result
        A segmentation, which stays as it is, or one case's folder.
    image
        The scan that was segmented.
    organ
        The name of the organ to mend.
    prior
        The prior that made the result. It is not needed; if given, it is checked to be that one.
    points
        Points on the true boundary: LPS mm of shape (3,) or (n, 3), or a markups file.
    contours
        Redrawn contours, or parts of them.
    painted
        The organ's whole mask, after painting on it.
    fine
        Flagged patches to clear, by their place in the organ's `patches`, from 1.
    confirm
        Whether you have looked at the organ and accept it: it is then exported and learned, even if failed.
    tolerance_mm
        Another tolerance to judge doubt by.
    out
        A folder in which to write the case's folder, in its earlier formats and `formats`.
    formats
        Further label files to write: "nifti", or for a DICOM image "rtstruct" and "dicom-seg".
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
    overwrite
        Whether a result in `out` with other edits, or of another scan, may be replaced.

    Returns
    -------
    Segmentation
        The mended result.

    Examples
    --------
    >>> image, click = "new/images/day07.nii.gz", "new/click.mrk.json"
    >>> mended = mreps.edit("results/day07", image, "prostate", prior="pelvis.mprior", points=click)
    >>> len(mended.organs["prostate"].edits)
    1
    """
    given = result if isinstance(result, Segmentation) else _folder_of(result)
    case_name = (
        given.name
        if isinstance(given, Segmentation)
        else any_report(given).get("case") or restored(given).name
    )
    case = with_series(CaseInputs(case_name, anchored(image), series=series))
    folder = None if out is None else case_folder(output_folder(out), case)
    with claimed_folder(folder) if folder else nullcontext():  # first, since it may be the one to be read
        earlier = given if isinstance(given, Segmentation) else restored(given)
        name, report = known_name(organ, earlier.organs, "result"), own_report(earlier, earlier.folder)
        formats = chosen_formats([*report.get("formats", ()), *chosen_formats(formats)])
        require_formats(formats if folder else (), first_series(case))

        notes: list[str] = []
        scan = read_scan(case.image, series=series, note=notes.append)
        stored = None if prior is None else stored_prior(prior, cases=False)
        if folder and report.get("structures") and stored is None:
            raise InputError(
                "This result's other structures are made again from its prior. Give that with --prior."
            )
        if stored and not made_by(earlier.result, stored):
            raise InputError("This result was not made with this prior. Give the one that made it, or none.")
        if scan_digest(scan) != earlier.image_digest:
            raise InputError(f"This is not the image that {earlier.name} was segmented on. Give that image.")
        wanted, paint = [Organ(name, earlier.labels[name])], paint_in(earlier)
        notes += [f"What was painted on the {each} has been fitted into its m-rep." for each in paint]
        if painted is not None:
            paint |= read_masks(
                anchored(painted), wanted, like=scan.grid, drawn_on=case.image, note=notes.append
            )
        clicks, drawn = points_in(points), _contours(contours, wanted, case.image, notes.append)
        if not (paint or len(clicks) or drawn or fine or confirm or tolerance_mm is not None):
            raise InputError(
                "There is no edit. Give --points, --contours, --painted, --fine, --confirm or --tolerance."
            )

        mended = amended(
            earlier.result,
            scan,
            name,
            fine=_patches(earlier.result, name, fine),
            paint=paint,
            points=clicks,
            contours=drawn,
            confirmed=confirm,
            tolerance_mm=tolerance_mm,
        )
        done = replace(earlier, result=mended, folder=None, resumed=False)
        if folder:
            done, notes = saved_as_edited(
                done,
                scan,
                folder,
                formats,
                first_series(case),
                notes,
                overwrite,
                prior=stored if isinstance(stored, Prior) else None,
            )
    for text in dict.fromkeys([*notes, *done.notes()]):
        log.warning("%s: %s", done.name, text)
    done.log_failed()
    return done


def made_by(result: Result, prior: Prior | Outdated) -> bool:
    return prior.digest == result.prior_digest


def amended(
    result: Result,
    scan: Scan,
    organ: str = "",
    *,
    fine: Sequence[Patch] = (),
    paint: Mapping[str, Volume] = {},
    points: Array = _NO_POINTS,
    contours: Sequence[Contour] = (),
    confirmed: bool = False,
    tolerance_mm: float | None = None,
) -> Result:
    """Clear `organ`'s `fine` patches, fit any organs to their `paint`, and take it through the marks.

    Points are (n, 3). If `confirmed`, the user accepts the organ as it then stands.
    """
    for patch in fine:
        result = mark_fine(result, organ, patch)
    for name, mask in paint.items():
        result = edit_organ(result, scan, None, name, painted=mask)
    if len(points) or contours:
        result = edit_organ(result, scan, None, organ, points=points, contours=contours)
    if confirmed:
        result = confirm(result, organ)
    return result if tolerance_mm is None else with_tolerance(result, tolerance_mm)


def saved_as_edited(
    done: Segmentation,
    scan: Scan,
    folder: Path,
    formats: Sequence[str],
    series: Series | None,
    notes: Sequence[str],
    overwrite: bool,
    scan_to_series: Array | None = None,
    prior: Prior | None = None,
) -> tuple[Segmentation, list[str]]:
    """Write a result that the user has worked on; it may replace the one that it was edited from."""
    with claimed_folder(folder):
        if not (overwrite or own_report(done, folder)):
            drawn = [name for name, organ in done.organs.items() if organ.contours or organ.start == "given"]
            require_replaceable(folder, done.image_digest, done.organs, drawn, done.result)
        earlier = any_report(folder)  # with its fingerprint, `segment` run again leaves this result be
        key = earlier.get("fingerprint") if earlier.get("image") == done.image_digest else None
        facts = {"edited": True, "fingerprint": key, "notes": notes}
        return saved(done, folder, formats, series, facts, scan_to_series, scan, prior)


def _folder_of(result: Source) -> Path:
    path = anchored(result)
    return path if path.is_dir() else path.parent


def _patches(result: Result, organ: str, numbers: Sequence[int]) -> list[Patch]:
    patches = result.organs[organ].patches
    for number in numbers:
        if not 1 <= number <= len(patches):
            raise InputError(f"The {organ} has no flagged patch {number}. Its report lists {len(patches)}.")
    return [patches[number - 1] for number in numbers]


def points_in(points: Any) -> Array:
    if is_path(points):
        return read_points(anchored(points))
    with reading("The points argument", "list of x, y and z"):
        return as_points([] if points is None else np.atleast_2d(points))


def _contours(contours: Any, organs: Sequence[Organ], image: Any, note: Note) -> Sequence[Contour]:
    if contours is None:
        return ()
    if isinstance(contours, list | tuple) and all(isinstance(part, Contour) for part in contours):
        return contours
    return read_contours(anchored(contours), organs, drawn_on=image, note=note)[organs[0].name]
