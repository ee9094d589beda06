"""Exterior regions that slide along the boundary to where they match best (Pizer et al., 5.4).

A neighbouring organ does not lie against the same atoms in every case. So the whole pattern of regions is
tried a little further along each axis, both ways. Each stretch of boundary weighs those six slides and none.
"""

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array, dot, unit
from mreps.medial.figure import Figure
from mreps.medial.mesh import neighbour_mean
from mreps.medial.subdivision import edges_of

STRIDE = 0.25  # of the organ's size
TURN = 0.2  # of the organ's size: how far apart two patches count whose normals differ by a radian
PATCHES = 2.0  # the number of independent ones that vote on a slide
STAYING = 1.0  # the log odds of no slide against any one


def slides_of(places: Array) -> list[Array]:
    """Return for each slide the region (patches,) that it brings to each patch.

    `places` (patches, 6) are positions over the organ's size, and normals.
    """
    normals, scaled = unit(places[:, 3:]), places * np.repeat([1, TURN], 3)
    steps = (STRIDE * (way - dot(normals, way)[:, None] * normals) for way in (*np.eye(3), *-np.eye(3)))
    return [cdist(scaled + np.pad(step, ((0, 0), (0, 3))), scaled).argmin(axis=1) for step in steps]


def slide_chances(costs: Array, figure: Figure) -> Array:
    """Return each slide's probability (slides, patches), given -log posteriors (slides, patches, shifts).

    The first slide is none. A patch's shift is summed out, and its neighbours vote with it.
    """
    votes, around = special.logsumexp(-costs, axis=2).T, neighbour_mean(edges_of(figure.wiring.cells)[0])
    for _ in range(2):
        votes = (votes + 2 * around @ votes) / 3
    return special.softmax(PATCHES * votes.T + STAYING * np.eye(len(costs), 1), axis=0)
