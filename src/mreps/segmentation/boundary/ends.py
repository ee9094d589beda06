"""Cutting a result flat across z, as contouring protocols do for the rectum (Pizer et al., 4.2)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.base.errors import InputError
from mreps.fitting.drawing import points_along
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Contour
from mreps.imaging.sections import cut
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.segmentation.boundary.flat_ends import FlatEnds
from mreps.segmentation.boundary.reshaping import joined, refitted, settled
from mreps.segmentation.boundary.trimming import Plane, flat_ends_among, voxel_across
from mreps.segmentation.result import OrganResult

Z = np.array([0.0, 0.0, 1.0])
ROUNDING = 0.6  # radii: how far back from its tip an m-rep rounds off a flat end, and how high a dome is


def with_flat_ends(
    organ: OrganResult, flat: FlatEnds, planes_z: tuple[float, float] | None, grid: Grid
) -> OrganResult:
    """Return the organ cut flat at two heights or, without them, where its `flat` ends lie now."""
    if planes_z is not None:
        low, high = sorted(planes_z)
        heights = organ.surface.vertices[:, 2]
        if not np.isfinite(planes_z).all() or high - low < voxel_across(Z, grid):
            raise InputError(f"The ends at z = {low:g} and {high:g} mm must lie at least a slice apart.")
        if low >= heights.max() or high <= heights.min():
            raise InputError(
                f"The ends at z = {low:g} and {high:g} mm miss the organ, which was found between "
                f"{heights.min():.0f} and {heights.max():.0f} mm. Give LPS heights on this image."
            )
        return _vouched_for(_vouched_for(organ, Plane(-Z, -low, True), grid), Plane(Z, high, True), grid)
    for normal, wanted in (-Z, flat.inferior), (Z, flat.superior):
        if wanted and not any(plane.normal @ normal > 0.9 for plane in organ.planes):
            organ = ended(organ, _own_end(organ, normal, grid), grid)
    return organ


def ends_at_marks(
    organ: OrganResult, marks: Sequence[Contour], grid: Grid
) -> tuple[OrganResult, Sequence[Contour]]:
    """Move flat ends out to marks beyond them, and to points placed over or under their faces.

    Also return the marks that are about the wall.
    """
    thickness = voxel_across(Z, grid)
    for plane in flat_ends_among(organ.planes):
        up, whole = plane.normal, organ.untrimmed
        for click in [mark for mark in marks if len(mark.points) == 1]:
            (height,), (foot,) = organ.surface.heights(click.points)
            level = plane.beyond(click.points[0])
            square = plane.beyond(whole.vertices[foot]) > 0 and abs(height) < 1.05 * abs(level) + 0.1
            if square and abs(level) > 0.75 * thickness:  # nearer, it is a point of the last slice's wall
                plane, marks = (
                    Plane(up, float(click.points[0] @ up), True),
                    [m for m in marks if m is not click],
                )
                organ = _vouched_for(organ, plane, grid)
        if marks and plane.beyond(points := np.concatenate([m.points for m in marks])).max() > thickness / 4:
            organ = ended(organ, _between_slices(points, up, grid), grid)
    return organ, marks


def ends_at_paint(organ: OrganResult, painted: Volume, grid: Grid) -> OrganResult:
    """Move flat ends to the first and last slices of a painted segment."""
    for plane in flat_ends_among(organ.planes):
        wanted = _between_slices(painted.grid.world(np.argwhere(painted.array)), plane.normal, grid)
        if abs(wanted.height - plane.height) > 0.6 * voxel_across(Z, grid):
            organ = _vouched_for(organ, wanted, grid)
    return organ


def _vouched_for(organ: OrganResult, plane: Plane, grid: Grid) -> OrganResult:
    organ = ended(organ, plane, grid)
    return settled(organ, plane.beyond(organ.surface.vertices) > 0)


def ended(organ: OrganResult, plane: Plane, grid: Grid) -> OrganResult:
    """Lengthen or shorten one end until its wall just passes a plane, and trim it there."""
    surface, up = organ.untrimmed, plane.normal
    heights, radius = surface.vertices @ up, _radius(surface)
    known = min(_shoulder(organ, up), plane.height)
    rings = cut(surface, known * up, up)
    goal = plane.height + (0.2 + ROUNDING) * radius
    beyond = _cap(rings, _heading(surface, rings, up, radius), plane.height - known, radius, surface)
    target = joined(Boundary.of_surface(surface), heights <= known, beyond, slice(None))
    stretch = goal - heights.max()
    base = max(min(known, goal) - radius - 2 * abs(stretch), heights.min())

    def stretched(points: Array) -> Array:
        return points + stretch * np.interp(points @ up, [base, heights.max()], [0, 1])[:, None] * up

    planes = (*(other for other in organ.planes if not other.flat_end or other.normal @ up < 0), plane)
    organ = refitted(
        replace(organ, planes=planes), target, heights >= base, grid, organ.model.warped(stretched)
    )
    if (short := -plane.beyond(organ.surface.vertices).max()) > voxel_across(Z, grid) / 2 and not organ.cut:
        note = f"The m-rep ends {short:.0f} mm short of the flat end at z = {plane.height * up[2]:.1f} mm."
        organ = replace(organ, notes=(*organ.notes, note))
    guessed = np.maximum(organ.surface.vertices @ up - known - ROUNDING * radius, 0)
    return replace(organ, risk=replace(organ.risk, median_mm=np.hypot(organ.risk.median_mm, 0.1 * guessed)))


def _radius(surface: Surface) -> float:
    return float(2 * surface.volume_mm3 / surface.areas.sum())


def _shoulder(organ: OrganResult, up: Array) -> float:
    """Return the greatest height at which the wall is the organ's own, and no rounding of the m-rep's."""
    surface = organ.untrimmed
    heights = surface.vertices @ up
    drawn = [(mark.points @ up).max() for mark in organ.marks if mark.closed and abs(mark.normal @ up) > 0.9]
    rounding = min(ROUNDING * _radius(surface), np.ptp(heights) / 3)
    return float(min(max([heights.max() - rounding, *drawn]), heights.max() - 0.05 * rounding))


def _own_end(organ: OrganResult, up: Array, grid: Grid) -> Plane:
    """Return the plane that leaves the organ its volume, and all of the user's contours."""
    surface, shoulder = organ.surface, _shoulder(organ, up)
    over = np.maximum(surface.vertices @ up - shoulder, 0)
    shadows = surface.areas * (surface.normals @ up) * (over > 0)
    level = shoulder + np.clip(over @ shadows / max(shadows.sum(), 1e-9), 0, over.max())
    tip = surface.vertices[over.argmax()]
    last = tip + (level - tip @ up - voxel_across(Z, grid) / 2) * up
    return _between_slices(np.vstack([last, *(mark.points for mark in organ.marks if mark.closed)]), up, grid)


