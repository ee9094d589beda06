"""Clipping a boundary at planes without changing its mesh, and how far a voxel reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array, freeze, norm, unit
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.medial.mesh import Mesh

SNAP = 0.999  # of the way; triangles that lay exactly in the plane could not be told apart
NUDGES_MM = (0, *(side * step / 20 for step in range(1, 11) for side in (1, -1)))
SQUASH = 0.01  # what lies beyond a plane keeps this share of its depth, and so its order


@dataclass(frozen=True, eq=False)
class Plane:
    normal: Array  # towards the side that is cut away
    height: float
    flat_end: bool = False  # a protocol's, rather than a face of the image

    def __post_init__(self) -> None:
        freeze(self, "normal", dtype=float)

    def beyond(self, points: Array) -> Array:
        return points @ self.normal - self.height


def trimmed(surface: Surface, planes: Sequence[Plane]) -> Surface:
    vertices = surface.vertices
    for plane in planes:
        vertices = _snapped(vertices, surface.triangles, plane)
        vertices = vertices - (1 - SQUASH) * np.maximum(plane.beyond(vertices), 0)[:, None] * plane.normal
    return Surface(vertices, surface.triangles)


def clear_planes(surface: Surface, mesh: Mesh, planes: Sequence[Plane]) -> tuple[Plane, ...]:
    """Return the planes, each nudged if trimming there would make a sound boundary cross itself."""
    kept: list[Plane] = []
    for plane in planes:
        for nudge in NUDGES_MM:
            tried = replace(plane, height=plane.height + nudge)
            if not len(mesh.crossings(trimmed(surface, [*kept, tried]))):
                break
        else:
            tried = plane
        kept.append(tried)
    return tuple(kept)


def _snapped(vertices: Array, triangles: Array, plane: Plane) -> Array:
    """Slide one end of each edge that passes through a plane onto it, so that squashing bends no triangle."""
    heights, starts, ends = plane.beyond(vertices), triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    through = heights[starts] * heights[ends] < 0
    starts, ends = starts[through], ends[through]
    shares = heights[starts] / (heights[starts] - heights[ends])
    order = np.argsort(shares)[: np.count_nonzero(shares <= 0.5)]
    first = order[np.unique(starts[order], return_index=True)[1]]
    moved = vertices.copy()
    moved[starts[first]] += SNAP * shares[first, None] * (vertices[ends[first]] - vertices[starts[first]])
    return moved


def faces_cutting(grid: Grid, surface: Surface) -> tuple[Plane, ...]:
    """Return the faces of an image through which a boundary passes."""
    normals = unit(np.concatenate([grid.inverse[:3, :3], -grid.inverse[:3, :3]]))
    faces = (Plane(normal, float((grid.corners @ normal).max())) for normal in normals)
    return tuple(face for face in faces if face.beyond(surface.vertices).max() > 0)


def flat_ends_among(planes: Sequence[Plane]) -> tuple[Plane, ...]:
    return tuple(plane for plane in planes if plane.flat_end)


def offset_limit(surface: Surface, grid: Grid) -> Array:
    """Return how far each vertex may be offset: just under a voxel, and no more across thick slices."""
    return 0.98 * norm(surface.normals @ grid.matrix[:3, :3]).clip(None, grid.voxel_mm3 ** (1 / 3))


def voxel_across(normals: Array, grid: Grid) -> Array:
    """Return a voxel's size in each direction."""
    return 1 / norm(normals @ grid.inverse[:3, :3].T)
