"""How two days' images pull the body where both show detail, and where its bones are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse

from mreps.base.arrays import Array, norm
from mreps.imaging.registration.images import blurred, thinned, values_at, values_on
from mreps.imaging.registration.probes import agreement, choose_probes, register
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Grid, Volume
from mreps.mechanics.elasticity import Springs
from mreps.mechanics.fields import interpolation

BONE_HU = (150, 300)  # from no bone to bone alone
WINDOW_HU = (-500, 400)
NEIGHBOURHOOD = 3  # voxels, within which brightness and contrast are evened out
PROBES = 4000
PROBES_IN_A_CELL = 4
ASTRAY = 12.0  # of the finest voxels
FLAT = 0.1  # of the usual contrast: less than this is not raised further
NOISE = 0.1  # the least that two images' local correlation is taken to lack of 1


def shown_mm3(image: Volume) -> float:
    """Return roughly how much of the body an image shows: all but the darkest tenth of its range."""
    values = thinned(image, 6.0)
    low, high = np.quantile(values.array, [0, 0.98])
    return float(np.sum(values.array > 0.9 * low + 0.1 * high) * values.grid.voxel_mm3)


def prepared(image: Volume, points: Array, spacing: float) -> Volume:
    """Return the box round the points with the detail of `spacing` mm. Padding is NaN."""
    box = image.grid.box(points)
    values = image.array[box]
    padding = ndimage.binary_opening(values == values.min(), np.ones((2, 2, 1)))  # and no clipped noise
    known = np.where(padding, np.float32(np.nan), values.astype(np.float32))
    return blurred(Volume(known, image.grid.cropped(box).index_to_world), spacing)


def boniness(image: Volume, grid: Grid) -> Array:
    """Return from 0 to 1 how much of each of a grid's voxels is bone, in a CT."""
    share = np.clip((image.array - BONE_HU[0]) / np.ptp(BONE_HU), 0, 1).astype(np.float32)
    return np.nan_to_num(values_on(blurred(image.with_array(share), grid.spacing[0] / 2), grid))


def rigid_motion(fixed: Volume, moving: Volume, region: Grid, starts: Sequence[Array], ct: bool) -> Array:
    """Return the best of these motions after refining each: on the bones of a CT, or else on everything.

    A refinement that goes far has lost its way, and is dropped.
    """
    found = list(starts)
    for factor in 3, 1:
        spacing = factor * float(region.spacing[0])
        grid = Grid.spanning(region.corners.min(axis=0), region.corners.max(axis=0), spacing)
        first, second = (blurred(one, spacing) if factor > 1 else one for one in (fixed, moving))
        template = Volume(values_on(first, grid), grid.index_to_world)
        shared = np.isfinite(values_on(second, grid.transformed(found[0])))
        bony = ct and choose_probes(template, PROBES, shared & (template.array > BONE_HU[0]))
        probes = bony if bony and len(bony.points) > PROBES / 8 else choose_probes(template, PROBES, shared)
        if not probes:
            break
        for start in list(found):
            motion = register(probes, second, start, scale=False)
            if norm(apply(motion - start, probes.points)).mean() < ASTRAY * region.spacing[0]:
                found.insert(0, motion)
        found = [max(found, key=lambda motion: agreement(probes, second, motion).score)]
    return found[0]


@dataclass(frozen=True, eq=False)
class Detail:
    """The places where the fixed image has a slope, on one lattice, and the moving image to find them in."""

    index: Array  # (n, 3) on the lattice
    places: sparse.csr_array
    values: Array  # (n,)
    slopes: Array  # (n, 3) per cell
    moving: Volume  # whose world is the lattice's index

    @classmethod
    def of(cls, fixed: Volume, moving: Volume, lattice: Grid, ct: bool) -> "Detail":
        """Take two `prepared` images that lie in one world."""
        halves = affine(np.eye(3) / 2)
        grid = Grid(tuple(2 * np.array(lattice.shape) - 1), lattice.index_to_world @ halves)
        first, second = (_evened(_on(one, grid, ct)) for one in (fixed, moving))
        slopes = np.reshape(np.gradient(first, 0.5), (3, -1))
        alternate = 2 * np.arange(first.size // 2)  # a chessboard, since each side of the grid is odd
        values, slopes = first.ravel()[alternate], slopes[:, alternate]
        shown = np.isfinite(slopes.sum(axis=0) + values) & slopes.any(axis=0)
        index = np.column_stack(np.unravel_index(alternate[shown], grid.shape)).astype(np.float32) / 2
        places = interpolation(lattice.shape, index)
        return cls(index, places, values[shown], slopes.T[shown], Volume(second, halves))

    def springs(self, field: Array, stiffness: float) -> Springs:
        """Pull along the slopes, as far as the images correlate there: little in noise, gas and streaks."""
        now = self.index + self.places @ np.ascontiguousarray(field.reshape(3, -1).T)
        found = values_at(self.moving, np.eye(4), now)
        known = ~np.isnan(found)
        own, found = self.values * known, np.nan_to_num(found)
        totals = self.places.T @ np.column_stack([2 * own * found, own**2 + found**2])
        totals = ndimage.uniform_filter(totals.reshape(*field.shape[1:], 2), (3, 3, 3, 1)).reshape(-1, 2)
        alike = (totals[:, 0] / (totals[:, 1] + 1e-6)).clip(0, 1)
        weights = stiffness / PROBES_IN_A_CELL * known * (self.places @ (alike / (1 + NOISE - alike)))
        misses = own - found
        return Springs(self.places, self.slopes, misses, weights)


def _on(image: Volume, grid: Grid, ct: bool) -> Array:
    image = image.with_array(image.array.clip(*WINDOW_HU)) if ct else image
    coarser = grid.spacing[0] > 1.9 * image.grid.spacing.min()
    return values_on(blurred(image, grid.spacing[0]) if coarser else image, grid)


def _evened(values: Array) -> Array:
    """Return the values less their local mean, over their local spread: free of shading and of gain."""
    known = ~np.isnan(values)
    share = ndimage.uniform_filter(known.astype(np.float32), NEIGHBOURHOOD) + np.float32(1e-6)
    rises = np.nan_to_num(values - ndimage.uniform_filter(np.nan_to_num(values), NEIGHBOURHOOD) / share)
    variances = (ndimage.uniform_filter(rises**2, NEIGHBOURHOOD) / share).clip(0)
    shown = variances[known & (variances > 1e-6 * variances.max())]
    floor = FLAT**2 * float(np.median(shown[::7])) if len(shown) else 1.0
    return np.where(known, rises / np.sqrt(variances + floor), np.float32(np.nan))
