"""How a pull at a few vertices spreads over a surface."""

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array
from mreps.imaging.surface import Surface

TURN = 0.5  # a pull fades with the turn of the normal too, and is gone on the opposite wall


def influence(surface: Surface, sources: Array, reach_mm: Array | float, turn: float = TURN) -> Array:
    """Return (vertices, sources): weights that fall smoothly from 1 at each source vertex to exactly 0."""
    squares = cdist(surface.vertices, surface.vertices[sources], "sqeuclidean") / np.square(reach_mm)
    squares += 2 * turn**2 * (1 - surface.normals @ surface.normals[sources].T)
    left = np.maximum(1 - squares, 0)
    return left**4


def distances_to(surface: Surface, vertices: Array) -> Array:
    """Return how far each vertex lies from the nearest of some of them."""
    return cKDTree(surface.vertices[vertices]).query(surface.vertices)[0]


def spread(weights: Array, sources: Array, pulls: Array) -> Array:
    """Return the smooth shifts, (vertices, 3), that about meet the pulls at the sources of `influence`."""
    among = weights[sources]
    crowd, amounts = among.sum(axis=1, keepdims=True), np.zeros_like(pulls)
    for _ in range(4):
        amounts += (pulls - among @ amounts) / crowd
    return weights @ amounts
