"""Mending a result: points, contours and paint on one organ; patches that are fine; an organ that is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm
from mreps.base.choices import require_tolerance
from mreps.base.errors import InputError
from mreps.editing.choices import choices_of
from mreps.editing.click import Click
from mreps.editing.marks import clicks, place_of, require_near, superseded_by, without
from mreps.editing.mistake import mistakes_at
from mreps.editing.paint import Paint
from mreps.editing.pull import pulled, severs
from mreps.fitting.drawing import Drawing, points_along
from mreps.imaging.depths import depth_of, extent_along, moments
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.segmentation.checks import check_contours
from mreps.segmentation.ends import Plane, between_slices, faces_cutting, prolonged, slice_mm, trimmed
from mreps.segmentation.kriging import CLOSE, NEAR, conformed
from mreps.segmentation.prior import Prior
from mreps.segmentation.relaying import model_on
from mreps.segmentation.result import Edit, OrganResult, Result
from mreps.segmentation.segmenter import MENDED
from mreps.segmentation.separation import overlap_mm, separated
from mreps.uncertainty.patches import Patch
from mreps.uncertainty.verdict import Alarm

MOST_PINS = 100  # points that stand for one painting in later edits
MOST_PULLS = 12  # clicks in one edit; more of them trace the boundary, as a contour does
LEFT_TIPS = 0.02  # the share of the m-rep's tips that an edit may leave behind, as residue,
RESIDUE = 0.1  # by a voxel or so many radii: about the most by which a fit misses an organ
REDRAWN = 0.15  # the share of an organ's volume that an edit must change to answer an alarm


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

    `painted` is the organ's whole segment after painting, and is fitted first.
    """
    before = mended = _organ(result, organ)
    if prior is not None and prior.digest != result.prior_digest:
        raise InputError("This result was not made with this prior. Give the one that made it, or none.")
    marks, grid = (*contours, *(() if points is None else clicks(points))), scan.grid
    check_contours(contours, grid, organ, least=0)
    if not marks and painted is None:
        raise InputError("There is no edit. Give points, contours or a painted segment.")
    if painted is not None:
        mended = _painted(mended, Paint.of(painted, result.masks(grid)[organ], organ), grid)
    if marks:
        require_near(marks, organ, mended, grid)
        mended = _marked(mended, marks, scan.image)
    if mended is before:
        return result
    result = separated(replace(result, organs={**result.organs, organ: mended}), fixed=[organ])
    notes = tuple(
        f"It overlaps the {name} by {depth:.1f} mm, where that could not give way. Edit one of them."
        for name, other in result.organs.items()
        if name != organ and not result.may_overlap(name, organ) and (depth := overlap_mm(mended, other))
    )
    return _with(result, organ, replace(mended, notes=mended.notes + notes) if notes else mended)


