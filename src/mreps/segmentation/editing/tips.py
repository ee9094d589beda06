"""Telling when a point inside an organ means that a tip is too long, though a wall lies nearer."""

import numpy as np

from mreps.base.arrays import Array, dot, norm, unit
from mreps.imaging.surface import Surface
from mreps.segmentation.result import OrganResult

TIP_WALLS = 2.5  # a tip is meant if it is within so many times the distance of the nearest wall,
CREST_WALLS = 1.6  # a crest likewise,
DOUBTFUL = 0.17  # and a doubtful tip within this share of the organ's size, times how doubtful it is
FARTHEST = 0.8  # of the organ's size


def overlong_tip(organ: OrganResult, point: Array, voxel_mm: float) -> int | None:
    """Return the vertex that should come back to the point, if that is not simply the nearest."""
    surface, mesh, size = organ.surface, organ.model.mesh, organ.model.size_mm
    (height,), (foot,) = surface.heights(point[None])
    if height > voxel_mm / 2:
        return None
    logs = np.log(organ.risk.median_mm)
    unsure = np.exp(mesh.smoothed(logs, 2) - np.median(logs))
    apart, ways = norm(surface.vertices - point), unit(surface.vertices - point)
    facing = dot(ways, surface.normals) * (apart < FARTHEST * size)
    reach = np.maximum(-TIP_WALLS * height, DOUBTFUL * size * unsure * (unsure > 1))
    found = (facing > 0.8) & (apart < reach) & _peaks(apart, mesh.edges)
    if not found.any():
        reach = -CREST_WALLS * height * unsure / unsure[foot]
        found = (facing > 0.97) & (apart < reach) & _crests(surface, apart, mesh.edges)
    if not found.any():
        return None
    middle = unsure[found] @ ways[found]
    return int(np.flatnonzero(found)[(ways[found] @ middle).argmax()])


def _peaks(values: Array, edges: Array) -> Array:
    """Whether each vertex's value is above all its neighbours'."""
    lower = edges[np.arange(len(edges)), values[edges].argmin(axis=1)]
    return np.bincount(lower, minlength=len(values)) == 0


def _crests(surface: Surface, radii: Array, edges: Array) -> Array:
    """Whether the boundary bends, in some direction, clearly more sharply than a sphere of each radius."""
    runs, turns = (np.diff(ends[edges], axis=1)[:, 0] for ends in (surface.vertices, surface.normals))
    sharp = dot(runs, turns) * radii[edges[:, 0]] > 1.2 * dot(runs, runs)
    return np.bincount(edges[sharp].ravel(), minlength=len(radii)) > 0
