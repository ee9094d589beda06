"""Planar contours: cut from a surface, traced round a label map's drawn slices, and what lies inside them."""

from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array, perpendiculars, runs
from mreps.imaging.marks import Contour
from mreps.imaging.masks import occupied_box, tight
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume

DRAWN_AT = (0.1, 0.5, 0.9)  # of an organ's length


def cut(surface: Surface, point: Array, normal: Array) -> tuple[Contour, ...]:
    """Return the closed contours in which a plane meets a closed surface."""
    heights = (surface.vertices - point) @ normal
    above = (heights > 0).take(surface.triangles)
    astride = np.flatnonzero((above[:, 0] != above[:, 1]) | (above[:, 0] != above[:, 2]))
    corners, above = surface.triangles[astride], above[astride]
    following, next_above = np.roll(corners, -1, axis=1), np.roll(above, -1, axis=1)
    rising, falling = ~above & next_above, above & ~next_above
    low, high = corners[rising], following[rising]
    share = heights[low] / (heights[low] - heights[high])
    points = surface.vertices[low] + share[:, None] * (surface.vertices[high] - surface.vertices[low])
    loops = _loops(low * len(heights) + high, following[falling] * len(heights) + corners[falling])
    return tuple(Contour(points[loop]) for loop in loops)


def contours_of(mask: Volume) -> tuple[Contour, ...]:
    """Return the outlines on each slice on which a mask is drawn, across any of its three axes."""
    if not (drawn := tight(mask)):
        return ()
    slices = _drawn_slices(drawn.array.astype(bool), drawn.grid.spacing)
    return tuple(contour for axis, at in slices for contour in outlines(drawn, axis, at))


def outlines(mask: Volume, axis: int, at: int) -> list[Contour]:
    """Return the contours of one slice, which pass midway between inside and outside voxels."""
    inside = np.pad(mask.array.take(at, axis).astype(bool), 1)
    middles, headings = [], []
    for outward, ahead in ((1, 0), (0, 1)), ((0, 1), (-1, 0)), ((-1, 0), (0, -1)), ((0, -1), (1, 0)):
        voxels = np.argwhere(inside & ~np.roll(inside, [-step for step in outward], (0, 1)))
        middles.append(2 * voxels + outward)
        headings.append(np.broadcast_to(ahead, voxels.shape))
    middle, heading, key = np.concatenate(middles), np.concatenate(headings), [2 * inside.shape[1], 1]
    points = mask.grid.world(np.insert(middle / 2 - 1, axis, at, axis=1))
    return [Contour(points[loop]) for loop in _loops((middle - heading) @ key, (middle + heading) @ key)]


def three_contours(mask: Volume, *, axial: bool, at: Sequence[float] = DRAWN_AT) -> tuple[Contour, ...]:
    """Return what a user would draw of a whole mask: axial slices, or slices across its longest axis."""
    axis, slices = _slices_to_draw(mask, axial, at)
    return tuple(contour for where in slices for contour in outlines(mask, axis, where))


def three_slices(mask: Volume, *, axial: bool) -> Volume:
    """Return the same as a user would paint it."""
    axis, slices = _slices_to_draw(mask, axial, DRAWN_AT)
    painted = np.zeros_like(mask.array)
    np.moveaxis(painted, axis, 0)[slices] = np.moveaxis(mask.array, axis, 0)[slices]
    return mask.with_array(painted)


def _slices_to_draw(mask: Volume, axial: bool, at: Sequence[float]) -> tuple[int, Array]:
    first, last = np.transpose([(part.start, part.stop - 1) for part in occupied_box(mask.array)])
    lengths = (last - first + 1) * mask.grid.spacing
    axis = int(np.abs(mask.index_to_world[2, :3] / mask.grid.spacing).argmax() if axial else lengths.argmax())
    return axis, np.unique(np.rint(first[axis] + np.array(at) * (last - first)[axis]).astype(int))


def enclosed(contours: Sequence[Contour], points: Array, normal: Array) -> Array:
    """Whether points of a plane lie inside an odd number of its closed contours."""
    axes = perpendiculars(normal)
    x, y = (points @ axes.T).T
    starts = np.concatenate([contour.points for contour in contours]) @ axes.T
    ends = np.concatenate([np.roll(contour.points, -1, axis=0) for contour in contours]) @ axes.T
    order = np.argsort(y)
    low, high = np.searchsorted(y[order], np.sort([starts[:, 1], ends[:, 1]], axis=0))
    sides, ranks = runs(low, high)  # each side, once for every point level with it
    level = order[ranks]
    run, rise = (ends - starts)[sides].T
    before = x[level] < starts[sides, 0] + (y[level] - starts[sides, 1]) * run / rise
    return np.bincount(level[before], minlength=len(points)) % 2 == 1


def _loops(starts: Array, ends: Array) -> list[list[int]]:
    """Chain pieces into loops, where each piece ends with the key with which the next one starts."""
    following = dict(
        zip(np.argsort(ends, kind="stable").tolist(), np.argsort(starts, kind="stable").tolist(), strict=True)
    )
    loops = []
    while following:
        loop = [min(following)]
        while (after := following.pop(loop[-1])) != loop[0]:
            loop.append(after)
        loops.append(loop)
    return [loop for loop in loops if len(loop) > 2]


def _drawn_slices(inside: Array, spacing: Array) -> list[tuple[int, int]]:
    """Return the (axis, index) of slices that cover a mask, first those that gain most for their outline.

    A slice that was not drawn meets the drawn ones in strips, which are nearly all outline. Ties go to the
    axis already used most, and then to the one with the thickest slices.
    """
    stacks = [np.moveaxis(inside, axis, 0) for axis in range(3)]
    areas = [stack.sum(axis=(1, 2)) for stack in stacks]
    perimeters = [
        4 * area
        - 2 * (stack[:, 1:] & stack[:, :-1]).sum(axis=(1, 2))
        - 2 * (stack[..., 1:] & stack[..., :-1]).sum(axis=(1, 2))
        for area, stack in zip(areas, stacks, strict=True)
    ]
    drawn, left, favour = [], inside.copy(), 1 + 1e-6 * spacing / spacing.max()
    while areas[0].any():
        gains = [area / np.maximum(perimeter, 1) for area, perimeter in zip(areas, perimeters, strict=True)]
        axis = int(np.argmax(favour * [gain.max() for gain in gains]))
        at = int(gains[axis].argmax())
        plane, (rows, columns) = np.moveaxis(left, axis, 0)[at], np.delete(range(3), axis)
        areas[rows] -= plane.sum(axis=1)
        areas[columns] -= plane.sum(axis=0)
        areas[axis][at], plane[:] = 0, False
        favour[axis] += 0.02
        drawn.append((axis, at))
    return sorted(drawn)
