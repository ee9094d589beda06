"""The verb `warp`: the displacement field between two days' m-reps, and what it carries."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import bounds
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.volume import Grid, Scan
from mreps.io.dicom.choosing import volumes_in
from mreps.io.dicom.registration_export import write_deformable
from mreps.io.dicom.series import Series
from mreps.io.files import Source
from mreps.io.images.scans import read_scan, require_overlap, write_displacement, write_volume
from mreps.io.names import case_name
from mreps.io.tables import write_csv
from mreps.medial.warp import Warp
from mreps.segmentation.prior import Prior
from mreps.workflows.batch import log, output_folder, outputs
from mreps.workflows.days import Anatomy, anatomy_of, shared_organs, warp_between, with_scan
from mreps.workflows.edit import points_in
from mreps.workflows.inputs.listing import anchored, is_path
from mreps.workflows.inputs.models import chosen_names
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.parameters import Image, Points
from mreps.workflows.segmentation import Models

FIELD_FILE, REGISTRATION_FILE = "warp.nrrd", "warp.dcm"
MOST_VECTORS = 2_000_000  # in a DICOM registration


def warp(
    fixed: Models | Prior,
    moving: Models | Prior,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    like: Image | None = None,
    moving_image: Image | None = None,
    images: Source | Sequence[Source] = (),
    labels: Source | Sequence[Source] = (),
    points: Points | None = None,
) -> Warp:
    """Find the map from one day's points to another's, by their organs' m-reps and their images.

    Parameters
    ----------
    fixed
        One day: a segmentation, a case's folder, its fits, an m-rep, or a prior for its training scan.
    moving
        The other day.
    organs
        Only these organs steer the warp; by default, all that both days have.
    out
        A folder for the displacement field, `warp.nrrd`, and for what it carries.
    like
        The fixed day's image, on whose grid files are written. A segmentation knows its own grid.
    moving_image
        The moving day's image. With both images, bones stay rigid and the tissue follows its own detail;
        if both are DICOM, `warp.dcm` is written too.
    images
        Files of the moving day's images or doses, to be written as they lie on the fixed day.
    labels
        Files of the moving day's label maps, likewise.
    points
        Points of the fixed day, whose places on the moving day go into `points.csv`.

    Returns
    -------
    Warp
        Its `points` takes LPS mm of shape (n, 3) from the fixed day to the moving day.

    Examples
    --------
    >>> first = mreps.segment("train/images/day01.nii.gz", "pelvis.mprior", organs="prostate").only
    >>> mreps.warp(first, "results/day07").points(first.organs["prostate"].surface.vertices[:5]).shape
    (5, 3)
    """
    images_given = [None if one is None else _channels(one) for one in (like, moving_image)]
    scans = [read_scan(one) if one else None for one in images_given]
    here, there = anatomy_of(fixed, scans[0]), anatomy_of(moving, scans[1])
    if scans[1] and not scans[0]:
        raise InputError("The moving day's image needs the fixed day's beside it. Give that with --like.")
    if scans[0] and scans[1]:
        here, there = with_scan(here, scans[0], "fixed"), with_scan(there, scans[1], "moving")
    names, grid = _steering(here, there, organs), scans[0].grid if scans[0] else here.grid
    if scans[0] and not scans[1]:
        _require_on(here, scans[0], "The image given with --like", "fixed")
    carried = _carried(images, labels)
    if carried and grid is None:
        raise InputError("The fixed day's grid is unknown. Give its image with --like.")
    for path, _ in carried.values():
        _require_on(there, read_scan(path), str(path), "moving")
    found = warp_between(here, there, names)
    if out is None:
        return found
    with outputs(output_folder(out)) as draft:
        field_grid = min(
            [found.grid_over(grid), grid] if grid else [found.grid], key=lambda one: prod(one.shape)
        )
        write_displacement(draft / FIELD_FILE, found.displacements(field_grid), field_grid)
        first, second = (given and given[0] for given in images_given)
        if grid and isinstance(first, Series) and isinstance(second, Series):
            write_registration(draft / REGISTRATION_FILE, found, first, second, grid)
        for name, (path, kind) in carried.items():
            brought = found.resampled(read_scan(path).image, grid or field_grid, labels=kind == "labels")
            write_volume(draft / name, brought)
        if points is not None:
            starts = points_in(points)
            columns = [f"{day}_{axis}" for day in ("fixed", "moving") for axis in "xyz"]
            rows = np.hstack([starts, found.points(starts)])
            write_csv(draft / "points.csv", [dict(zip(columns, row, strict=True)) for row in rows])
    return found


def write_registration(target: Path, found: Warp, fixed: Series, moving: Series, image: Grid) -> None:
    grid = found.grid_over(image)
    if (excess := prod(grid.shape) / MOST_VECTORS) > 1:
        grid = Grid.spanning(*bounds(image.corners), grid.spacing[0] * np.cbrt(excess))
    write_deformable(target, fixed, moving, found.displacements(grid), grid)


def _channels(image: Image) -> list[Any]:
    """Return an image's channels, each DICOM folder or slice among them as its volumes."""
    given = anchored(image)
    return [
        one
        for part in (given if isinstance(given, list | tuple) else [given])
        for one in volumes_in(part) or [part]
    ]


def _steering(here: Anatomy, there: Anatomy, organs: OrganNames) -> list[str]:
    if not (names := chosen_names(organs, shared_organs(here, there), "pair of days")):
        raise InputError("The two days have no organ in common. Segment both with one prior.")
    failed = [name for name in names if name in (*here.failed, *there.failed)]
    if failed == names:
        raise InputError(
            f"The {listed(failed)} failed, so nothing can steer the warp. Mend or confirm it first."
        )
    if failed:
        log.warning("The %s failed, and did not steer the warp.", listed(failed))
    return [name for name in names if name not in failed]


def _carried(*given: Source | Sequence[Source]) -> dict[str, tuple[Path, str]]:
    """Return each file to carry, and whether it is an image or labels, by its new name."""
    files = [
        (path, kind)
        for kind, paths in zip(("image", "labels"), given, strict=True)
        for path in anchored([paths] if is_path(paths) else paths)
    ]
    targets = {f"{case_name(path)}.warped-{kind}.nrrd": (path, kind) for path, kind in files}
    if len(targets) < len(files):
        raise InputError("Two of the files to carry have one name. Rename one.")
    return targets


def _require_on(day: Anatomy, scan: Scan, what: str, which: str) -> None:
    """Raise InputError if an image or a dose plainly does not lie in a day's world."""
    if scan.frame and day.scan and day.scan.frame not in (None, scan.frame):
        raise InputError(
            f"{what} is in another DICOM frame of reference than the {which} day. Give that day's own."
        )
    organs = np.concatenate([surface.vertices for surface in day.boundaries.values()])
    require_overlap(organs, scan.grid, f"{what} is not of the {which} day: that day's organs")
