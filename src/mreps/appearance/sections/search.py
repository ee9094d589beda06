"""Moving a field's boundary to where the image puts it, by expectation propagation along its normals."""

import numpy as np
from scipy import linalg, ndimage, special

from mreps.appearance.sections.field import Field
from mreps.appearance.sections.profiles import ProfileMatch
from mreps.base.arrays import Array
from mreps.imaging.boundary import Boundary
from mreps.imaging.volume import Volume

ROUNDS = ((6, 1.0), (5, 0.7), (4, 0.5))  # a ray's reach in voxels, and the share of the prior's SD searched
RAYS = 300
TURNS = 3
LOOSE = 0.7  # voxels by which the image's boundary may differ from a smooth one
FIRMNESS = 0.3
SURE, UNSURE, NO_EDGE = 3.0, 0.7, -3.0  # log odds
DROP_VOXELS = 1.5
# What each cue adds to the log likelihood of one voxel face of boundary.
FOREIGN, ALIKE, LEANING, EDGE, DROP, CONTRAST = 0.014, 0.012, 0.002, 0.05, 0.06, 0.06


def searched(field: Field, match: ProfileMatch) -> Volume:
    """Return the likeliest field, given the drawn points and the image."""
    found = field.first
    for reach, width in ROUNDS:
        rays = Boundary.of_field(found).thinned(RAYS)
        gains = _gains(rays, reach, match, found) * (rays.areas / field.spacing**2)[:, None]
        mean, covariance = field.expected(rays.points)
        weights = _propagated(mean / field.spacing, covariance / field.spacing**2, gains, width)
        found = field.pulled(rays.points, weights / field.spacing)
    return found


def _gains(rays: Boundary, reach: int, match: ProfileMatch, found: Volume) -> Array:
    """Return the log likelihood of the boundary at each half voxel along each ray.

    Edges count most. Tissue that merely looks like the organ counts least, since a neighbour often does.
    """
    spacing, count = match.grid.spacing[0], 2 * reach + 1
    points = rays.points[:, None] + spacing * np.arange(-reach, reach + 1)[:, None] * rays.normals[:, None]
    cues = match.at(points.reshape(-1, 3), np.repeat(rays.normals, count, axis=0))
    odds, edge, contrast = cues.reshape(3, -1, count)
    depth = found.sample(points)
    deepest = np.maximum.accumulate(depth[:, reach::-1], axis=1)[:, :0:-1]
    steady = np.hstack([deepest, np.minimum.accumulate(depth[:, reach:], axis=1)])
    own = np.abs(steady - depth) < 0.7 * spacing  # further on, the ray nears another wall
    own &= match.field_of_view.contains(points)
    odds = SURE * np.tanh(odds / SURE)
    drop = np.maximum(-ndimage.gaussian_filter1d(odds, DROP_VOXELS, order=1, mode="nearest"), 0)
    edges = EDGE * np.logaddexp(edge, NO_EDGE) + DROP * drop + CONTRAST * np.log1p(contrast)
    leaning = np.clip(odds, -UNSURE, UNSURE)
    tissue = own * (LEANING * leaning + np.where(odds > 0, ALIKE, FOREIGN) * (odds - leaning))
    passed = np.cumsum(np.repeat(tissue, 2, axis=1)[:, 1:-1] / 2, axis=1)
    halves = np.repeat(np.where(own, edges, -2 * EDGE), 2, axis=1)
    return np.pad(passed, ((0, 0), (1, 0))) + (halves[:, 1:] + halves[:, :-1]) / 2


def _propagated(mean: Array, covariance: Array, gains: Array, width: float) -> Array:
    """Return the weights by which the covariance gives the posterior mean of the shifts, all in voxels.

    Each ray's likelihood is replaced by the Gaussian that acts like it, given what all the others say.
    """
    shifts = (np.arange(gains.shape[1]) - gains.shape[1] // 2) / 2
    centre, variance = np.zeros(len(mean)), np.maximum(covariance.diagonal(), 1e-6) * width**2
    precision, force = np.zeros((2, len(mean)))
    for turn in range(TURNS):
        wide = variance + LOOSE**2
        others = -0.5 * (shifts - centre[:, None]) ** 2 / wide[:, None]
        chances = special.softmax([others, others + gains], axis=2)
        means = chances @ shifts
        variances, slope = chances @ shifts**2 - means**2, (means[1] - means[0]) / wide
        least = FIRMNESS * np.abs(slope) / np.sqrt(wide) + 1e-4
        curve = np.clip((variances[0] - variances[1]) / wide**2, least, 0.95 / wide)
        own, share = curve / (1 - curve * variance), 0.6 if turn else 1
        precision += share * (own - precision)
        force += share * (own * (centre + slope / curve) - force)
        inverse = linalg.inv(covariance + np.diag(1 / precision), check_finite=False)
        weights: Array = inverse @ (force / precision - mean)
        variance = np.maximum(1 / inverse.diagonal() - 1 / precision, 1e-6)
        centre = force / precision - weights / inverse.diagonal()
    return weights
