"""How points in and around a host figure follow its motion (Pizer et al., 5.4)."""

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array
from mreps.imaging.transforms import apply, procrustes
from mreps.medial.mrep import MRep

REACH = 0.25  # of the host's size


def following(host: MRep, points: Array) -> Array:
    """Return (points, spokes): each point's motion as a weighted mean of the motions of the host's tips."""
    apart = cdist(points, host.tips)
    return special.softmax(
        -(apart**2) / (2 * np.maximum(REACH * host.size_mm, apart.min(axis=1)[:, None]) ** 2), axis=1
    )


def carrying(host: MRep, moved: MRep) -> Callable[[Array], Array]:
    """Return the map of points (n, 3) by which they follow a host to another of the same figure."""
    host_to_moved = procrustes(host.tips, moved.tips)
    rest = moved.tips - apply(host_to_moved, host.tips)
    return lambda points: apply(host_to_moved, points) + following(host, points) @ rest
