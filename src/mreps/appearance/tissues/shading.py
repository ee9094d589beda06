"""Taking the shading out of a cone-beam CT, and filling in what it does not show, by the training scans."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from mreps.alignment.shading import PADDING_HU, tissue_level
from mreps.base.arrays import Array, known_median
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Grid, Volume

SOFT_HU = (-180.0, 160.0)
REACH_MM = (45.0, 25.0, 15.0, 15.0)  # the SD of each round's smoothing
ORDINARY_HU = 12.0  # shading of at most this root mean square is left alone
EDGE_HU = 20.0  # a range among neighbouring cells at which a cell counts half
LEAST_CELLS = 100


def usual_image(images: Sequence[Volume], region: Grid) -> Volume:
    """Return the median of one patient's scans, NaN where none shows anything. Some may be shaded."""
    levels = [np.abs(tissue_level(image).array - 20).mean() for image in images]
    first = Volume(_cells(images[int(np.argmin(levels))], region), region.index_to_world)
    stack = [_cells(image, region) - shading_of(image, first)[0].array for image in images]
    return Volume(known_median(stack), region.index_to_world)


def shading_of(image: Volume, usual: Volume) -> tuple[Volume, float]:
    """Return the smooth part of a scan's difference from the usual image, and its root mean square in HU.

    The fit ignores what differs sharply: moved organs, gas, contrast, metal, the field of view's edge.
    """
    values = _cells(image, usual.grid)
    soft = (usual.array > SOFT_HU[0]) & (usual.array < SOFT_HU[1]) & (values > -800)
    field = np.zeros(values.shape, np.float32)
    if soft.sum() < LEAST_CELLS:
        return usual.with_array(field), 0.0
    change = np.where(soft, values - usual.array, 0)
    field += np.median(change[soft])
    # Where tissues meet, the least motion changes a value by more than the shading does.
    ranges = ndimage.morphological_gradient(np.nan_to_num(usual.array, nan=PADDING_HU), 3)
    flat = soft / (1 + (ranges / EDGE_HU) ** 2)
    flat /= flat[soft].mean()
    for reach_mm in REACH_MM:
        misses = change - field
        scale = max(1.48 * np.median(np.abs(misses[soft])), 8)
        weights = flat / (1 + (misses / (1.5 * scale)) ** 2) ** 2
        stack = np.array([weights * misses, weights], np.float32)
        total, count = ndimage.gaussian_filter(
            stack, reach_mm / usual.grid.spacing, truncate=2.5, axes=(1, 2, 3)
        )
        field += total / (count + 0.02)
    size = 1.25 * float(np.median(np.abs(field[soft])))
    share = np.float32(np.clip(2 * (size / ORDINARY_HU - 1), 0, 1))
    return usual.with_array(share * field), float(share * size)


def change_in(image: Volume, usual: Volume) -> Volume:
    """Return by how many HU the soft tissue differs from the usual, over about a centimetre, gas apart."""
    values = _cells(image, usual.grid)
    soft = (usual.array > SOFT_HU[0]) & (usual.array < SOFT_HU[1]) & (values > -400)
    sums = np.array([np.where(soft, np.abs(values - usual.array), 0), soft], np.float32)
    total, count = ndimage.gaussian_filter(sums, 1.0, truncate=2, axes=(1, 2, 3))
    return usual.with_array(total / (count + 0.1))


def blank_in(image: Volume, usual: Volume) -> Volume | None:
    """Return where a scan is padded though the patient is there: air that is open to the region's sides."""
    air = (averaged(image, usual.grid).array < PADDING_HU + 50) | ~_covered(image.grid, usual.grid)
    pieces = ndimage.label(np.pad(air, 1, constant_values=True))[0][1:-1, 1:-1, 1:-1]
    outside = pieces == 1
    if not ndimage.binary_erosion(outside & (usual.array > -300), iterations=2).any():
        return None
    return usual.with_array(ndimage.binary_dilation(outside) & np.isfinite(usual.array))


def _cells(image: Volume, region: Grid) -> Array:
    values = averaged(image, region).array
    return np.where(_covered(image.grid, region), values, np.float32(np.nan))


def _covered(scan: Grid, region: Grid) -> Array:
    return scan.contains(region.world(np.moveaxis(np.indices(region.shape), 0, -1)))
