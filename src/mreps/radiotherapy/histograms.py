"""Dose-volume histograms, from the dose at points that are spread evenly through a structure."""

import re
from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, bounds, freeze
from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid

POINTS = 60_000
MOST_VOXELS = 8_000_000
USUAL_METRICS = ("mean", "D95", "D2cc", "V50%", "V95%")
_METRIC = re.compile(r"(mean|min|max)|d(\d+(?:\.\d+)?)(%|cc|)|v(\d+(?:\.\d+)?)(%|gy)")
_LOW_DISCREPANCY = 1.2207440846 ** -np.arange(1.0, 4.0)  # Roberts' sequence for three dimensions


def points_within(surface: Surface, like: Grid) -> tuple[Array, float]:
    """Return points spread evenly through the voxels that a surface holds, and their volume in mL.

    The voxels are those of `like`, continued beyond its edges: a slice is a slab, as in planning systems.
    """
    low, high = bounds(like.index(surface.vertices))
    grid = like.cropped(tuple(map(slice, np.floor(low).astype(int), np.ceil(high).astype(int) + 1)))
    step = int(np.ceil(np.sqrt(np.prod(grid.shape) / MOST_VOXELS)))
    grid = Grid(
        tuple(-(-np.array(grid.shape) // [step, step, 1])), grid.index_to_world @ np.diag([step, step, 1, 1])
    )
    if not len(voxels := np.flatnonzero(surface.fill(grid).array.ravel("F"))):
        return surface.vertices, surface.volume_mm3 / 1000
    numbers = np.arange(POINTS) + 0.5
    index = np.unravel_index(voxels[(numbers * len(voxels) / POINTS).astype(int)], grid.shape, order="F")
    within = np.outer(numbers, _LOW_DISCREPANCY) % 1 - 0.5
    return grid.world(np.column_stack(index) + within).astype(np.float32), len(voxels) * grid.voxel_mm3 / 1000


@dataclass(frozen=True, eq=False)
class Histogram:
    """The dose throughout one structure."""

    doses: Array  # in Gy, each for an equal share of the volume
    volume_ml: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "doses", np.sort(self.doses))
        freeze(self, "doses")

    def dose_to(self, share: float) -> float:
        """Return the least dose in the hottest share of the volume, from 0 to 1; NaN for more than all."""
        return float(np.quantile(self.doses, 1 - share)) if share <= 1 else np.nan

    def share_with(self, gy: Array | float) -> Array:
        """Return the share of the volume that gets at least this dose: the cumulative histogram."""
        return 1 - np.searchsorted(self.doses, gy) / len(self.doses)

    def metric(self, name: str, prescription_gy: float = np.nan, scale: float = 1.0) -> float:
        """Return "mean", "min", "max", "D95" or "D2cc" in Gy; or "V60Gy" or "V95%" in % of the volume.

        "V95%" is of the prescription. Both are first multiplied by `scale`, the share of the course given.
        """
        plain, amount, unit, level, of = checked_metric(name).groups()
        if plain:
            return float(getattr(self.doses.astype(float), plain)())
        if amount:
            return self.dose_to(float(amount) / (self.volume_ml if unit == "cc" else 100))
        gy = scale * float(level) * (prescription_gy / 100 if of == "%" else 1)
        return float(100 * self.share_with(gy)) if np.isfinite(gy) else np.nan


def checked_metric(name: str) -> re.Match[str]:
    if not (found := _METRIC.fullmatch(name.casefold())):
        raise InputError(
            f'"{name}" is no dose metric. Write mean, min, max, or such as D95, D2cc, V60Gy or V95%.'
        )
    return found
