"""The mask of a stack of closed contours, each at its true position."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from mreps.base.arrays import Array, norm, perpendiculars
from mreps.base.errors import InputError
from mreps.base.words import counted
from mreps.imaging.marks import Contour
from mreps.imaging.masks import signed_distance
from mreps.imaging.sections import outlines
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.files import Note
from mreps.io.labels.plane_masks import enclosed_pixels, nesting

_SAME_PLANE_MM = 0.2  # planning systems round their coordinates, some to 0.1 mm
_WIDEST_BRIDGE_MM = 10.0  # or one and a half usual gaps; planes further apart belong to separate parts
_LONGEST_CAP_MM = 2.5
_PIXELS_ACROSS = 200


@dataclass(frozen=True, eq=False)
class Plane:
    height: float  # along the stack's normal, in mm
    contours: tuple[Contour, ...]


def planes_of(contours: Sequence[Contour], normal: Array, step_mm: float = np.inf) -> list[Plane] | None:
    """Group the contours by plane, in order; None unless they all lie across `normal`.

    Heights are of one plane if they differ by little, and by far less than the planes or the slices do.
    """
    heights = [contour.points @ normal for contour in contours]
    if any(np.ptp(part) > 2 * _SAME_PLANE_MM for part in heights):
        return None
    middles = np.array([part.mean() for part in heights])
    order = np.argsort(middles)
    rising, near = middles[order], min(_SAME_PLANE_MM, step_mm / 2)
    while True:
        starts = np.flatnonzero(np.diff(rising, prepend=-np.inf) > near)
        widest = (np.maximum.reduceat(rising, starts) - rising[starts]).max()
        if widest <= min(near, np.diff(rising)[starts[1:] - 1].min(initial=np.inf) / 3):
            break
        near /= 2
    groups = np.split(order, starts[1:])
    return [Plane(middles[group].mean(), tuple(contours[k] for k in group)) for group in groups]


def stack_normal(contours: Sequence[Contour]) -> Array:
    """Return the mean normal of closed contours, by their areas, pointing along its nearest axis."""
    areas = np.array(
        [np.cross(c.points - c.points[0], np.roll(c.points - c.points[0], -1, 0)).sum(0) for c in contours]
    )
    normal = np.linalg.eigh(areas.T @ areas)[1][:, -1]
    return normal * np.sign(normal[np.abs(normal).argmax()])


def fill_contours(
    contours: Sequence[Contour], like: Grid | None, name: str, note: Note, *, even_odd: bool = False
) -> Volume:
    """Return the voxels whose centres lie within their plane's contours, or on them.

    A contour within another is a hole. Those that overlap are united or, if `even_odd`, cancel.
    The mask is on `like` if the contours are parallel to its slices, and else on a grid made for them.
    """
    for axis in (2, 1, 0) if like else ():
        assert like is not None
        order = [(axis + 1) % 3, (axis + 2) % 3, axis]
        turned = Grid(tuple(like.shape[k] for k in order), like.index_to_world[:, [*order, 3]])
        if planes := planes_of(contours, _across(turned), turned.spacing[2]):
            return Volume(
                _fill(planes, turned, even_odd, name, note).transpose(np.argsort(order).tolist()),
                like.index_to_world,
            )
    normal = stack_normal(contours)
    if not (planes := planes_of(contours, normal)):
        raise InputError(
            f"The contours of {name} are not parallel, so they give no mask. Draw them on one stack."
        )
    grid = _own_grid(planes, normal)
    limits.check_voxels(name, grid.shape)
    return Volume(_fill(planes, grid, even_odd, name, note), grid.index_to_world)


def united(drawings: Sequence[Sequence[Contour]], name: str, note: Note) -> tuple[Contour, ...]:
    """Return the contours of the union of some drawings, each of which may have holes.

    Where closed contours overlap or share a side, their union's outline replaces them: as `Contour`s they
    would cancel, or put a boundary within the organ.
    """
    every = [contour for drawing in drawings for contour in drawing]
    owner = {contour: k for k, drawing in enumerate(drawings) for contour in drawing if contour.closed}
    normal = stack_normal(list(owner)) if owner else np.zeros(3)
    overlapping = 0
    for plane in (owner and planes_of(list(owner), normal)) or ():
        if len(plane.contours) < 2:
            continue
        grid, owners = _own_grid([plane], normal, 2 * _PIXELS_ACROSS), {owner[one] for one in plane.contours}
        parts = (Plane(plane.height, tuple(one for one in plane.contours if owner[one] == k)) for k in owners)
        insides, counts = zip(*(_inside(part, grid, False) for part in parts), strict=True)
        overlapping += sum(counts)
        if any(counts) or len(owners) > 1 or _share_a_side(plane.contours):
            middle = grid.index_to_world @ affine(shift=np.array([0, 0, grid.shape[2] // 2]))
            traced = outlines(Volume(np.any(insides, axis=0)[:, :, None], middle), 2, 0)
            every = [*traced, *(contour for contour in every if contour not in plane.contours)]
    _note_overlapping(overlapping, name, note)
    return tuple(every)


def _share_a_side(contours: Sequence[Contour]) -> bool:
    points = np.concatenate([np.unique(contour.points.round(3), axis=0) for contour in contours])
    return len(points) - len(np.unique(points, axis=0)) > 1


def _note_overlapping(count: int, name: str, note: Note) -> None:
    if count:
        note(f"{counted(count, 'contour')} of {name} overlap others, and were united with them.")


def _across(grid: Grid) -> Array:
    """Return the unit normal of the slices."""
    return grid.world_to_index[2, :3] / norm(grid.world_to_index[2, :3])


def _own_grid(planes: list[Plane], normal: Array, across: int = _PIXELS_ACROSS) -> Grid:
    gaps = np.diff([plane.height for plane in planes])
    span = gaps.sum()
    step = span / round(span / max(gaps.min(), np.median(gaps) / 4)) if gaps.size else 1.0
    axes = np.array([*perpendiculars(normal), normal])
    points = np.concatenate([contour.points for plane in planes for contour in plane.contours]) @ axes.T
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    low[2], size[2] = planes[0].height, span
    pixel = np.clip(size[:2].max() / across, min(0.25, step / 4) * _PIXELS_ACROSS / across, 1.0)
    spacing = np.array([pixel, pixel, step])
    margin = np.array([2.37, 2.37, 2])  # a fraction, so that no pixel's centre lies on an outermost edge
    shape = np.rint(size / spacing + 2 * margin) + 1
    return Grid(tuple(shape), affine(axes.T * spacing, (low - margin * spacing) @ axes))


def _fill(planes: list[Plane], grid: Grid, even_odd: bool, name: str, note: Note) -> Array:
    mask, normal = np.zeros(grid.shape, bool, order="F"), _across(grid)
    box = grid.box(np.concatenate([contour.points for plane in planes for contour in plane.contours]), 3.0)
    part = grid.cropped(box)
    if not mask[box].size:
        return mask
    heights = np.array([plane.height for plane in planes])
    usual = float(np.median(np.diff(heights))) if len(planes) > 1 else grid.spacing[2]
    near = min(_SAME_PLANE_MM, usual / 4)
    cap, bridge = min(usual / 2, _LONGEST_CAP_MM), max(_WIDEST_BRIDGE_MM, 1.5 * usual)
    between, overlapping = 0, {}

    @cache
    def inside(at: int) -> Array:
        pixels, overlapping[at] = _inside(planes[at], part, even_odd)
        return pixels

    for k in range(part.shape[2]):
        height = part.world(np.array([0, 0, k])) @ normal
        nearest, above = int(np.abs(heights - height).argmin()), int(np.searchsorted(heights, height))
        distance = abs(heights[nearest] - height)
        if distance > near and 0 < above < len(planes) and heights[above] - heights[above - 1] <= bridge:
            share = (height - heights[above - 1]) / (heights[above] - heights[above - 1])
            low, high = (_depth(inside(at), part) for at in (above - 1, above))
            mask[box][:, :, k] = (1 - share) * low + share * high > 0
            between += 1
        elif distance < max(cap, near):
            mask[box][:, :, k] = inside(nearest)
    if between:
        note(f"{between} slices of {name} lie between its contours, and were interpolated from them.")
    if unused := len(planes) - len(overlapping):
        note(
            f"The mask of {name} lacks {counted(unused, 'plane')} of contours: the image has no slice there."
        )
    _note_overlapping(sum(overlapping.values()), name, note)
    return mask


def _inside(plane: Plane, grid: Grid, even_odd: bool) -> tuple[Array, int]:
    """Return the pixels within a plane's contours, and how many of those were united with others."""
    loops = [grid.index(contour.points)[:, :2] for contour in plane.contours]
    depths, overlapping = (None, 0) if even_odd else nesting(loops)
    return enclosed_pixels(loops, depths, grid.shape[:2]), overlapping


def _depth(inside: Array, grid: Grid) -> Array:
    """Return the signed distance to the outline, positive inside."""
    if inside.all() or not inside.any():
        return np.where(inside, 1.0, -1.0) * grid.spacing[2]
    return -signed_distance(inside, grid.spacing[:2])
