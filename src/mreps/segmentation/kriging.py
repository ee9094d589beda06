"""Taking a solid through a drawing. Its error there is that of the parts nearby too, as in a Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm
from mreps.fitting.drawing import Drawing
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, moments, solid
from mreps.imaging.sections import enclosed
from mreps.imaging.volume import Volume


@dataclass(frozen=True)
class Scale:
    """One part of the error. It persists over so many radii, voxels, or times its own size: the most of them."""

    radii: float
    voxels: float
    sizes: float
    noise: float  # the variance of one point's error beside that part's
    points: int  # at most


WIDE, NEAR, CLOSE = Scale(0.8, 2, 0, 3.0, 150), Scale(0.3, 2, 1.2, 0.3, 300), Scale(0, 1.6, 1, 0.01, 900)


def conformed(depth: Volume, drawing: Drawing, scales: Sequence[Scale] = (WIDE, NEAR, CLOSE)) -> Volume:
    """Return the solid with its boundary through the drawing, and nothing else on the drawn planes."""
    voxel, radius = float(depth.grid.spacing.min()), moments(depth)[1]
    if not depth.grid.contains(drawing.points + 2 * voxel * drawing.outward).all():
        depth = depth_of(depth, 4 * voxel, drawing.points)
    for scale in scales:
        points, wanted = _known(depth, drawing, scale.points)
        errors = wanted - depth.sample(points)
        reach = max(
            scale.radii * radius, scale.voxels * voxel, scale.sizes * np.quantile(np.abs(errors), 0.9)
        )
        depth = (
            solid(depth.with_array(depth.array + _kriged(depth, points, errors, reach, scale.noise))) or depth
        )
    return depth


def misfit_mm(depth: Volume, drawing: Drawing) -> float:
    """Return the root mean square by which a solid misses a drawing."""
    points, wanted = _known(depth, drawing, 400)
    return float(np.sqrt(np.mean((wanted - depth.sample(points)) ** 2)))


def _known(depth: Volume, drawing: Drawing, most: int) -> tuple[Array, Array]:
    """Return points and their true depths: the drawing, and where the boundary crosses a plane far from it."""
    points, wanted, voxel = [drawing.points], [np.zeros(len(drawing.points))], depth.grid.spacing.min()
    boundary = Boundary.of_field(depth) if drawing.sections else None
    for number, section in enumerate(drawing.sections):
        assert boundary is not None
        heights, own = (
            boundary.points @ section.normal - section.height,
            drawing.points[drawing.section == number],
        )
        near = np.abs(heights) < 0.5 * norm(section.normal @ depth.matrix[:3, :3]) * 0.99
        crossing = (boundary.points - heights[:, None] * section.normal)[near]
        if len(own) and len(crossing):
            apart = cKDTree(own).query(crossing)[0]
            far = (apart > max(1.5 * voxel, drawing.step_mm)) & drawing.field_of_view.contains(crossing)
            slant = np.maximum(norm(np.cross(boundary.normals[near][far], section.normal)), 0.3)
            sides = np.where(enclosed(section.contours, crossing[far], section.normal), 1, -1)
            points.append(crossing[far])
            wanted.append(sides * slant * apart[far])
    every = sum(map(len, points)) // most + 1
    clicks = np.flatnonzero(drawing.section < 0)[: most // 3]
    kept = np.union1d(np.arange(0, sum(map(len, points)), every), clicks)
    return np.concatenate(points)[kept], np.concatenate(wanted)[kept]


def _kriged(depth: Volume, points: Array, errors: Array, reach_mm: float, noise: float) -> Array:
    """Return the posterior mean of the error on the lattice, whose square axes make the kernel separable."""
    places = (depth.grid.index(points) * depth.grid.spacing / reach_mm).astype(np.float32)

    def kernel(first: Array, second: Array) -> Array:
        return np.exp(np.maximum(-0.5 * (first[:, None] - second) ** 2, -20))

    among = np.prod([kernel(column, column) for column in places.T], axis=0, dtype=float)
    weights = linalg.solve(among + noise * np.eye(len(points)), errors, assume_a="pos").astype(np.float32)
    x, y, z = (
        kernel(np.arange(size, dtype=np.float32) * np.float32(step / reach_mm), column)
        for size, step, column in zip(depth.grid.shape, depth.grid.spacing, places.T, strict=True)
    )
    z *= weights
    return np.stack([(y * row) @ z.T for row in x])
