"""Bringing each channel's intensities to a standard scale: MR by tissue class, CT by removing any shading."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.appearance.tissues.classes import Classes
from mreps.appearance.tissues.shading import Shading, SoftTissue
from mreps.base.arrays import Array
from mreps.imaging.volume import Grid, Scan, Volume

POINTS = 4000


@dataclass(frozen=True, eq=False)
class Correction:
    gains: Array  # for each channel
    offsets: Array
    shading: Shading | None = None  # of the first channel

    def applied(self, channel: int, values: Array, grid: Grid) -> Array:
        """Standardise one channel's values on a grid of the prior's frame."""
        values = values * np.float32(self.gains[channel]) + np.float32(self.offsets[channel])
        return values - self.shading.on(grid) if self.shading and channel == 0 else values


@dataclass(frozen=True, eq=False)
class Tissues:
    """What it takes to standardise the neighbourhood of one organ.

    CT stays in Hounsfield units. In any other channel the brightest tissue class comes to lie near 1.
    """

    region: Grid  # coarse, in the prior's frame
    channels: tuple[Classes, ...]  # those that are not CT
    soft: SoftTissue | None  # if the first channel is CT

    @property
    def hounsfield(self) -> bool:
        return self.soft is not None

    @classmethod
    def learn(cls, scans: Sequence[Scan], region: Grid, *, hounsfield: bool) -> "Tissues":
        """Learn from scans that are given in the prior's frame."""
        points = _points(region)
        channels = list(
            np.array([[_sampled(one, points) for one in scan.channels] for scan in scans]).swapaxes(0, 1)
        )
        soft = SoftTissue.learn(channels.pop(0), points) if hounsfield else None
        return cls(region, tuple(Classes.learn(values) for values in channels), soft)

    def correction(self, scan: Scan) -> Correction:
        """Measure a scan, given in the prior's frame."""
        points = _points(self.region)
        channels = [_sampled(channel, points) for channel in scan.channels]
        shading = self.soft.shading(channels.pop(0), points) if self.soft else None
        lines = [classes.line(values) for classes, values in zip(self.channels, channels, strict=True)]
        gains, offsets = np.array([(1.0, 0.0)] * self.hounsfield + lines).T
        return Correction(gains, offsets, shading)


def _points(region: Grid) -> Array:
    """Return points that fill the region evenly, and line up with no voxels (Roberts' sequence)."""
    shares = np.arange(POINTS)[:, None] / 1.2207440846 ** np.arange(1, 4) % 1
    return region.world(shares * (np.array(region.shape) - 1))


def _sampled(channel: Volume, points: Array) -> Array:
    """Return the voxels' own values, unmixed with a blank background, and NaN off the scan."""
    return np.where(channel.grid.contains(points), channel.sample(points, order=0).astype(float), np.nan)
