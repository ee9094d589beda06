"""Bringing each channel's intensities to a standard scale: MR by tissue class, CT by removing any shading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.appearance.tissues.classes import Classes
from mreps.appearance.tissues.shading import blank_in, change_in, shading_of, usual_image
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.imaging.resampling import averaged, coarsened, finite, in_world_order
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.learning.lattice import around

POINTS = 6000
CELL_MM = 5.0  # of the usual image
MOST_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Tissues:
    """What it takes to standardise the neighbourhood of a prior's organs.

    CT stays in Hounsfield units. In any other channel the brightest tissue class comes to lie near 1.
    """

    region: Grid  # round the organs, in the prior's frame
    hounsfield: bool  # whether the first channel is CT
    channels: tuple[Classes, ...]  # the others
    usual: Volume | None  # in one patient's CT: the median image, on coarse voxels

    @classmethod
    def learn(cls, scans: Sequence[Scan], region: Grid, *, hounsfield: bool, one_patient: bool) -> "Tissues":
        """Learn from scans that are given in the prior's frame."""
        points, usual = _points(region), None
        values = np.array([[_sampled(one, points) for one in scan.channels] for scan in scans]).swapaxes(0, 1)
        if hounsfield and one_patient:
            low, high = region.corners.min(axis=0) - 6 * CELL_MM, region.corners.max(axis=0) + 6 * CELL_MM
            cells = Grid.spanning(low, high, max(CELL_MM, np.cbrt(np.prod(high - low) / MOST_CELLS)))
            usual = usual_image([finite(scan.image) for scan in scans], cells)
        return cls(region, hounsfield, tuple(map(Classes.learn, values[int(hounsfield) :])), usual)

    def standardised(self, scan: Scan, margin_mm: float, finest_mm: float) -> Source:
        """Return the region and a margin of a scan in the prior's frame, on voxels no finer than needed."""
        scan = replace(scan, channels=tuple(map(in_world_order, scan.channels)))
        points, reach = (
            _points(self.region),
            around(self.region, self.region.corners, min(margin_mm, 1000)).corners,
        )
        grid = coarsened(scan.grid, finest_mm if scan.grid.spacing.min() < 0.8 * finest_mm else 0, reach)
        channels = [averaged(finite(_part(channel, grid)), grid) for channel in scan.channels]
        for number, classes in enumerate(self.channels, self.hounsfield):
            gain, offset = classes.line(_sampled(scan.channels[number], points))
            channels[number] = channels[number].with_array(
                channels[number].array * np.float32(gain) + np.float32(offset)
            )
        blank, shading_hu, changed = None, 0.0, None
        if self.usual is not None:
            image = channels[0]
            (shading, shading_hu), blank = shading_of(image, self.usual), blank_in(image, self.usual)
            values = image.array - _enlarged(shading, grid) if shading_hu else image.array
            if blank is not None:
                share = _enlarged(blank, grid)
                values = values + share * (_enlarged(finite(self.usual), grid) - values)
            channels[0] = image.with_array(values)
            changed = change_in(channels[0], self.usual)
        return Source(replace(scan, channels=tuple(channels)), self.hounsfield, blank, shading_hu, changed)


def _part(image: Volume, grid: Grid) -> Volume:
    box = image.grid.box(grid.corners, 2 * image.grid.spacing.max())
    return (
        Volume(image.array[box], image.grid.cropped(box).index_to_world) if image.array[box].size else image
    )


def _enlarged(coarse: Volume, grid: Grid) -> Array:
    """Turn the coarse voxels to the grid's axes first, which is far quicker than turning the fine ones."""
    return averaged(coarse.resampled(coarsened(grid, 0.8 * coarse.grid.spacing.min())), grid).array


def _points(region: Grid) -> Array:
    """Return points that fill the region evenly, and line up with no voxels (Roberts' sequence)."""
    shares = np.arange(POINTS)[:, None] / 1.2207440846 ** np.arange(1, 4) % 1
    return region.world(shares * (np.array(region.shape) - 1))


def _sampled(channel: Volume, points: Array) -> Array:
    """Return the voxels' own values, unmixed with a blank background, and NaN off the scan."""
    return np.where(channel.grid.contains(points), channel.sample(points, order=0).astype(float), np.nan)
