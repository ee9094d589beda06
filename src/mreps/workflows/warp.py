"""The verb `warp`: the displacement field between two days' m-reps, and what it carries."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.volume import Grid
from mreps.io.files import Source
from mreps.io.images.scans import read_scan, write_displacement, write_volume
from mreps.io.names import case_name
from mreps.io.tables import write_csv
from mreps.medial.warp import Warp
from mreps.workflows.batch import output_folder, outputs
from mreps.workflows.edit import points_in
from mreps.workflows.inputs.listing import anchored, is_path
from mreps.workflows.inputs.models import chosen_names, models_of
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.parameters import Image, Points
from mreps.workflows.segmentation import Models, Segmentation, as_stored

FIELD_FILE = "warp.nrrd"


def warp(
    fixed: Models,
    moving: Models,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    like: Image | None = None,
    images: Source | Sequence[Source] = (),
    labels: Source | Sequence[Source] = (),
    points: Points | None = None,
) -> Warp:
    """Find the map from one day's points to another's, by their organs' m-reps.

    Parameters
    ----------
    fixed
        One day: a segmentation, a case's folder, its fits or an m-rep.
    moving
        The other day.
    organs
        Only these organs steer the warp; by default, all that both days have.
    out
        A folder for the displacement field, `warp.nrrd`, and for what it carries.
    like
        The fixed day's image, on whose grid files are written. A segmentation knows its own.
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
    days = as_stored(anchored(fixed)), as_stored(anchored(moving))
    here, there = map(models_of, days)
    if not (names := chosen_names(organs, (name for name in here if name in there), "pair of days")):
        raise InputError("The two days have no organ in common. Segment both with one prior.")
    grid = getattr(days[0], "grid", None) if like is None else read_scan(anchored(like)).grid
    carried = [
        (path, kind)
        for kind, paths in (("image", images), ("labels", labels))
        for path in anchored([paths] if is_path(paths) else paths)
    ]
    targets = {f"{case_name(path)}.warped-{kind}.nrrd": (path, kind) for path, kind in carried}
    if len(targets) < len(carried):
        raise InputError("Two of the files to carry have one name. Rename one.")
    if carried and grid is None:
        raise InputError("The fixed day's grid is unknown. Give its image with --like.")
    found = Warp.between([here[name] for name in names], [there[name] for name in names], _background(*days))
    if out is None:
        return found
    with outputs(output_folder(out)) as draft:
        field_grid = _field_grid(found.lattice, grid)
        write_displacement(draft / FIELD_FILE, found.displacements(field_grid), field_grid)
        for name, (path, kind) in targets.items():
            brought = found.resampled(read_scan(path).image, grid or field_grid, labels=kind == "labels")
            write_volume(draft / name, brought)
        if points is not None:
            starts = points_in(points)
            columns = [f"{day}_{axis}" for day in ("fixed", "moving") for axis in "xyz"]
            rows = np.hstack([starts, found.points(starts)])
            write_csv(draft / "points.csv", [dict(zip(columns, row, strict=True)) for row in rows])
    return found


def _background(fixed: Any, moving: Any) -> Array | None:
    """Return the motion of the surroundings, which is known if one prior was aligned with both days."""
    if isinstance(fixed, Segmentation) and isinstance(moving, Segmentation):
        first, second = fixed.result, moving.result
        if first.prior_digest and first.prior_digest == second.prior_digest:
            return second.placement @ np.linalg.inv(first.placement)
    return None


def _field_grid(lattice: Grid, image: Grid | None) -> Grid:
    """Return the warp's own lattice, extended over the image; or the image's grid if that is smaller."""
    if image is None:
        return lattice
    index = lattice.index(image.corners)
    ends = zip(np.floor(index.min(axis=0)), np.ceil(index.max(axis=0)), strict=True)
    extended = lattice.cropped(tuple(slice(int(low), int(high) + 1) for low, high in ends))
    return min(extended, image, key=lambda grid: prod(grid.shape))
