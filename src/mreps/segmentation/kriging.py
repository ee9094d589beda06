"""Taking a solid through a drawing. Its error there is that of the parts nearby too: a Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm
from mreps.fitting.drawing import Drawing
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, moments, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.sections import enclosed
from mreps.imaging.volume import Volume


@dataclass(frozen=True)
class Scale:
    """One part of the error. It persists over the most of so many radii, voxels, or times its size."""

    radii: float
    voxels: float
    sizes: float
    noise: float  # the variance of one point's error beside that part's
    points: int  # at most


WIDE, NEAR, CLOSE = Scale(0.8, 2, 0, 3.0, 150), Scale(0.3, 2, 1.2, 0.3, 300), Scale(0, 1.1, 1, 0.03, 900)
HAND = 0.7  # voxels: a drawing's own error, which says nothing of the parts nearby


def conformed(
    depth: Volume, drawing: Drawing, scales: Sequence[Scale], sd_mm: Volume | None = None
) -> Volume:
    """Return the solid with its boundary through the drawing, and nothing else on the drawn planes.

    Given the SD of its depth, a sure place moves less, and an error like a hand's is not spread.
    """
    voxel, radius = float(depth.grid.spacing.min()), moments(depth)[1]
    if not depth.grid.contains(drawing.points + 2 * voxel * drawing.outward).all():
        depth = depth_of(depth, 4 * voxel, drawing.points)
    amplitude = sd_mm and averaged(sd_mm, depth.grid)
    for scale in scales:
        points, wanted = _known(depth, drawing, scale.points)
        errors, noise = wanted - depth.sample(points), np.full(len(points), scale.noise)
        reach = max(
            scale.radii * radius, scale.voxels * voxel, scale.sizes * np.quantile(np.abs(errors), 0.9)
        )
        if amplitude and scale.radii:
            own, variance = amplitude.sample(points), np.mean(errors**2)
            noise *= variance / max(variance - (HAND * voxel) ** 2, 0.02 * variance + 1e-9)
            own = np.maximum(own, 0.5 * own.mean())
            change = amplitude.array * _kriged(
                depth, points, errors / own, reach, noise * np.mean(own**2) / own**2
            )
        else:
            change = _kriged(depth, points, errors, reach, noise)
        depth = solid(depth.with_array(depth.array + change)) or depth
    return depth


def misfit_mm(depth: Volume, drawing: Drawing) -> float:
    """Return the root mean square by which a solid misses a drawing."""
    points, wanted = _known(depth, drawing, 400)
    return float(np.sqrt(np.mean((wanted - depth.sample(points)) ** 2)))


def _known(depth: Volume, drawing: Drawing, most: int) -> tuple[Array, Array]:
    """Return points and their true depths: the drawing, and where the boundary strays on a drawn plane."""
    points, wanted, voxel = [drawing.points], [np.zeros(len(drawing.points))], depth.grid.spacing.min()
    boundary = Boundary.of_field(depth) if drawing.sections else None
    for number, section in enumerate(drawing.sections):
        assert boundary is not None
        heights, own = (
            boundary.points @ section.normal - section.height,
            drawing.points[drawing.section == number],
        )
        near = np.abs(heights) < 0.5 * norm(section.normal @ depth.index_to_world[:3, :3]) * 0.99
        crossing = (boundary.points - heights[:, None] * section.normal)[near]
        if len(own) and len(crossing):
            apart = cKDTree(own).query(crossing)[0]
            sides = np.where(enclosed(section.contours, crossing, section.normal), 1, -1)
            slant = np.maximum(norm(np.cross(boundary.normals[near], section.normal)), 0.1)
            far = (apart > max(1.5 * voxel, drawing.step_mm)) & drawing.field_of_view.contains(crossing)
            far &= sides * depth.sample(crossing) < 0.25 * voxel
            points.append(crossing[far])
            wanted.append((sides * np.maximum(slant * apart, 0.4 * voxel))[far])
    every = sum(map(len, points)) // most + 1
    clicks = np.flatnonzero(drawing.section < 0)[: most // 3]
    kept = np.union1d(np.arange(0, sum(map(len, points)), every), clicks)
    return np.concatenate(points)[kept], np.concatenate(wanted)[kept]


def _kriged(depth: Volume, points: Array, errors: Array, reach_mm: float, noise: Array) -> Array:
    """Return the posterior mean of the error on the lattice, whose square axes make the kernel separable."""
    places = (depth.grid.index(points) * depth.grid.spacing / reach_mm).astype(np.float32)

    def kernel(first: Array, second: Array) -> Array:
        return np.exp(np.maximum(-0.5 * (first[:, None] - second) ** 2, -20))

    among = np.prod([kernel(column, column) for column in places.T], axis=0, dtype=float)
    weights = linalg.solve(among + np.diag(noise), errors, assume_a="pos").astype(np.float32)
    x, y, z = (
        kernel(np.arange(size, dtype=np.float32) * np.float32(step / reach_mm), column)
        for size, step, column in zip(depth.grid.shape, depth.grid.spacing, places.T, strict=True)
    )
    z *= weights
    return np.stack([(y * row) @ z.T for row in x])
