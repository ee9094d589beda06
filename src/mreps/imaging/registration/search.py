"""Try a pattern at every shift in an image at once.

This is the masked normalised cross-correlation of Padfield (IEEE Trans. Image Processing 21, 2012).
"""

import numpy as np
from scipy import fft, ndimage

from mreps.base.arrays import Array
from mreps.imaging.registration.images import blurred, values_on
from mreps.imaging.volume import Grid, Volume

_LEAST_OVERLAP = 0.25
_MOST_VOXELS = 2_000_000


def best_shifts(pattern: Volume, image: Volume, count: int) -> Array:
    """Return up to `count` distinct shifts in mm, best first, that lay the pattern on its like.

    The pattern lies on an axis-aligned grid of cubes. NaN voxels of either volume are left out.
    """
    spacing, corners = float(pattern.grid.spacing[0]), image.grid.corners
    affordable = float(np.prod(np.ptp(corners, axis=0)) / _MOST_VOXELS) ** (1 / 3)
    if affordable > spacing:
        spacing, ends = affordable, pattern.grid.corners
        cubes = Grid.spanning(ends.min(axis=0), ends.max(axis=0), spacing)
        pattern = Volume(values_on(blurred(pattern, spacing), cubes), cubes.index_to_world)
        image = blurred(image, spacing)
    grid = Grid.spanning(corners.min(axis=0), corners.max(axis=0), spacing)
    quality = _correlations(pattern.array, values_on(image, grid))
    peaks = np.argwhere((quality == ndimage.maximum_filter(quality, 3, mode="wrap")) & (quality > 0))
    peaks = peaks[np.argsort(-quality[tuple(peaks.T)], kind="stable")[:count]]
    # The transforms are cyclic, and a shift is read as the one that brings the two centres closest.
    period, centred = np.array(quality.shape), np.subtract(grid.shape, pattern.grid.shape) / 2
    peaks = peaks - period * np.rint((peaks - centred) / period)
    return grid.world(peaks) - pattern.index_to_world[:3, 3]


def _correlations(pattern: Array, image: Array) -> Array:
    """Return the correlation at each cyclic shift, discounted where the overlap is small."""
    sizes = zip(pattern.shape, image.shape, strict=True)
    shape = [fft.next_fast_len(max(a, b) + min(a, b) * 2 // 3, real=True) for a, b in sizes]
    (p0, p1, p2), (i0, i1, i2) = np.conj(_spectra(pattern, shape)), _spectra(image, shape)
    overlap, p, pp, i, ii, pi = (
        fft.irfftn(a * b, shape) for a, b in ((p0, i0), (p1, i0), (p2, i0), (p0, i1), (p0, i2), (p1, i1))
    )
    overlap = np.maximum(overlap, 1)
    # The floor keeps flat regions, whose variance is rounding error, from matching.
    spreads = np.maximum(pp - p * p / overlap, 0.02 * overlap) * np.maximum(
        ii - i * i / overlap, 0.02 * overlap
    )
    share = overlap / overlap.max()
    return (pi - p * i / overlap) / np.sqrt(spreads) * np.sqrt(share) * (share > _LEAST_OVERLAP)


def _spectra(array: Array, shape: list[int]) -> Array:
    """Return the transforms of the known voxels, of their standardised values, and of those squared."""
    known = ~np.isnan(array)
    values = np.zeros(array.shape, np.float32)
    if known.any():
        values[known] = (array[known] - array[known].mean()) / (array[known].std() + 1e-9)
    return fft.rfftn(np.stack([known, values, values * values]), shape, axes=(1, 2, 3))
