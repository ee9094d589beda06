"""Small, smooth copies of an image for registration. In them NaN stands for "not known"."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume

Feature = Callable[[Array], Array]
"""Maps an image's float32 values to what is matched, and to NaN where they are to be ignored."""


def thinned(volume: Volume, spacing: float, box: tuple[slice, ...] = (slice(0, None),) * 3) -> Volume:
    """Return the box's voxels as float32, skipping as many as leaves them about `spacing` mm apart."""
    steps = np.maximum(spacing / volume.grid.spacing + 0.3, 1).astype(int)
    array = volume.array[tuple(slice(b.start, b.stop, step) for b, step in zip(box, steps, strict=True))]
    start = np.array([part.start for part in box])
    return Volume(array.astype(np.float32), volume.index_to_world @ affine(np.diag(steps), start))


def blurred(volume: Volume, spacing: float) -> Volume:
    """Return the image with the detail of voxels of `spacing` mm, on voxels of about that size or less."""
    factors = np.clip(spacing / volume.grid.spacing + 0.3, 1, volume.array.shape).astype(int)
    known = ~np.isnan(volume.array)
    matrix = volume.index_to_world @ affine(np.diag(factors), (factors - 1) / 2)
    voxel = volume.grid.spacing * factors
    variances = np.clip((0.6 * spacing / voxel) ** 2 - 1 / 12, 0, 2)
    total, share = (
        _smoothed(_block_sums(array, factors), variances)
        for array in (np.where(known, volume.array, np.float32(0)), known.astype(np.float32))
    )
    share[share < 0.4 * factors.prod()] = np.nan
    return Volume(total / share, matrix)


def values_at(volume: Volume, matrix: Array, points: Array) -> Array:
    """Return the values where the matrix puts the points (n, 3), and NaN off the grid."""
    to_index = volume.grid.world_to_index @ matrix
    index = to_index[:3, :3] @ points.T + to_index[:3, 3:]
    return ndimage.map_coordinates(volume.array, index, np.float32, 1, "constant", np.nan)


def values_on(volume: Volume, grid: Grid) -> Array:
    """Return the values at another grid's voxels, and NaN off this one."""
    to_index = volume.grid.world_to_index @ grid.index_to_world
    return ndimage.affine_transform(volume.array, to_index, 0, grid.shape, np.float32, 1, "constant", np.nan)


def _block_sums(array: Array, factors: Array) -> Array:
    for axis, factor in enumerate(factors):
        rows = np.moveaxis(array, axis, 0)
        end = len(rows) // factor * factor
        sums = rows[:end:factor]
        for offset in range(1, factor):
            sums = sums + rows[offset:end:factor]
        array = np.moveaxis(sums, 0, axis)
    return array


def _smoothed(array: Array, variances: Array) -> Array:
    """Blur by three-tap kernels, which is several times quicker than a Gaussian filter at these widths."""
    for axis, variance in enumerate(variances):
        passes = int(np.ceil(variance / 0.6))
        for _ in range(passes):
            rows = np.moveaxis(array, axis, 0)
            flow = (rows[1:] - rows[:-1]) * np.float32(variance / passes / 2)
            rows = rows.copy(order="K")
            rows[:-1] += flow
            rows[1:] -= flow
            array = np.moveaxis(rows, 0, axis)
    return array
