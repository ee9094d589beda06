"""A scan as the image matches see it: standardised, on cubic voxels round one organ."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from mreps.appearance.tissues.correction import Correction
from mreps.base.arrays import Array
from mreps.imaging.volume import Grid, Scan, Volume


@dataclass(frozen=True, eq=False)
class Source:
    """A scan in the prior's frame, from which views are taken."""

    scan: Scan
    correction: Correction
    hounsfield: bool

    def view(self, points: Array, margin_mm: float, spacing: float) -> "View":
        """Return the view that covers the points and a margin. All views share one lattice."""
        low = np.floor((points.min(axis=0) - margin_mm) / (2 * spacing)) * 2 * spacing
        return self.on(Grid.spanning(low, points.max(axis=0) + margin_mm, spacing))

    def on(self, grid: Grid) -> "View":
        channels = [
            self.correction.applied(number, resampled(channel, grid), grid)
            for number, channel in enumerate(self.scan.channels)
        ]
        return View(np.stack(channels), grid, self.scan.grid, self.hounsfield)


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
        """Arrays that a match derives from this view alone, kept for its next look."""
        return {}


def resampled(channel: Volume, grid: Grid) -> Array:
    """Interpolate linearly, after averaging over any axis that the grid would undersample."""
    import SimpleITK as sitk

    box = channel.grid.box(grid.corners, 2 * channel.grid.spacing.max())
    if any(part.stop <= part.start for part in box):
        return np.zeros(grid.shape, np.float32)
    values, finer = channel.array[box].T.astype(np.float32, "C"), grid.spacing.min() / channel.grid.spacing
    for axis in np.flatnonzero(finer > 1.25):
        values = ndimage.gaussian_filter1d(
            values, 0.4 * np.sqrt(finer[axis] ** 2 - 1), 2 - axis, mode="nearest", truncate=2.5
        )
    to_index = channel.grid.cropped(box).inverse @ grid.matrix
    transform = sitk.AffineTransform(to_index[:3, 2::-1].ravel().tolist(), to_index[:3, 3].tolist())
    image = sitk.Resample(
        sitk.GetImageFromArray(values),
        grid.shape[::-1],
        transform,
        sitk.sitkLinear,
        useNearestNeighborExtrapolator=True,
    )
    return sitk.GetArrayFromImage(image)