def _between_slices(points: Array, up: Array, grid: Grid) -> Plane:
    """Return the plane just beyond the slice of the outermost point."""
    outermost = points[(points @ up).argmax()] - 1e-3 * up
    centre = grid.world(np.rint(grid.index(outermost)))
    return Plane(up, float(centre @ up + voxel_across(Z, grid) / 2), True)


def _heading(surface: Surface, rings: Sequence[Contour], up: Array, radius: float) -> Array:
    """Return how the wall runs on from its last section, for each mm of height: at 45° at most."""
    middle = np.concatenate([ring.points for ring in rings]).mean(axis=0)
    before = cut(surface, middle - radius * up, up) or rings
    drift = (middle - np.concatenate([ring.points for ring in before]).mean(axis=0)) / radius
    drift -= drift @ up * up
    return up + 0.7 * drift / max(np.linalg.norm(drift), 1)


def _cap(
    rings: Sequence[Contour], heading: Array, length: float, radius: float, surface: Surface
) -> Boundary:
    """Return the largest section carried on for a length and a little more, then closed with a dome."""
    step = float(np.sqrt(surface.areas.mean()))
    ring = points_along(max(rings, key=lambda ring: len(ring.points)), step)
    wall, angles = np.arange(step / 2, length + 0.2 * radius, step), np.linspace(0, 1.4, 6)
    runs = np.append(wall, length + (0.2 + ROUNDING * np.sin(angles)) * radius)
    widths, centre = np.append(np.ones(len(wall)), np.cos(angles)), ring.mean(axis=0)
    points = centre + runs[:, None, None] * heading + widths[:, None, None] * (ring - centre)
    around = (np.roll(points, -1, axis=1) - np.roll(points, 1, axis=1)) / 2
    across = np.cross(around, np.gradient(points, axis=0))
    across *= np.sign(np.sum(across * (ring - centre)))
    areas = np.linalg.norm(across, axis=2).ravel()
    return Boundary(points.reshape(-1, 3), unit(across).reshape(-1, 3), areas, np.ones(len(areas)))
