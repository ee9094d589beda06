"""Where a triangle mesh passes through itself."""

import numpy as np

from mreps.base.arrays import Array, dot, unit
from mreps.imaging.surface import Surface


def crossing_among(surface: Surface, pairs: Array) -> Array:
    """Return those of the pairs of triangles (k, 2) that share no vertex and yet cut each other."""
    if not len(pairs):
        return pairs
    corners, normals = surface.vertices.take(surface.triangles, axis=0), unit(surface.area_vectors)
    (i, j), levels = pairs.T, dot(corners[:, 0], normals)
    for _ in range(2):  # each must have corners on both sides of the other's plane
        heights = np.einsum("pci,pi->cp", corners.take(j, axis=0), normals.take(i, axis=0), order="C")
        astride = (heights.min(axis=0) < levels[i] - 1e-9) & (heights.max(axis=0) > levels[i] + 1e-9)
        i, j = j[astride], i[astride]
    apart = ~(surface.triangles[i, :, None] == surface.triangles[j, None]).any(axis=(1, 2))
    i, j = i[apart], j[apart]
    cut = _pierces(corners[i], corners[j], normals[j]) | _pierces(corners[j], corners[i], normals[i])
    return np.column_stack([i[cut], j[cut]])


def _pierces(first: Array, second: Array, normals: Array) -> Array:
    """Whether an edge of each first triangle (k, 3, 3) passes through the second."""
    heights = dot(first - second[:, :1], normals[:, None])
    following = np.roll(heights, -1, axis=1)
    through = heights * following < 0
    share = heights / np.where(through, heights - following, 1)
    points = first + share[..., None] * (np.roll(first, -1, axis=1) - first)
    inward = np.cross(normals[:, None], np.roll(second, -1, axis=1) - second)
    depths = np.einsum("kpi,kei->kpe", points, inward) - dot(second, inward)[:, None]
    return (through & (depths > 0).all(axis=2)).any(axis=1)
