"""An organ as the positive part of a field: the depth in a loft, plus a Gaussian process."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, ndimage

from mreps.appearance.sections.loft import Loft
from mreps.base.arrays import Array
from mreps.imaging.masks import signed_distance
from mreps.imaging.volume import Grid, Volume

VOXELS_A_RADIUS = 11
MOST_VOXELS = 500_000
PIN_VOXELS = 0.3  # how far a drawn point may be off
BULGES = ((0.11, 1.0), (0.07, 0.5))  # (SD, reach), as shares of the organ's size
END_SD = 0.04  # of a tip, as a share of the organ's size
SWAY = (0.035, 0.2)  # (SD, reach) of whole sections' moves aside, as shares of the organ's length


def grid_for(loft: Loft, points: Array) -> Grid:
    """Return a grid of cubes with room for the organ to outgrow the loft and the drawn points."""
    points, margin = np.vstack([points, loft.tips]), loft.size_mm * np.array([0.8, 0.8, 0.5])
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    low[2], high[2] = low[2] - loft.caps[0], high[2] + loft.caps[1]
    spacing = max(loft.size_mm / VOXELS_A_RADIUS, (np.prod(high - low) / MOST_VOXELS) ** (1 / 3))
    return Grid.spanning(low - 2 * spacing, high + 2 * spacing, spacing)


@dataclass(frozen=True, eq=False)
class Field:
    """The grid's axes are the frame's, so each kernel is a product of one table for each axis."""

    loft: Loft
    grid: Grid
    pins: Array  # drawn points, at which the field is zero

    @property
    def spacing(self) -> float:
        return float(self.grid.spacing[0])

    @cached_property
    def first(self) -> Volume:
        """The likeliest field, given the drawn points alone."""
        return self.pulled(np.empty((0, 3)), np.empty(0))

    def expected(self, points: Array) -> tuple[Array, Array]:
        """Return the mean and the covariance of the field at some points, given the drawn ones."""
        shared = self._covariance(self.pins, points)
        explained = shared.T @ linalg.cho_solve(self._pinned, shared)
        return self.first.sample(points), self._covariance(points, points) - explained

    def pulled(self, points: Array, weights: Array) -> Volume:
        """Return `first` plus the weighted sum of its covariances with these points."""
        misses = self._depth.sample(self.pins) + self._covariance(self.pins, points) @ weights
        weights = np.concatenate([-linalg.cho_solve(self._pinned, misses), weights]).astype(np.float32)
        points, values = np.concatenate([self.pins, points]), self._depth.array.copy()
        for x, y, z in self._bulges(self._axes, points):
            values += ((x[:, None] * y).reshape(-1, len(points)) @ (z * weights).T).reshape(values.shape)
        for slope in self._slopes:
            values += slope.array * (
                self._sway(self._axes[2], points[:, 2]) @ (slope.sample(points) * weights)
            )
        return Volume(values, self.grid.index_to_world)

    @cached_property
    def _axes(self) -> list[Array]:
        starts = self.grid.index_to_world[:3, 3]
        return [at + self.spacing * np.arange(size) for at, size in zip(starts, self.grid.shape, strict=True)]

    @cached_property
    def _depth(self) -> Volume:
        depth = -signed_distance(self.loft.inside(*self._axes), self.grid.spacing).astype(np.float32)
        return Volume(ndimage.gaussian_filter(depth, 0.6, mode="nearest"), self.grid.index_to_world)

    @cached_property
    def _slopes(self) -> list[Volume]:
        broad = ndimage.gaussian_filter(self._depth.array, (2, 2, 0), mode="nearest", truncate=2)
        return [self._depth.with_array(slope / self.spacing) for slope in np.gradient(broad, axis=(0, 1))]

    @cached_property
    def _pinned(self) -> tuple[Array, bool]:
        noise = np.eye(len(self.pins)) * (PIN_VOXELS * self.spacing) ** 2
        return linalg.cho_factor(self._covariance(self.pins, self.pins) + noise)

    def _covariance(self, a: Array, b: Array) -> Array:
        first, second = (np.column_stack([slope.sample(at) for slope in self._slopes]) for at in (a, b))
        sway = first @ second.T * self._sway(a[:, 2], b[:, 2])
        return sum((x * y * z for x, y, z in self._bulges(list(a.T), b)), sway).astype(float)

    def _sway(self, a: Array, b: Array) -> Array:
        sd, reach = (share * self.loft.length for share in SWAY)
        return sd**2 * _gaussian(a, b, reach)

    def _bulges(self, coordinates: Sequence[Array], points: Array) -> list[list[Array]]:
        radius = float(np.sqrt(np.mean(self.loft.radii**2)))
        scales = radius, radius, self.loft.length / 2
        size, factors = float(np.prod(scales)) ** (1 / 3), []
        for sd, reach in BULGES:
            x, y, z = (_gaussian(coordinates[at], points[:, at], reach * scales[at]) for at in range(3))
            factors.append([x, y, z * (sd * size) ** 2])
        ends = [np.minimum(self.loft.beyond(z), 1.5) for z in (coordinates[2], points[:, 2])]
        factors[0][2] += (END_SD * size) ** 2 * ends[0].T @ ends[1]
        return factors


def _gaussian(a: Array, b: Array, reach: float) -> Array:
    apart = (a / reach).astype(np.float32)[:, None] - (b / reach).astype(np.float32)
    return np.exp(np.maximum(-0.5 * apart**2, -20))  # the floor keeps products clear of slow subnormals
