"""Doubtful vertices grouped into patches that a person can visit."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mreps.base.arrays import Array, bounds, norm
from mreps.imaging.surface import Surface
from mreps.medial.mesh import Mesh
from mreps.segmentation.doubt.risk import REASONS, Risk

PEAK = 1.5  # a patch must somewhere reach this many times the doubt that flags a vertex
LEAST_PEAK = 0.05
LEAST_VERTICES = 4
SIDES = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))  # of -x +x, -y +y, -z +z


@dataclass(frozen=True, eq=False)
class Patch:
    centre: Array  # a point of the boundary
    area_mm2: float
    doubt: float  # the highest
    place: str
    reason: str
    vertices: Array


def find_patches(surface: Surface, mesh: Mesh, risk: Risk, tolerance_mm: float) -> tuple[Patch, ...]:
    """Return the patches, the one with most expected wrong area first."""
    doubt, least = risk.beyond(tolerance_mm), risk.flag_from(tolerance_mm)
    doubtful = doubt >= least
    joined = mesh.edges[
        (mesh.smoothing @ doubtful > 0)[mesh.edges].all(axis=1) & doubtful[mesh.edges].any(axis=1)
    ]
    graph = sparse.coo_array((np.ones(len(joined)), tuple(joined.T)), (len(doubt),) * 2)
    groups = connected_components(graph, directed=False)[1]
    members = (
        np.flatnonzero(doubtful & (groups == group))
        for group in np.unique(groups[doubt >= max(PEAK * least, LEAST_PEAK)])
    )
    kept = sorted(
        (at for at in members if len(at) >= LEAST_VERTICES), key=lambda at: -doubt[at] @ surface.areas[at]
    )
    return tuple(_patch(surface, at, doubt[at], risk.reasons[at]) for at in kept)


def _patch(surface: Surface, vertices: Array, doubt: Array, reasons: Array) -> Patch:
    points = surface.vertices[vertices]
    centre = points[norm(points - np.average(points, axis=0, weights=doubt**4)).argmin()]
    low, high = bounds(surface.vertices)
    offset = (2 * centre - low - high) / (high - low) + 0.3 * surface.normals[vertices].mean(axis=0)
    axes = [
        axis for axis in np.argsort(-np.abs(offset))[:2] if abs(offset[axis]) >= 0.6 * np.abs(offset).max()
    ]
    place = " ".join(SIDES[axis][int(offset[axis] > 0)] for axis in sorted(axes))
    reason = REASONS[np.bincount(reasons, doubt).argmax()]
    return Patch(centre, float(surface.areas[vertices].sum()), float(doubt.max()), place, reason, vertices)
