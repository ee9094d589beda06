"""The residue of a solid from its m-rep, which is smooth at the voxel scale (Pizer et al., 5.4)."""

import numpy as np
from scipy import ndimage

from mreps.imaging.depths import solid
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep

WIDTH = 2.0  # voxels: the SD of the smoothing, along the boundary
BAND = 0.7  # voxels: the SD of the layer about the boundary in which the residue is read
SURE = 1.0  # voxels: a residue well above this is no noise, and stays
REACH = 3.0  # voxels, of the m-rep's depth
MOST_FACES = 40  # of voxels, for each spoke: a coarser m-rep leaves true detail to the residue


def with_smooth_residue(depth: Volume, model: MRep) -> Volume:
    """Return the solid with its small differences from an m-rep on it averaged along the boundary.

    Smoothing the depth itself would wear away thin and pointed parts. The m-rep carries those, so they stay,
    and so does the volume.
    """
    voxel = float(depth.grid.spacing.min())
    if model.coarse_boundary.areas.sum() > MOST_FACES * model.figure.spokes * voxel**2:
        return depth
    heights = (depth.array / voxel).clip(-REACH, REACH)
    residue = heights - model.signed_distance(depth.grid, REACH * voxel).array / voxel
    small = np.exp(-0.5 * (residue / SURE) ** 2)
    weights = small * np.exp(-0.5 * (heights / BAND) ** 2)
    sums, counts = (
        ndimage.gaussian_filter(each, WIDTH * voxel / depth.grid.spacing, truncate=2.5)
        for each in (weights * residue, weights)
    )
    free = small * (1 - (heights / REACH) ** 2)
    change = (sums / counts - residue) * free
    gained = np.sum((heights + change).clip(-0.5, 0.5) - heights.clip(-0.5, 0.5))  # voxels of volume
    change -= free * gained / (free[np.abs(heights + change) < 0.5].sum() + 1)
    return solid(depth.with_array(depth.array + voxel * change)) or depth
