"""Finding the offset and the smooth shading of a cone-beam CT, against the training scans' soft tissue."""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, freeze
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid

SOFT_HU = (-200.0, 150.0)
FAT_AND_MUSCLE_HU = np.array([-100.0, 40.0])
NOISE_HU = 20.0  # the least that a point differs by between scans
ORDINARY_HU = 9.0  # a field of at most this root mean square is left alone
LEAST_POINTS = 200
_FIRST, _SECOND = np.triu_indices(4)


@dataclass(frozen=True, eq=False)
class Shading:
    """A quadratic field in Hounsfield units, kept to the range that it has where it was measured."""

    form: Array  # (4, 4), on (x, y, z, 1)
    low: float
    high: float

    def at(self, points: Array) -> Array:
        return self._of(self.form, *points.T)

    def on(self, grid: Grid) -> Array:
        form = (grid.matrix.T @ self.form @ grid.matrix).astype(np.float32)
        return self._of(form, *np.indices(grid.shape, np.float32, sparse=True))

    def _of(self, form: Array, x: Array, y: Array, z: Array) -> Array:
        axes = x, y, z, np.float32(1)
        field = sum(axes[i] * (sum(form[i, j] * axes[j] for j in range(4))) for i in range(4))
        return np.clip(field, self.low, self.high)


@dataclass(frozen=True, eq=False)
class SoftTissue:
    """The usual Hounsfield value at each sample point, NaN unless it is soft tissue, and its spread."""

    usual: Array
    spread: Array

    def __post_init__(self) -> None:
        freeze(self, "usual", "spread", dtype=np.float32)

    @classmethod
    def learn(cls, scans: Array, points: Array) -> "SoftTissue":
        """Learn from values (scans, points), which are NaN off a scan. Any of them may be cone-beam scans."""
        offsets = [_offset(values) for values in scans]
        best = np.abs(offsets).argmin()
        first = cls._of(scans[best : best + 1] - offsets[best])
        shadings = [first.shading(values, points) for values in scans]
        return cls._of(scans - [each.at(points) if each else np.zeros(len(points)) for each in shadings])

    @classmethod
    def _of(cls, scans: Array) -> "SoftTissue":
        seen = np.ma.masked_invalid(scans)
        usual = np.ma.median(seen, axis=0)  # type: ignore[no-untyped-call]
        spread = np.hypot(np.sqrt(((seen - usual) ** 2).mean(axis=0)), NOISE_HU)
        return cls(np.ma.masked_outside(usual, *SOFT_HU).filled(np.nan), spread.filled(np.nan))

    def shading(self, values: Array, points: Array) -> Shading | None:
        """Return the smooth part of a scan's difference from the usual, or None if that is ordinary.

        The fit ignores what differs sharply: moved organs, gas, contrast, metal, the field of view's edge.
        """
        kept = np.abs(values - self.usual) < 500
        if kept.sum() < LEAST_POINTS:
            return None
        points, spread, change = points[kept], self.spread[kept], (values - self.usual)[kept]
        size = points.std(axis=0).max()
        scaled = np.column_stack([(points - points.mean(axis=0)) / size, np.ones(len(points))])
        terms = scaled[:, _FIRST] * scaled[:, _SECOND]
        degrees = (_FIRST < 3).astype(int) + (_SECOND < 3)
        field = np.full(len(change), np.median(change))
        for degree in (0, 0, 1, 1, 2, 2, 2):
            misses = (change - field) / spread
            scale = max(1.48 * np.median(np.abs(misses)), 0.5)
            weights = np.maximum(1 - (misses / (3 * scale)) ** 2, 0) ** 2 / spread**2
            weighted = terms.T * (weights / weights.sum())
            ridge = np.where(degrees > degree, 1e9, 0.01 * degrees)
            coefficients = np.linalg.solve(weighted @ terms + np.diag(ridge), weighted @ change)
            field = terms @ coefficients
        ordinary = max(ORDINARY_HU, 2 * _unevenness(scaled[:, :3], change - field, weights))
        share = min(3 * (np.sqrt(np.average(field**2, weights=weights)) / ordinary - 1), 1)
        if share <= 0:
            return None
        form, inward = np.zeros((4, 4)), affine(np.eye(3) / size, -points.mean(axis=0) / size)
        form[_FIRST, _SECOND] = share * coefficients
        return Shading(inward.T @ form @ inward, float(share * field.min()), float(share * field.max()))


def _unevenness(points: Array, misses: Array, weights: Array) -> float:
    """Return what is left of the misses once averaged in cells: streaks or other anatomy, not noise."""
    cells = np.unique(np.floor(1.5 * points) @ [1, 100, 10_000], return_inverse=True)[1]
    sums, totals = np.bincount(cells, weights * misses), np.bincount(cells, weights)
    return float(np.sqrt((sums**2 / np.maximum(totals, 1e-12)).sum() / totals.sum()))


def _offset(values: Array) -> float:
    """Return how far fat and muscle both lie from their Hounsfield values; 0 unless both are plain."""
    offsets = np.arange(-200.0, 201, 5)
    ends = np.searchsorted(np.sort(values), offsets[:, None, None] + FAT_AND_MUSCLE_HU[:, None] + [-25, 25])
    shares = np.diff(ends)[..., 0] / max(np.isfinite(values).sum(), 1)
    best, plain = shares.prod(axis=1).argmax(), shares.min(axis=1) > 0.03
    return float(offsets[best]) if plain[best] and not plain[len(offsets) // 2] else 0.0
