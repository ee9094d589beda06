"""Which voxel centres lie inside closed outlines or a closed mesh, by the even-odd rule.

Coordinates are voxel indices. Every range is half open, and a side that two pieces share is computed alike
for both, so no ray slips between them.
"""

import numpy as np

from mreps.base.arrays import Array, runs


def inside_triangles(corners: Array, shape: tuple[int, ...]) -> Array:
    """Return the mask within a closed mesh, given as (triangles, 3 corners, 3)."""
    order = np.argsort(corners[:, :, 2], axis=1) + 3 * np.arange(len(corners))[:, None]
    low, middle, high = corners.reshape(-1, 3).take(order.T, axis=0)
    which, slices = _levels(low[:, 2], high[:, 2], shape[2])
    low, middle, high = (corner.take(which, axis=0) for corner in (low, middle, high))
    under = (slices < middle[:, 2])[:, None]
    starts = _at_level(low, high, slices)
    ends = _at_level(np.where(under, low, middle), np.where(under, middle, high), slices)
    return inside_sides(starts, ends, slices, shape)


def inside_sides(starts: Array, ends: Array, slices: Array, shape: tuple[int, ...]) -> Array:
    """Return the mask within closed outlines, given as the ends (n, 2) and the slice of each side."""
    rising = (starts[:, 1] < ends[:, 1])[:, None]
    low, high = np.where(rising, starts, ends), np.where(rising, ends, starts)
    which, rows = _levels(low[:, 1], high[:, 1], shape[1])
    columns = np.clip(np.ceil(_at_level(low[which], high[which], rows)[:, 0]), 0, shape[0]).astype(int)
    # Each row is crossed an even number of times, so in memory order the crossings part runs of voxels.
    crossings = np.sort(columns + shape[0] * (rows + shape[1] * slices[which]))
    lengths = np.diff(crossings, prepend=0, append=np.prod(shape))
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(shape, order="F")


def _levels(low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """Return each piece once for every whole level that it spans, with that level."""
    first, last = np.clip(np.ceil([low, high]), 0, count).astype(int)
    return runs(first, last)


def _at_level(low: Array, high: Array, levels: Array) -> Array:
    """Return where lines reach these values of their last coordinate, without that coordinate."""
    shares = (levels - low[:, -1]) / (high[:, -1] - low[:, -1])
    return low[:, :-1] + shares[:, None] * (high[:, :-1] - low[:, :-1])
