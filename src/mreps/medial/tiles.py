"""Ruling out nearly all crossings of a boundary at once, so that few triangles need the exact test.

A tile is a quad of the first subdivision, with eight triangles. A patch is the tiles round one corner.
If a patch's triangles all face one way, and its outline seen from there winds once round the corner
without turning back, the view of it is one to one and it cannot cross itself. That clears neighbours.
Other tiles are cleared by a plane between them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, perpendiculars
from mreps.imaging.surface import Surface

_FAR_SIDES = (2 * np.arange(4)[:, None] + np.arange(2, 7)) % 8  # of a tile's outline, from each corner


@dataclass(frozen=True, eq=False)
class Tiles:
    points: Array  # (tiles, 9): the outline's vertices, anticlockwise from a corner, then the middle one
    triangles: Array  # (tiles, 8)

    @classmethod
    def of(cls, quads: Array) -> "Tiles":
        """Group the second subdivision's quads, where quad q of n is the triangles q and n + q."""
        children, numbers = quads.reshape(-1, 4, 4), np.arange(len(quads)).reshape(-1, 4)
        points = np.column_stack([children[:, :, :2].reshape(-1, 8), children[:, 0, 2]])
        return cls(points, np.hstack([numbers, numbers + len(quads)]))

    def suspects(self, surface: Surface) -> Array:
        """Return (k, 2) pairs of triangles, among which are all that cross."""
        points, corners = surface.vertices.take(self.points, axis=0), self.points[:, :8:2]
        centres = points.mean(axis=1)
        radii = norm(points - centres[:, None]).max(axis=1)
        i, j = cKDTree(centres, balanced_tree=False).query_pairs(2 * radii.max(), output_type="ndarray").T
        touching = norm(centres.take(i, axis=0) - centres.take(j, axis=0)) <= radii[i] + radii[j]
        i, j = (np.append(side[touching], np.arange(len(points))) for side in (i, j))
        cleared = np.where(self._simple_patches(surface, points)[corners], corners, -1)
        apart = ~(cleared[i, :, None] == corners[j, None]).reshape(-1, 16).any(axis=1)
        i, j = i[apart], j[apart]
        normals = surface.normals[self.points[:, 8]]
        axes = np.stack([centres[j] - centres[i], normals[i], normals[j]], axis=2)
        first, second = (np.moveaxis(points[side] @ axes, 1, 0).copy() for side in (i, j))
        parted = (first.max(axis=0) < second.min(axis=0)) | (second.max(axis=0) < first.min(axis=0))
        i, j = (side[~parted.any(axis=1)] for side in (i, j))
        a, b = np.broadcast_arrays(self.triangles[i, :, None], self.triangles[j, None])
        once = (i != j)[:, None, None] | (a < b)
        return np.column_stack([a[once], b[once]])

    def _simple_patches(self, surface: Surface, points: Array) -> Array:
        """Return, for each corner, whether its patch is seen one to one along its normal."""
        corners = self.points[:, :8:2]
        views = surface.normals[: corners.max() + 1]
        frames = perpendiculars(views)[corners].reshape(-1, 8, 3)
        seen = (frames @ points.transpose(0, 2, 1)).reshape(-1, 4, 2, 9).transpose(2, 3, 1, 0)
        each = np.arange(4)
        x, y = seen[:, _FAR_SIDES.T, each] - seen[:, None, 2 * each, each]
        onward = (x[:-1] * y[1:] > y[:-1] * x[1:]).all(axis=0)
        windings = ((y[:-1] < 0) & (y[1:] >= 0)).sum(axis=0)
        facing = dot(surface.area_vectors[self.triangles.T][:, None], views[corners.T]).min(axis=0) > 0
        faults = np.bincount(corners.T.ravel(), ~(onward & facing).ravel())
        return (faults == 0) & (np.bincount(corners.T.ravel(), windings.ravel()) == 1)
