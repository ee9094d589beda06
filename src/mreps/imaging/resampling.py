"""Carrying an image onto another grid, with no aliasing."""

from itertools import permutations

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume


def averaged(image: Volume, grid: Grid) -> Volume:
    """Return the image's float32 mean over each voxel of a grid; off the image, the nearest voxel stands in.

    Where the grid is no coarser, this is linear interpolation. The image must be finite.
    """
    to_index = image.grid.world_to_index @ grid.index_to_world
    slopes = np.abs(to_index[:3, :3])
    order = slopes.argmax(axis=0)
    if len(set(order)) < 3 or (slopes.sum(axis=0) - slopes.max(axis=0)) @ grid.shape > 0.05:
        return averaged(image, coarsened(image.grid, grid.spacing.min(), grid.corners)).resampled(grid)
    values, tables = image.array.transpose(order), []
    for axis, source in enumerate(order):
        step = to_index[source, axis]
        places = (to_index[source, 3] + step * np.arange(grid.shape[axis])).clip(0, values.shape[axis] - 1)
        reach = (max(abs(step), 1) + 1) / 2
        used = slice(
            max(int(places.min() - reach), 0), min(int(places.max() + reach) + 1, values.shape[axis])
        )
        tables.append(_box_weights(np.arange(used.start, used.stop) - places[:, None], reach))
        values = values[(slice(None),) * axis + (used,)]
    values = values.astype(np.float32, copy=False)
    if values.strides[0] < values.strides[2]:
        return Volume(np.ascontiguousarray(_filtered(values.T, tables[::-1]).T), grid.index_to_world)
    return Volume(_filtered(values, tables), grid.index_to_world)


def coarsened(grid: Grid, spacing_mm: float, points: Array | None = None) -> Grid:
    """Return a grid along the same axes with no finer voxels than these, over it or its part round points."""
    steps = np.maximum(spacing_mm / grid.spacing, 1)
    index = grid.index(grid.corners if points is None else points)
    last = np.array(grid.shape) - 1
    low, high = (
        np.floor(index.min(axis=0) - steps).clip(0, last),
        np.ceil(index.max(axis=0) + steps).clip(0, last),
    )
    counts = np.maximum(np.rint((high - low + 1) / steps), 1)
    start = np.where(steps > 1, (low + high - steps * (counts - 1)) / 2, low)
    return Grid(tuple(counts), grid.index_to_world @ affine(np.diag(steps), start))


def in_world_order(image: Volume) -> Volume:
    """Return a view of the same voxels, indexed as nearly along x, y and z as they can be, however stored."""
    axes = image.index_to_world[:3, :3] / image.grid.spacing
    order = list(max(permutations(range(3)), key=lambda order: np.abs(axes[:, order].diagonal()).sum()))
    signs, array = np.where(axes[:, order].diagonal() < 0, -1, 1), image.array.transpose(order)
    turn = np.eye(3)[:, order]
    first = turn @ ((signs < 0) * (np.array(array.shape) - 1))
    return Volume(
        np.flip(array, tuple(np.flatnonzero(signs < 0).tolist())),
        image.index_to_world @ affine(turn * signs, first),
    )


def _box_weights(offsets: Array, reach: float) -> Array:
    """Return each voxel's share of a box, tilted a little so that the shares' centre is the box's own."""
    weights = (reach - np.abs(offsets)).clip(0, 1)
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1, keepdims=True)
    variances = (weights * (offsets - centres) ** 2).sum(axis=1, keepdims=True)
    tilts = (centres / (variances + 1e-9)).clip(-0.5 / reach, 0.5 / reach)
    return (weights * (1 - tilts * (offsets - centres))).astype(np.float32)


def _filtered(values: Array, tables: list[Array]) -> Array:
    first, second, third = tables
    values = (first @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])
    values = second @ values
    return (values.reshape(-1, values.shape[2]) @ third.T).reshape(*values.shape[:2], -1)


def finite(image: Volume) -> Volume:
    """Return the image with its least value wherever it has no number."""
    if image.array.dtype.kind != "f" or (known := np.isfinite(image.array)).all():
        return image
    return image.with_array(np.where(known, image.array, image.array.min(where=known, initial=0)))
