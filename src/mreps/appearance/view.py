"""A scan as the image matches see it: standardised, and on cubic voxels round one organ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Grid, Scan, Volume

SHADED_HU = 60.0


@dataclass(frozen=True, eq=False)
class Source:
    """A standardised scan in the prior's frame (see `tissues`), from which views are taken."""

    scan: Scan
    hounsfield: bool  # whether the first channel is CT
    blank: Volume | None = None  # a coarse mask of where the scanner saw nothing, if there is such a place
    shading_hu: float = 0.0  # the root mean square of the shading that was taken out
    changed: Volume | None = None  # coarse: by how many HU one patient's soft tissue differs from the usual

    @property
    def coarseness(self) -> float:
        """How many times its usual error a match must expect, by the shading: 1 for a sound scan."""
        return 1 + min(self.shading_hu / SHADED_HU, 2)

    def shows(self, points: Array) -> Array:
        """Return whether each point lies in the scanner's field of view."""
        inside = self.scan.grid.contains(points)
        return inside if self.blank is None else inside & (self.blank.sample(points) < 0.5)

    def view(self, points: Array, margin_mm: float, spacing: float) -> "View":
        """Return the view that covers the points and a margin. All views share one lattice."""
        low = np.floor((points.min(axis=0) - margin_mm) / (2 * spacing)) * 2 * spacing
        grid = Grid.spanning(low, points.max(axis=0) + margin_mm, spacing)
        return View(self.on(grid), grid, self.scan.grid, self.hounsfield)

    def on(self, grid: Grid) -> Array:
        """Return (channels, i, j, k)."""
        return np.stack([averaged(channel, grid).array for channel in self.scan.channels])

    def squashed(self, values: Array) -> Array:
        """Return values (channels, ...) on the networks' scale, where soft tissues lie 1 or so apart."""
        squashed = np.empty_like(values, np.float32)
        for number, channel in enumerate(values):
            if self.hounsfield and not number:
                squashed[number] = np.arcsinh((channel.clip(-400, 700) - 40) / 70)
            else:
                squashed[number] = 1.6 * np.log(channel.clip(-0.05, 4) + 0.15) + 0.5
        return squashed


@dataclass(frozen=True, eq=False)
class View:
    values: Array  # (channels, i, j, k), float32
    grid: Grid
    field_of_view: Grid  # the scan's own voxels; beyond them, values repeat the nearest
    hounsfield: bool  # whether the first channel is CT

    @property
    def spacing(self) -> float:
        return float(self.grid.spacing[0])

    @cached_property
    def memo(self) -> dict[str, Array]:
        """Arrays that a match derives from this view alone, kept for its next evaluation."""
        return {}
