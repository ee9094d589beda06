"""Taking a boundary through a click, with all of the leak or the missed lobe that the click is about."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, unit
from mreps.imaging.depths import depth_of, moments, solid
from mreps.imaging.volume import Volume
from mreps.segmentation.result import OrganResult

REACH = (
    1.2,
    0.25,
)  # a pull spreads sideways by so many times its length, and this share of the organ's radius
FOCUS = 1.5  # the power of the likely error, over that at the pull's foot, by which other places follow
FACING = 0.8  # the least cosine between a vertex's normal and the line to the click, for it to be the foot
CLOSE = 0.2  # of a voxel: a boundary that passes this near is left alone


@dataclass(frozen=True, eq=False)
class Pull:
    """The place of a boundary that a click is about, and the click, to which it must go."""

    foot: Array
    click: Array
    outward: Array  # along the pull, out of the organ
    vertex: int  # nearest to the foot

    @classmethod
    def of(cls, organ: OrganResult, click: Array) -> "Pull | None":
        """Choose among the places that face a click the one that is likeliest to be that far off."""
        surface = organ.surface
        (height,), (nearest,) = surface.heights(click[None])
        if abs(height) < CLOSE * organ.depth.grid.spacing.min():
            return None
        away = surface.vertices - click
        apart, inside = norm(away), height < 0
        facing = dot(away, surface.normals) / apart * (1 if inside else -1) > FACING
        found = (
            np.flatnonzero(facing & (apart < 4 * abs(height) + 0.3 * moments(organ.depth)[1]))
            if inside
            else []
        )
        chances = np.log(organ.risk.median_mm[found] / apart[found]) if len(found) else np.zeros(0)
        own = np.log(organ.risk.median_mm[nearest] / abs(height))
        if len(found) and chances.max() > own + 0.3 and own < 0:
            vertex = int(found[chances.argmax()])
            return cls(surface.vertices[vertex], click, unit(away[vertex]), vertex)
        normal = surface.normals[nearest]
        if abs(height) > organ.depth.grid.spacing.min():
            normal = unit(away[nearest]) * (1 if inside else -1)
        return cls(click - height * normal, click, normal, int(nearest))

    @property
    def length(self) -> float:
        return float(norm(self.foot - self.click))

    def applied(self, organ: OrganResult, held: Array) -> Volume:
        """Return the organ's depth with space squeezed along the pull, except at points that are `held`."""
        depth, length = organ.depth, self.length
        voxel = float(depth.grid.spacing.min())
        reach = REACH[0] * length + REACH[1] * moments(depth)[1]
        if not depth.grid.contains(self.click + 2 * voxel * self.outward):
            depth = depth_of(depth, 4 * voxel, self.click[None])
        box = depth.grid.box(np.stack([self.foot, self.click]), 2.2 * reach)
        grid, part = depth.grid.cropped(box), depth.array[box]
        voxels = np.argwhere(np.abs(part) < length + 2 * depth.grid.spacing.max())
        points = grid.world(voxels)
        along = (points - self.click) @ self.outward
        aside = np.sqrt(np.abs(dot(points - self.click, points - self.click) - along**2)) / reach
        outgrown = float((self.foot - self.click) @ self.outward)  # positive for a leak
        behind = (0.7 if outgrown > 0 else 1.6) * length + 0.5 * reach * np.minimum(aside, 1) + voxel
        weights = np.maximum(1 - (aside / 2.2) ** 2, 0) ** 3 * np.clip(1 + along / behind, 0, 1)
        weights *= np.clip(2 - (along - max(outgrown, 0)) / (length + reach), 0, 1)
        voxels, points, weights = (each[weights > 0.01] for each in (voxels, points, weights))
        weights *= self._following(organ, points, held, voxel)
        values = np.array(depth.array)
        values[box][*voxels.T] = depth.sample(points + weights[:, None] * (self.foot - self.click))
        return solid(depth.with_array(values)) or organ.depth

    def _following(self, organ: OrganResult, points: Array, held: Array, voxel_mm: float) -> Array:
        """Return how far each point follows: less beside sure parts, the opposite wall, and earlier marks."""
        surface, errors = organ.surface, organ.risk.median_mm
        near = np.flatnonzero(norm(surface.vertices - self.foot) < norm(points - self.foot).max() + voxel_mm)
        near = near[:: len(near) // 600 + 1]
        feet = near[cKDTree(surface.vertices[near]).query(points, eps=0.5)[1]]
        share = np.minimum(errors[feet] / errors[self.vertex], 1) ** FOCUS
        share *= np.clip(2 + 2.5 * (surface.normals[feet] @ self.outward), 0, 1)
        line = (points - self.click) @ self.outward
        line = line.clip(*sorted((0, float((self.foot - self.click) @ self.outward))))
        apart = norm(points - self.click - line[:, None] * self.outward)
        share += (1 - share) * np.exp(-0.5 * (apart / (0.5 * self.length + voxel_mm)) ** 2)
        if len(held):
            to_held = cKDTree(held).query(points)[0] ** 2
            share *= (to_held + 1e-9) / (to_held + apart**2 + 1e-9)
        return share
