"""The local level of soft tissue in a CT, which in cone-beam CT wanders by hundreds of Hounsfield units."""

import numpy as np
from scipy import ndimage

from mreps.imaging.registration.images import thinned
from mreps.imaging.volume import Volume

PADDING_HU = -950.0  # below it lie air and whatever is outside the field of view
_CELL_MM, _REACH_MM = 6.0, 10.0
_SOFT_HU = (-250.0, 100.0)  # about the level: beyond lie gas and bone


def tissue_level(image: Volume) -> Volume:
    """Return, on a coarse grid, the mean of the soft tissue within about a centimetre."""
    sample = thinned(image, _CELL_MM)
    values = np.nan_to_num(sample.array, nan=PADDING_HU)
    soft, sigma = values > PADDING_HU, _REACH_MM / sample.grid.spacing
    level = np.full(
        values.shape, np.median(values[values > -600]) if (values > -600).any() else 0, np.float32
    )
    for widening in (4, 2, 1, 1):
        away = values - level
        weights = soft * np.where((away > widening * _SOFT_HU[0]) & (away < widening * _SOFT_HU[1]), 1, 0.01)
        total, count = ndimage.gaussian_filter(
            np.array([weights * away, weights], np.float32), sigma, truncate=2, axes=(1, 2, 3)
        )
        level = level + total / (count + 0.003)
    return sample.with_array(level)
