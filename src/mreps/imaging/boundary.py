"""The boundary of a mask, or of any field's zero level, as oriented points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, unit
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply, scale_of
from mreps.imaging.volume import Volume


@dataclass(frozen=True, eq=False)
class Boundary:
    points: Array  # (n, 3)
    normals: Array  # (n, 3), outward
    areas: Array  # (n,) in mm²
    trust: Array  # (n,) from 0 to 1

    @classmethod
    def of_mask(cls, mask: Volume) -> "Boundary":
        """Return a point between each inside voxel and each outside neighbour; none at the grid's edge."""
        field, blurred = smooth_sides(mask.array)
        return cls.of_field(mask.with_array(field), blurred)

    @classmethod
    def of_field(cls, field: Volume, smoothed: Array | None = None) -> "Boundary":
        """Return where a field, positive inside, changes sign; normals may come from a smoother one."""
        values, grid = field.array, field.grid
        flat = (values if smoothed is None else smoothed).ravel()
        strides = np.array([values.shape[1] * values.shape[2], values.shape[2], 1])
        inside, last = values > 0, np.array(values.shape) - 1
        points, normals, areas = [], [], []
        for axis, step in enumerate(np.eye(3, dtype=int)):
            changes = np.diff(inside, axis=axis)
            low = np.column_stack(np.unravel_index(np.flatnonzero(changes), changes.shape))
            before, after = values[tuple(low.T)], values[tuple((low + step).T)]
            points.append(low + step * (before / (before - after))[:, None])
            ends = np.stack([low, low + step])
            at = (ends @ strides)[..., None]
            slopes = (flat.take(at + strides * (ends < last)) - flat.take(at - strides * (ends > 0))).sum(
                0
            ) / 4
            side = np.sign(after - before)
            least = 0.1 * norm(slopes) + 1e-9  # so that a normal never faces inward
            slopes[:, axis] = side * np.maximum(side * slopes[:, axis], least)
            normals.append(unit(-slopes @ grid.world_to_index[:3, :3]))
            areas.append(grid.voxel_mm3 * np.abs(normals[-1] @ grid.world_to_index[axis, :3]) + 1e-9)
        world = grid.world(np.concatenate(points))
        return cls(world, np.concatenate(normals), np.concatenate(areas), np.ones(len(world)))

    @classmethod
    def of_surface(cls, surface: Surface) -> "Boundary":
        return cls(surface.vertices, surface.normals, surface.areas, np.ones(len(surface.vertices)))

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points, 24, compact_nodes=False, balanced_tree=False)

    def distances(self, points: Array) -> Array:
        """Return how far the points lie from the boundary, taking each of its points as a small disc."""
        nearest = self.tree.query(points)[1]
        away = points - self.points[nearest]
        height = dot(away, self.normals[nearest])
        aside = np.sqrt(np.maximum(dot(away, away) - height**2, 0))
        return np.hypot(height, np.maximum(aside - 1.5 * np.sqrt(self.areas.mean()), 0))

    def gaps(self, surface: Surface) -> Array:
        """Return each vertex's distance from the boundary, raised where it is nearest to a missed part."""
        gaps = self.distances(surface.vertices)
        heights, feet = surface.heights(self.points)
        np.maximum.at(gaps, feet, np.abs(heights))
        return gaps

    def thinned(self, count: int) -> "Boundary":
        """Return at most `count` of the points, spread evenly by area."""
        if len(self.points) <= count:
            return self
        reached = np.cumsum(self.areas)
        jitter = np.random.default_rng(0).random(count)
        picks = np.searchsorted(reached, (np.arange(count) + jitter) * reached[-1] / count)
        kept, times = np.unique(picks, return_counts=True)
        return Boundary(self.points[kept], self.normals[kept], times * reached[-1] / count, self.trust[kept])

    def transformed(self, matrix: Array) -> "Boundary":
        normals = unit(self.normals @ np.linalg.inv(matrix[:3, :3]))
        return Boundary(apply(matrix, self.points), normals, self.areas * scale_of(matrix) ** 2, self.trust)


def smooth_sides(mask: Array) -> tuple[Array, Array]:
    """Return a smooth field that is positive just at the mask's voxels, and a smoother one."""
    inside = mask.astype(np.float32) - 0.5
    blurred = _blurred(inside)
    sharp = 2 * blurred - _blurred(blurred)  # gives back what blurring takes from convex parts
    return np.where(sharp * inside > 0.025, sharp, 0.1 * inside), blurred


def beside(inside: Array) -> Array:
    """Return the voxels of either side that share a face with the other side."""
    found = np.zeros_like(inside)
    for axis in range(3):
        along, faces = np.moveaxis(found, axis, 0), np.diff(np.moveaxis(inside, axis, 0), axis=0)
        along[:-1] |= faces
        along[1:] |= faces
    return found


def _blurred(values: Array) -> Array:
    return ndimage.gaussian_filter(values, 0.8, mode="nearest", truncate=2.5)