def mark_fine(result: Result, organ: str, patch: Patch) -> Result:
    """Return the result with a patch cleared for good. Later edits leave the boundary there alone."""
    found = _organ(result, organ)
    vertices = found.surface.vertices
    if patch.vertices.max() >= len(vertices) or norm(vertices[patch.vertices] - patch.centre).min() > 1:
        raise InputError(f"This patch is not on the {organ} as it now stands. Take one of its own patches.")
    reach = 1.5 * found.depth.grid.voxel_mm3 ** (1 / 3)
    sure = cKDTree(vertices[patch.vertices]).query(vertices, distance_upper_bound=reach)[0] < reach
    edits = (*found.edits, Edit("fine", _pins(vertices[patch.vertices], MOST_PINS // 4)))
    return _with(result, organ, replace(found, risk=found.risk.settled(sure), edits=edits))


def confirm(result: Result, organ: str) -> Result:
    """Return the result with an organ that the user has looked at and accepts, whatever its verdict."""
    found = _organ(result, organ)
    return _with(result, organ, replace(found, verdict=replace(found.verdict, confirmed=True)))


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


def _with(result: Result, name: str, organ: OrganResult) -> Result:
    return replace(result, organs={**result.organs, name: organ})


def _marked(before: OrganResult, marks: tuple[Contour, ...], image: Volume) -> OrganResult:
    grid, step = image.grid, float(before.depth.grid.spacing.min())
    organ = without(before, superseded_by(marks, before, grid), grid.spacing.min())
    organ, left = _with_ends_at(organ, marks, grid)
    held = np.concatenate([np.empty((0, 3)), *(points_along(mark, step) for mark in organ.marks)])
    single = [mark for mark in left if len(mark.points) == 1]
    pulls = single if len(single) <= MOST_PULLS else []
    for mark in pulls:
        click = Click(mark.points[0], organ, image, held)
        if mistakes := mistakes_at(click, choices_of(click)):
            organ = _reshaped(organ, pulled(organ.depth, mistakes), grid)
        held = np.vstack([held, mark.points])
    if left:
        drawing = Drawing.of([*organ.marks, *left], step, grid)
        miss_mm = np.abs(organ.depth.sample(drawing.points)).max()
        if len(left) > len(pulls):
            organ = _reshaped(organ, conformed(organ.depth, drawing, (NEAR, CLOSE, CLOSE)), grid)
        elif miss_mm > 0.35 * step:
            depth = conformed(organ.depth, drawing, (CLOSE,))
            if not severs(organ.depth, depth, replace(click, organ=organ), miss_mm + click.voxel_mm):
                organ = _reshaped(organ, depth, grid)
    kind = "points" if all(len(mark.points) == 1 for mark in marks) else "contours"
    return _recorded(
        before, organ, Edit(kind, marks), np.concatenate([points_along(mark, step) for mark in marks]), grid
    )


def _painted(before: OrganResult, paint: Paint, grid: Grid) -> OrganResult:
    organ = replace(before, notes=before.notes + paint.notes) if paint.notes else before
    if not paint.changed.any():
        return organ
    boundary, step = paint.boundary, grid.spacing.min()
    organ = without(
        organ, lambda points: paint.touches(points) & (boundary.distances(points) > step / 2), step
    )
    voxels = paint.solid.grid.world(np.argwhere(paint.solid.array))
    planes = tuple(between_slices(voxels, plane.normal, grid) for plane in organ.planes if plane.flat_end)
    organ = _reshaped(
        organ, paint.applied(trimmed(organ.depth, [p for p in organ.planes if p.flat_end])), grid, planes
    )
    fresh = boundary.points[paint.touches(boundary.points)]
    return _recorded(before, organ, Edit("painted", _pins(fresh, MOST_PINS)), fresh, grid)


def _with_ends_at(
    organ: OrganResult, marks: Sequence[Contour], grid: Grid
) -> tuple[OrganResult, Sequence[Contour]]:
    """Move flat ends out to marks beyond them, and to clicks over or under their faces.

    Also return the marks that are about the wall.
    """
    ends, thickness = [plane for plane in organ.planes if plane.flat_end], slice_mm(grid)
    for number, plane in enumerate(tuple(ends)):
        up = plane.normal
        for click in [mark for mark in marks if len(mark.points) == 1]:
            (height,), level = organ.surface.heights(click.points)[0], plane.beyond(click.points[0])
            if 0.75 * thickness < abs(level) < 1.05 * abs(height) + 0.1:  # or else it is about the wall
                ends[number] = Plane(up, float(click.points[0] @ up), True)
                marks = [mark for mark in marks if mark is not click]
        if (
            marks
            and ends[number].beyond(points := np.concatenate([m.points for m in marks])).max() > thickness / 4
        ):
            ends[number] = between_slices(points, up, grid)
        if ends[number] is not plane:
            depth = organ.depth
            if ends[number].height > plane.height:
                depth = depth_of(
                    prolonged(trimmed(depth, [plane]), ends[number], np.empty((0, 3))), 3 * thickness
                )
            organ = _reshaped(organ, depth, grid, tuple(ends))
    return organ, marks


def _reshaped(
    organ: OrganResult, depth: Volume, grid: Grid, ends: tuple[Plane, ...] | None = None
) -> OrganResult:
    ends = tuple(plane for plane in organ.planes if plane.flat_end) if ends is None else ends
    return organ.reshaped(depth, (*ends, *faces_cutting(grid, trimmed(depth, ends))))


def _recorded(before: OrganResult, organ: OrganResult, edit: Edit, points: Array, grid: Grid) -> OrganResult:
    """Add an edit, lay the m-rep on the new boundary, and clear the doubt that the edit bears on."""
    surface, voxel = organ.surface, float(organ.depth.grid.spacing.min())
    moved = np.abs(trimmed(before.depth, before.planes).sample(surface.vertices))
    radius = moments(organ.depth)[1]
    reach = 3 * voxel + 0.1 * radius
    apart = cKDTree(points).query(surface.vertices, distance_upper_bound=2 * reach + 2 * moved.max())[0]
    sure = np.maximum(
        np.clip(2 - apart / reach, 0, 1),
        np.clip(moved / (0.4 * moved.max() + voxel), 0, 1) * np.isfinite(apart),
    )
    heights, feet = surface.heights(points)
    missed = np.abs(heights) > extent_along(surface.normals[feet], grid).clip(voxel)
    notes = organ.notes
    if missed.any():
        worst = np.abs(heights).argmax()
        notes += (
            f"The organ could not follow an edit at ({place_of(points[worst])}): "
            f"the boundary passes {abs(heights[worst]):.1f} mm from it.",
        )
        sure *= cKDTree(points[missed]).query(surface.vertices)[0] > 3 * abs(heights[worst])
    risk = organ.risk.settled(sure, MENDED * organ.tolerance_mm)
    share = (surface.areas @ risk.median_mm) / (before.surface.areas @ before.risk.median_mm)
    verdict = organ.verdict.rescaled(min(share, 1))
    if verdict.alarm and surface.areas @ moved > REDRAWN * surface.volume_mm3:
        verdict = replace(
            verdict, alarm=Alarm("doubtful", f"it was mended after this was found: {verdict.alarm.reason}")
        )
    tips = organ.model.tips
    left = np.abs(organ.depth.sample(tips)) - np.abs(before.depth.sample(tips)) > max(voxel, RESIDUE * radius)
    model = model_on(organ.depth, organ.model, grid) if left.mean() > LEFT_TIPS else organ.model
    return replace(organ, model=model, risk=risk, verdict=verdict, edits=(*organ.edits, edit), notes=notes)


def _pins(points: Array, most: int) -> tuple[Contour, ...]:
    return clicks(points[:: len(points) // most + 1])
