"""Where a mask lies on its grid: its box, its slices, the faces that cut it, and distances to it."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume


def is_cut(organ: Volume) -> bool:
    """Whether a mask from `organ_mask` runs off its image."""
    return bool(cut_faces(organ.array).any())


def cut_faces(inside: Array) -> Array:
    """Return (3, 2): whether the mask touches the low and the high end of each axis."""
    return np.array([[np.moveaxis(inside, axis, 0)[end].any() for end in (0, -1)] for axis in range(3)])


def padded(volume: Volume, widths: Array, *, extend: bool = False) -> Volume:
    """Return the volume with (3, 2) more voxels at the ends: zeros, or copies of the last ones."""
    array = np.pad(volume.array, widths, "edge" if extend else "constant")
    return Volume(array, volume.index_to_world @ affine(shift=-widths[:, 0]))


def signed_distance(inside: Array, spacing: Array) -> Array:
    """Return the distance to the boundary between voxels, negative inside."""
    half = spacing.min() / 2
    out, within = (ndimage.distance_transform_edt(side, spacing) for side in (~inside, inside))
    return np.where(inside, half - within, out - half)


def occupied_box(array: Array) -> tuple[slice, ...]:
    """Return the index ranges outside which every voxel is 0; they are empty if all are."""
    box = [slice(None)] * 3
    for axis in np.argsort(array.strides)[::-1]:  # only the first search reads the whole array
        used = np.flatnonzero(array[tuple(box)].any(axis=_others(axis)))
        box[axis] = slice(int(used[0]), int(used[-1]) + 1) if used.size else slice(0, 0)
    return tuple(box)


def tight(mask: Volume) -> Volume | None:
    """Return the smallest box that holds the mask, or None if it is empty."""
    box = occupied_box(mask.array)
    return mask.cropped(box) if box[0].stop else None


def slice_areas(inside: Array, axis: int) -> Array:
    """Return how many voxels of a mask lie in each slice across an axis."""
    return inside.sum(axis=_others(axis))


def _others(axis: int) -> tuple[int, ...]:
    return tuple({0, 1, 2} - {axis})


def points_in(mask: Volume) -> Array:
    """Return the centres of up to 3000 of its voxels, always the same ones."""
    index = np.argwhere(mask.array)
    return mask.grid.world(index[np.random.default_rng(0).permutation(len(index))[:3000]])


def nearest_seeds(seeds: Array, grid: Grid) -> Array:
    """Return (3, i, j, k): the index of the true voxel nearest to each.

    Equally near ones are common, and rounding errors in the spacing must not choose among them.
    """
    return ndimage.distance_transform_edt(~seeds, (grid.spacing / grid.spacing.min()).round(4), False, True)
