"""The training cases as a prior keeps them: the region round the organs, and a coarse view of the rest."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from mreps.alignment.frame import Frame
from mreps.base.arrays import Array
from mreps.base.organ import Organ as Organ
from mreps.fitting.mask import Fit
from mreps.imaging.marks import Landmarks
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.volume import Scan, Volume
from mreps.learning.lattice import around, within
from mreps.medial.mrep import MRep


@dataclass(frozen=True, eq=False)
class Label:
    """One organ of one case, in that case's own world."""

    mask: Volume
    fit: Fit


@dataclass(frozen=True, eq=False)
class Sample:
    digest: str  # of the scan
    prior_to_scan: Array
    scan: Scan  # round the organs
    overview: Scan  # the whole, on coarse voxels
    labels: dict[str, Label]
    landmarks: Landmarks | None = None

    @property
    def scan_to_prior(self) -> Array:
        return np.linalg.inv(self.prior_to_scan)

    def model(self, organ: str) -> MRep:
        """Return an organ's fit in the prior's frame."""
        return self.labels[organ].fit.model.transformed(self.scan_to_prior)

    def restored(self, margin_mm: float, finest_mm: float) -> Scan:
        """Return the region with a margin, which the overview fills, on voxels no finer than needed."""
        fine = (
            coarsened(self.scan.grid, finest_mm)
            if self.scan.grid.spacing.min() < 0.8 * finest_mm
            else self.scan.grid
        )
        grid = around(fine, fine.world(np.array([(0, 0, 0), fine.shape]) - [[0], [1]]), margin_mm)
        start, channels = np.rint(grid.index(fine.index_to_world[:3, 3])).astype(int), []
        shown = within(grid, self.overview.grid, 0)
        low = np.minimum([part.start for part in shown], start)
        grid = grid.cropped(
            tuple(map(slice, low, np.maximum([part.stop for part in shown], start + fine.shape)))
        )
        for coarse, channel in zip(self.overview.channels, self.scan.channels, strict=True):
            values = np.array(averaged(coarse, grid).array)
            values[tuple(map(slice, start - low, start - low + fine.shape))] = averaged(channel, fine).array
            channels.append(Volume(values, grid.index_to_world))
        return replace(self.scan, channels=tuple(channels))


@dataclass(frozen=True, eq=False)
class Cohort:
    frame: Frame
    organs: tuple[Organ, ...]
    samples: tuple[Sample, ...]

    def having(self, organ: str) -> list[Sample]:
        return [sample for sample in self.samples if organ in sample.labels]

    def without(self, index: int) -> "Cohort":
        samples = self.samples[:index] + self.samples[index + 1 :]
        organs = tuple(organ for organ in self.organs if any(organ.name in one.labels for one in samples))
        return replace(self, organs=organs, samples=samples)


def scan_digest(scan: Scan) -> str:
    """Return a fingerprint of a scan that survives another file format, number type or axis order."""
    grid = scan.grid
    axes = grid.index_to_world[:3, :3] / grid.spacing
    order = np.argsort(np.abs(axes).argmax(axis=0), kind="stable")
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(3)]).astype(int)
    steps = [int(sign * max(size // 48, 1)) for sign, size in zip(signs, grid.shape, strict=True)]
    voxels = scan.image.array[:: steps[0], :: steps[1], :: steps[2]].transpose(order)
    return hashlib.sha256((voxels.astype(np.float32) + 0).tobytes()).hexdigest()[:24]
