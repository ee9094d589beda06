"""The voxel scale (Pizer et al., 5.4): offsets along the normals, for detail finer than the m-rep."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array, dot
from mreps.fitting.drawing import Drawing
from mreps.imaging.volume import Grid
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.trimming import Plane, offset_limit, trimmed

SMOOTHNESS = 3.0
DRAWN = 50.0  # a drawn point against a sure piece of evidence
STAYING = 0.15  # the pull back to the m-rep, likewise


def shifts_to(evidence: Evidence | None, model: MRep) -> tuple[Array, Array]:
    """Return how far the evidence lies along each vertex's normal, and how far it is to be trusted."""
    surface = model.surface
    if evidence is None:
        return np.zeros(len(surface.vertices)), np.zeros(len(surface.vertices))
    found = evidence.boundary
    nearest = found.tree.query(surface.vertices)[1]
    agreement = dot(found.normals[nearest], surface.normals)
    shifts = dot(found.points[nearest] - surface.vertices, found.normals[nearest] + surface.normals) / (
        1 + np.maximum(agreement, 0)
    )
    return shifts, found.trust[nearest] ** 2 * (agreement > 0.3)


def offsets_for(model: MRep, shifts: Array, trust: Array, drawing: Drawing | None, grid: Grid) -> Array:
    """Return smooth offsets, a voxel at most, that follow trusted shifts and meet the drawing."""
    surface, rough = model.surface, sparse.eye_array(len(shifts)) - model.mesh.smoothing
    limit = offset_limit(surface, grid)
    stiffness = SMOOTHNESS * rough.T @ rough
    weights, pulls = trust + STAYING, trust * np.clip(shifts, -limit, limit)
    offsets = cg(stiffness + sparse.diags_array(weights), pulls, rtol=1e-2)[0]
    if drawing is None:
        return np.clip(offsets, -limit, limit)
    for _ in range(3):
        vertices, _, sizes = drawing.misses(surface.offset(offsets), model.mesh)
        held = DRAWN * np.bincount(vertices, minlength=len(shifts))
        wanted = held * offsets - DRAWN * np.bincount(vertices, sizes, len(shifts))
        system = stiffness + sparse.diags_array(weights + held)
        jacobi = sparse.diags_array(1 / system.diagonal())
        offsets = np.clip(cg(system, pulls + wanted, offsets, rtol=1e-3, M=jacobi)[0], -limit, limit)
    return offsets


def uncrossed(model: MRep, offsets: Array, planes: Sequence[Plane]) -> tuple[Array, tuple[Plane, ...]]:
    """Give up offsets, and at last the trimming, where they would make the boundary cross itself."""
    for kept in (tuple(planes), ()):
        left = offsets
        for rings in range(1, 7):
            faults = model.mesh.crossings(trimmed(model.surface.offset(left), kept))
            if not len(faults):
                return left, kept
            near = np.bincount(model.mesh.triangles[faults].ravel(), minlength=len(left)).astype(float)
            near = model.mesh.smoothed(near, rings)
            left = left * np.where(near > 0, 0.5 if rings < 3 else 0, 1) * (rings < 5)
    return np.zeros_like(offsets), ()
