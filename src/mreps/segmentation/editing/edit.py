"""Mending a result: points, contours and paint on one organ, and patches that are fine as they are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array, norm
from mreps.base.choices import require_tolerance
from mreps.base.errors import InputError
from mreps.fitting.drawing import Drawing
from mreps.imaging.marks import Contour
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.ends import ends_at_marks, ends_at_paint
from mreps.segmentation.boundary.influence import influence
from mreps.segmentation.boundary.reshaping import settled
from mreps.segmentation.boundary.separation import overlap_mm, separated
from mreps.segmentation.checks import check_contours
from mreps.segmentation.doubt.patches import Patch
from mreps.segmentation.editing.marks import clicks, place_of, require_near, superseded_by, without
from mreps.segmentation.editing.paint import Paint
from mreps.segmentation.editing.pull import Look, Pull
from mreps.segmentation.options import Options
from mreps.segmentation.organ import search_for
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Edit, OrganResult, Result

MOST_PINS = 100  # points that stand for one painting in later edits
CONTEXT = 4  # voxels of image that are read round the part that an edit moves
SPREAD = 1.5  # voxels by which that part may still be off
MENDED = 0.25  # of the tolerance: the likely error beside an edit


def edit_organ(
    result: Result,
    scan: Scan,
    prior: Prior | None,
    organ: str,
    *,
    points: Array | None = None,
    contours: Sequence[Contour] = (),
    painted: Volume | None = None,
) -> Result:
    """Return the result with one organ taken through points and contours, and its neighbours giving way.

    `painted` is the organ's whole segment after painting, and is fitted first. Without a prior, the
    image is not consulted.
    """
    before = mended = _organ(result, organ)
    if prior is not None and prior.digest != result.prior_digest:
        raise InputError("This result was not made with this prior. Give the one that made it, or none.")
    marks, grid = (*contours, *(() if points is None else clicks(points))), scan.grid
    check_contours(contours, grid, organ, least=0)
    if not marks and painted is None:
        raise InputError("There is no edit. Give points, contours or a painted segment.")
    if painted is not None:
        paint = Paint.of(painted, result.masks(grid)[organ], organ)
        mended = ends_at_paint(before, paint.solid, grid)
        if mended is not before:
            paint = replace(Paint.of(paint.solid, mended.surface.fill(grid), organ), notes=paint.notes)
        mended = _painted(mended, paint, grid)
    if marks:
        require_near(marks, organ, mended, grid)
        look = _look(result, scan, prior, organ, marks) if prior else None
        mended = _marked(mended, marks, grid, look)
    if mended is before:
        return result
    organs = separated({**result.organs, organ: mended}, grid, fixed=[organ])
    for name in (name for name in organs if name != organ):
        if depth := overlap_mm(mended.surface, organs[name].surface, grid):
            note = (
                f"It overlaps the {name} by {depth:.1f} mm, where that could not give way. Edit one of them."
            )
            organs[organ] = replace(mended, notes=(*organs[organ].notes, note))
    return replace(result, organs=organs)


def mark_fine(result: Result, organ: str, patch: Patch) -> Result:
    """Return the result with a patch cleared for good. Later edits leave the boundary there alone."""
    found = _organ(result, organ)
    vertices = found.surface.vertices
    if patch.vertices.max() >= len(vertices) or norm(vertices[patch.vertices] - patch.centre).min() > 1:
        raise InputError(f"This patch is not on the {organ} as it now stands. Take one of its own patches.")
    sure = found.model.mesh.smoothing @ np.bincount(patch.vertices, minlength=len(vertices)) > 0
    edits = (*found.edits, Edit("fine", _pins(vertices[patch.vertices], MOST_PINS // 4)))
    return replace(result, organs={**result.organs, organ: replace(settled(found, sure), edits=edits)})


def as_reviewed(organ: OrganResult, earlier: OrganResult) -> OrganResult:
    """Return the organ with doubt cleared again where the user had cleared it, unless it has moved there."""
    if not earlier.edits:
        return organ
    heights, feet = earlier.surface.heights(organ.surface.vertices)
    error_mm = MENDED * earlier.tolerance_mm
    cleared = (earlier.risk.median_mm[feet] <= 1.001 * error_mm) & (
        np.abs(heights) < earlier.tolerance_mm / 2
    )
    return settled(organ, cleared, error_mm)


def with_tolerance(result: Result, mm: float) -> Result:
    """Return the result with its doubt and patches for another tolerance."""
    require_tolerance(mm)
    return replace(
        result, organs={name: replace(one, tolerance_mm=mm) for name, one in result.organs.items()}
    )


def _organ(result: Result, name: str) -> OrganResult:
    if name not in result.organs:
        raise InputError(f"The result has no organ {name!r}. Choose from {', '.join(result.organs)}.")
    return result.organs[name]


def _marked(organ: OrganResult, marks: tuple[Contour, ...], grid: Grid, look: Look | None) -> OrganResult:
    organ = without(organ, superseded_by(marks, organ, grid), grid.spacing.min())
    organ, left = ends_at_marks(organ, marks, grid)
    pull, window = _pull(organ, left or marks, grid), np.zeros(len(organ.offsets))
    if left:
        organ, window = pull.applied(organ, look)
    kind = "points" if all(len(mark.points) == 1 for mark in marks) else "contours"
    return _recorded(organ, Edit(kind, marks), window, pull.new.points, grid)


def _painted(organ: OrganResult, paint: Paint, grid: Grid) -> OrganResult:
    if paint.notes:
        organ = replace(organ, notes=organ.notes + paint.notes)
    if not paint.changed.any():
        return organ
    boundary, step = paint.boundary, grid.spacing.min()
    organ = without(
        organ, lambda points: paint.touches(points) & (boundary.distances(points) > step / 2), step
    )
    organ = paint.fitted(organ, grid)
    fresh = boundary.points[paint.touches(boundary.points)]
    if len(missed := fresh[_misses(organ, fresh, grid) > 0.5]):
        organ = _pull(organ, _pins(missed, MOST_PINS), grid).applied(organ, None)[0]
    window = paint.touches(organ.surface.vertices).astype(float)
    return _recorded(organ, Edit("painted", _pins(fresh, MOST_PINS)), window, fresh, grid)


def _pull(organ: OrganResult, marks: Sequence[Contour], grid: Grid) -> Pull:
    step = max(grid.spacing.min(), 0.7 * np.sqrt(organ.surface.areas.mean()))
    earlier = Drawing.of(organ.marks, step, grid).points if organ.marks else np.empty((0, 3))
    return Pull(Drawing.of(marks, step, grid), earlier, grid)


def _look(result: Result, scan: Scan, prior: Prior, name: str, marks: Sequence[Contour]) -> Look:
    def look(model: MRep, points: Array) -> Evidence | None:
        organ, inward = prior.organs[name], np.linalg.inv(result.placement)
        search = search_for(organ, scan, result.placement, marks, Options())
        nearby = search.source.scan.around(apply(inward, points), CONTEXT * organ.spacing_mm)
        search.source = replace(search.source, scan=nearby)
        found = search.look(model.transformed(inward), SPREAD * organ.spacing_mm)
        return found and Evidence(found.boundary.transformed(result.placement))

    return look


def _recorded(organ: OrganResult, edit: Edit, window: Array, points: Array, grid: Grid) -> OrganResult:
    """Add an edit, and clear the doubt that it bears on. Where the boundary falls short of it, say so."""
    misses, sure = _misses(organ, points, grid), np.minimum(4 * window, 1)
    for patch in organ.patches:
        if np.average(sure[patch.vertices], weights=organ.doubt[patch.vertices]) > 0.5:
            sure[patch.vertices] = 1
    if (misses > 1).any():
        heights, feet = organ.surface.heights(points[misses > 1])
        note = (
            f"The m-rep could not follow an edit at ({place_of(points[misses.argmax()])}): "
            f"the boundary passes {np.abs(heights).max():.1f} mm from it."
        )
        organ = replace(organ, notes=(*organ.notes, note))
        sure *= 1 - influence(organ.surface, np.unique(feet), 3 * np.abs(heights).max()).max(axis=1)
    return replace(settled(organ, sure, MENDED * organ.tolerance_mm), edits=(*organ.edits, edit))


def _misses(organ: OrganResult, points: Array, grid: Grid) -> Array:
    """Return how far the boundary passes from each point, in a voxel's extent that way."""
    heights, feet = organ.surface.heights(points)
    return np.abs(heights) / norm(organ.surface.normals[feet] @ grid.matrix[:3, :3])


def _pins(points: Array, most: int) -> tuple[Contour, ...]:
    return clicks(points[:: len(points) // most + 1])
