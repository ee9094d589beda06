"""The verb `warp`: the displacement field between two days' m-reps, and what it carries."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.volume import Grid
from mreps.io.files import Source
from mreps.io.images.scans import read_scan, write_displacement, write_volume
from mreps.io.markups import read_points
from mreps.io.names import case_name
from mreps.io.tables import write_csv
from mreps.medial.warp import Warp
from mreps.workflows.batch import output_folder, outputs
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.models import chosen_names, models_of
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.segmentation import Segmentation, as_stored

FIELD_FILE = "warp.nrrd"


def warp(
    fixed: Any,
    moving: Any,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    like: Any = None,
    images: Sequence[Source] = (),
    labels: Sequence[Source] = (),
    points: Source | None = None,
) -> Warp:
    """Return the map from the fixed day's points to the moving day's, by the organs that both have.

    Each day is a segmentation, a case's folder or an m-rep. With `out`, writes the field there, the moving
    day's `images` and `labels` on the fixed day's grid (or that of `like`), and where `points` go.
    """
    days = as_stored(anchored(fixed)), as_stored(anchored(moving))
    here, there = map(models_of, days)
    if not (names := chosen_names(organs, (name for name in here if name in there), "pair of days")):
        raise InputError("The two days have no organ in common. Segment both with one prior.")
    grid = getattr(days[0], "grid", None) if like is None else read_scan(anchored(like)).grid
    carried = [
        (path, kind) for kind, paths in (("image", images), ("labels", labels)) for path in anchored(paths)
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
            starts = read_points(anchored(points))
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
