"""Where a mask lies on its grid: its box, its slices, the faces that cut it, and distances to it."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume


def is_cut(organ: Volume) -> bool:
    """Whether a mask from `organ_mask` runs off its image."""
    return bool(cut_faces(organ.array).any())


def cut_faces(inside: Array) -> Array:
    """Return (3, 2): whether the mask touches the low and the high end of each axis."""
    return np.array([[np.moveaxis(inside, axis, 0)[end].any() for end in (0, -1)] for axis in range(3)])


def padded(volume: Volume, widths: Array, *, extend: bool = False) -> Volume:
    """Return the volume with (3, 2) more voxels at the ends: zeros, or copies of the last ones."""
    array = np.pad(volume.array, widths, "edge" if extend else "constant")
    return Volume(array, volume.matrix @ affine(shift=-widths[:, 0]))


def signed_distance(inside: Array, spacing: Array) -> Array:
    """Return the distance to the boundary between voxels, negative inside."""
    half = spacing.min() / 2
    out, within = (ndimage.distance_transform_edt(side, spacing) for side in (~inside, inside))
    return np.where(inside, half - within, out - half)


def occupied_box(array: Array) -> tuple[slice, ...]:
    """Return the index ranges outside which every voxel is 0."""
    box = [slice(None)] * 3
    for axis in (2, 1, 0):
        used = np.flatnonzero(array[tuple(box)].any(axis=tuple({0, 1, 2} - {axis})))
        box[axis] = slice(int(used[0]), int(used[-1]) + 1) if used.size else slice(0, 0)
    return tuple(box)
