"""The mask of a stack of closed contours, each at its true position."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, norm, perpendiculars
from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.masks import signed_distance
from mreps.imaging.raster import inside_sides
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.files import Note

_SAME_PLANE_MM = 0.2  # planning systems round their coordinates, some to 0.1 mm
_WIDEST_BRIDGE_MM = 10.0  # or one and a half usual gaps; planes further apart belong to separate parts
_LONGEST_CAP_MM = 2.5
_PIXELS_ACROSS = 200


@dataclass(frozen=True, eq=False)
class Plane:
    height: float  # along the stack's normal, in mm
    contours: tuple[Contour, ...]


def planes_of(contours: Sequence[Contour], normal: Array) -> list[Plane] | None:
    """Group the contours by plane, in order; None unless they all lie across `normal`."""
    heights = [contour.points @ normal for contour in contours]
    if any(np.ptp(part) > 2 * _SAME_PLANE_MM for part in heights):
        return None
    middles = np.array([part.mean() for part in heights])
    order = np.argsort(middles)
    groups = np.split(order, np.flatnonzero(np.diff(middles[order]) > _SAME_PLANE_MM) + 1)
    return [Plane(middles[group].mean(), tuple(contours[k] for k in group)) for group in groups]


def stack_normal(contours: Sequence[Contour]) -> Array:
    """Return the mean normal of closed contours, by their areas, pointing along its nearest axis."""
    areas = np.array(
        [np.cross(c.points - c.points[0], np.roll(c.points - c.points[0], -1, 0)).sum(0) for c in contours]
    )
    normal = np.linalg.eigh(areas.T @ areas)[1][:, -1]
    return normal * np.sign(normal[np.abs(normal).argmax()])


def fill_contours(contours: Sequence[Contour], like: Grid | None, name: str, note: Note) -> Volume:
    """Return the voxels whose centres lie inside an odd number of their plane's contours.

    The mask is on `like` if the contours are parallel to its slices, and else on a grid made for them.
    """
    for axis in (2, 1, 0) if like else ():
        assert like is not None
        order = [(axis + 1) % 3, (axis + 2) % 3, axis]
        turned = Grid(tuple(like.shape[k] for k in order), like.matrix[:, [*order, 3]])
        if planes := planes_of(contours, _across(turned)):
            return Volume(_fill(planes, turned, name, note).transpose(np.argsort(order)), like.matrix)
    normal = stack_normal(contours)
    if not (planes := planes_of(contours, normal)):
        raise InputError(
            f"The contours of {name} are not parallel, so they give no mask. Draw them on one stack."
        )
    grid = _own_grid(planes, normal)
    limits.check_voxels(name, grid.shape)
    return Volume(_fill(planes, grid, name, note), grid.matrix)


def _across(grid: Grid) -> Array:
    """Return the unit normal of the slices."""
    return grid.inverse[2, :3] / norm(grid.inverse[2, :3])


def _own_grid(planes: list[Plane], normal: Array) -> Grid:
    gaps = np.diff([plane.height for plane in planes])
    span = gaps.sum()
    step = span / round(span / max(gaps.min(), np.median(gaps) / 4)) if gaps.size else 1.0
    axes = np.array([*perpendiculars(normal), normal])
    points = np.concatenate([contour.points for plane in planes for contour in plane.contours]) @ axes.T
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    low[2], size[2] = planes[0].height, span
    spacing = np.array([*[np.clip(size[:2].max() / _PIXELS_ACROSS, 0.25, 1.0)] * 2, step])
    margin = np.array([2.37, 2.37, 2])  # a fraction, so that no pixel's centre lies on an outermost edge
    shape = np.rint(size / spacing + 2 * margin) + 1
    return Grid(tuple(shape), affine(axes.T * spacing, (low - margin * spacing) @ axes))


def _fill(planes: list[Plane], grid: Grid, name: str, note: Note) -> Array:
    mask, normal = np.zeros(grid.shape, bool, order="F"), _across(grid)
    box = grid.box(np.concatenate([contour.points for plane in planes for contour in plane.contours]), 3.0)
    part = grid.cropped(box)
    if not mask[box].size:
        return mask
    heights = np.array([plane.height for plane in planes])
    usual = float(np.median(np.diff(heights))) if len(planes) > 1 else grid.spacing[2]
    cap, bridge = min(usual / 2, _LONGEST_CAP_MM), max(_WIDEST_BRIDGE_MM, 1.5 * usual)
    between = 0
    for k in range(part.shape[2]):
        height = part.world(np.array([0, 0, k])) @ normal
        nearest, above = np.abs(heights - height).argmin(), int(np.searchsorted(heights, height))
        distance = abs(heights[nearest] - height)
        if distance > _SAME_PLANE_MM and 0 < above < len(planes) and np.diff(heights)[above - 1] <= bridge:
            share = (height - heights[above - 1]) / (heights[above] - heights[above - 1])
            low, high = (_depth(_inside(plane, part), part) for plane in planes[above - 1 : above + 1])
            mask[box][:, :, k] = (1 - share) * low + share * high > 0
            between += 1
        elif distance < max(cap, _SAME_PLANE_MM):
            mask[box][:, :, k] = _inside(planes[nearest], part)
    if between:
        note(f"{between} slices of {name} lie between its contours, and were interpolated from them.")
    return mask


def _inside(plane: Plane, grid: Grid) -> Array:
    corners = [grid.index(contour.points)[:, :2] for contour in plane.contours]
    starts, ends = np.concatenate(corners), np.concatenate([np.roll(part, -1, axis=0) for part in corners])
    return inside_sides(starts, ends, np.zeros(len(starts), int), (*grid.shape[:2], 1))[:, :, 0]


def _depth(inside: Array, grid: Grid) -> Array:
    """Return the signed distance to the outline, positive inside."""
    if inside.all() or not inside.any():
        return np.where(inside, 1.0, -1.0) * grid.spacing[2]
    return -signed_distance(inside, grid.spacing[:2])
