"""Scans as another scanner, on another day, might have taken them."""

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.alignment.frame import choose_frame
from mreps.imaging.transforms import about, affine, apply
from mreps.imaging.volume import Grid, Scan, Volume


def points_in(*masks):
    return np.concatenate([mask.grid.world(np.argwhere(mask.array)) for mask in masks])


def frame_of(phantoms, **options):
    scans, organs = [one.scan for one in phantoms], [points_in(*one.masks.values()) for one in phantoms]
    return choose_frame(scans, organs, **options)


def apart_mm(first, second, points):
    """How far apart two matrices put these points, at worst."""
    return np.linalg.norm(apply(first, points) - apply(second, points), axis=-1).max()


def reframed(scan, organs, rng, *, pad_mm=60, keep_mm=15):
    """Return the scan tilted by 10°, moved, padded and cropped at random, and the motion of its anatomy.

    The crop keeps `keep_mm` round the points `organs`. CT is padded with air and gets a couch.
    """
    axis, grid = rng.normal(size=3), scan.grid
    tilt = Rotation.from_rotvec(10 * axis / np.linalg.norm(axis), degrees=True).as_matrix()
    motion = about(tilt, grid.centre, grid.centre + rng.uniform(-500, 500, 3))
    corners, kept = apply(motion, grid.corners), apply(motion, organs)
    low = np.minimum(corners.min(axis=0) + rng.uniform(-pad_mm, 50, 3), kept.min(axis=0) - keep_mm)
    high = np.maximum(corners.max(axis=0) + rng.uniform(-50, pad_mm, 3), kept.max(axis=0) + keep_mm)
    target = Grid(tuple(((high - low) / grid.spacing).astype(int)), affine(np.diag(grid.spacing), low))
    is_ct = scan.image.array.min() < -500
    array = scan.image.transformed(motion).resampled(target, outside=-1000 if is_ct else 0).array.copy()
    if is_ct:
        couch = array[:, -int(12 / grid.spacing[1]) :]
        couch[couch < -500] = 400
    return Scan((Volume(np.rint(array).astype(np.int16), target.index_to_world),)), motion


def reordered(volume, order, flips):
    """Return the same image with its axes stored in another order, and some of them backwards."""
    array, matrix = volume.array.transpose(order), volume.index_to_world[:, [*order, 3]]
    last = (np.array(array.shape) - 1) * flips
    return Volume(
        np.flip(array, np.flatnonzero(flips)), matrix @ affine(np.diag(1.0 - 2 * np.array(flips)), last)
    )
