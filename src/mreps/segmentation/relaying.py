"""Laying an organ's m-rep on a solid that the user has changed or given."""

import numpy as np

from mreps.appearance.evidence import Evidence
from mreps.fitting.medial import medial_model
from mreps.fitting.rough import rough_model
from mreps.fitting.target import Target
from mreps.imaging.depths import moments
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.stages import boundary_of

FAR = 0.35  # radii: an m-rep with a fifth of its tips further from the boundary is posed afresh


def model_on(depth: Volume, start: MRep, scan: Grid) -> MRep:
    """Return the legal m-rep of a solid that corresponds to `start`."""
    boundary = boundary_of(Evidence(depth, 1.0), scan)
    gaps = np.where(depth.grid.contains(start.tips), np.abs(depth.sample(start.tips)), np.inf)
    if np.mean(gaps > max(FAR * moments(depth)[1], 2 * depth.grid.spacing.min())) > 0.2:
        start = rough_model(
            Target(depth.with_array(depth.array > 0), boundary, boundary, 0.0, None, ()), start, {}
        )
    return medial_model(start, boundary)
