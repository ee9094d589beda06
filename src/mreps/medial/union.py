"""One solid from several figures (Pizer et al., 5.4): the host and the protrusions, less the indentations."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, bounds, dot, norm, unit
from mreps.imaging.boundary import beside
from mreps.imaging.isosurface import zero_level
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.distance import nearest, signed_distance
from mreps.medial.figure import Figure

FACES = 30_000  # of the lattice's cells in the figures' area, which sets their size
MOST_CELLS = 4_000_000
CRUMB = 0.002  # of the volume: a smaller island or void is only where two figures nearly coincide


@dataclass(frozen=True, eq=False)
class Union:
    figures: tuple[Figure, ...]
    surfaces: tuple[Surface, ...]  # the boundary of each alone

    def combined(self, depths: Iterable[Array]) -> Array:
        """Return the solid's signed distance from each figure's own. All are positive inside."""
        added, removed = None, None
        for figure, depth in zip(self.figures, depths, strict=True):
            if figure.indentation:
                removed = depth if removed is None else np.maximum(removed, depth)
            else:
                added = depth if added is None else np.maximum(added, depth)
        assert added is not None
        return added if removed is None else np.minimum(added, -removed)

    def signed_distance(self, grid: Grid, reach_mm: float) -> Volume:
        depths = (signed_distance(surface, grid, reach_mm).array for surface in self.surfaces)
        return Volume(self.combined(depths), grid.index_to_world)

    def exposed(self, vertices: Array, owners: Array) -> Array:
        """Return which vertices, each of the figure that `owners` names, lie on the solid's boundary."""
        sides = np.full((len(self.surfaces), len(vertices)), -1)
        for number, surface in enumerate(self.surfaces):
            low, high = bounds(surface.vertices)
            near = np.flatnonzero((owners != number) & np.all((vertices > low) & (vertices < high), axis=1))
            feet = nearest(vertices[near], surface.vertices)
            away = vertices[near] - surface.vertices[feet]
            aside = np.maximum(norm(away) - 1.5 * np.sqrt(surface.areas[feet]), 0)  # past a sharp rim
            sides[number, near[dot(away, surface.normals[feet]) < -0.5 * aside]] = 1
            sides[number, owners == number] = 0
        return self.combined(sides) == 0

    def surface(self) -> Surface:
        """Return the solid's boundary by marching cubes, which is closed and never crosses itself."""
        added = [
            one for figure, one in zip(self.figures, self.surfaces, strict=True) if not figure.indentation
        ]
        low, high = bounds(np.concatenate([one.vertices for one in added]))
        area = sum(one.areas.sum() for one in self.surfaces)
        spacing = max(np.sqrt(area / FACES), np.cbrt(np.prod(high - low) / MOST_CELLS))
        grid = Grid.spanning(low - 1.37 * spacing, high + 1.37 * spacing, spacing)
        sides = [one.fill(grid).array.view(np.int8) * np.int8(2) - np.int8(1) for one in self.surfaces]
        solid = np.any(
            [side > 0 for figure, side in zip(self.figures, sides, strict=True) if not figure.indentation],
            axis=0,
        )
        inside = self.combined(sides) > 0
        inside = _without_crumbs(inside | (~solid & ~_without_crumbs(~solid, inside.sum())), inside.sum())
        index = np.nonzero(beside(inside))
        centres = grid.world(np.column_stack(index))
        depths = (
            side[index] * _distances(one, centres, spacing)
            for one, side in zip(self.surfaces, sides, strict=True)
        )
        field = np.where(inside, np.float32(spacing), np.float32(-spacing))
        field[index] *= np.clip(np.abs(self.combined(depths)) / spacing, 0.01, 1)
        return zero_level(Volume(field, grid.index_to_world))


def _distances(surface: Surface, points: Array, reach_mm: float) -> Array:
    """Return how far points lie from the plane of the nearest triangle; past the reach, only roughly."""
    centres, radii = surface.vertices[surface.triangles].mean(axis=1), np.sqrt(norm(surface.area_vectors))
    tree = cKDTree(centres, balanced_tree=False)
    apart, feet = tree.query(points, distance_upper_bound=reach_mm + 2 * radii.max())
    feet = feet.clip(0, len(centres) - 1)
    heights = dot(points - centres[feet], unit(surface.area_vectors)[feet])
    return np.maximum(np.abs(heights), apart - 2 * radii[feet])


def _without_crumbs(inside: Array, volume: int) -> Array:
    pieces, count = ndimage.label(inside)
    return inside if count < 2 else inside & (np.bincount(pieces.ravel("K")) >= CRUMB * volume)[pieces]
