"""The training cases as a prior keeps them: only the region round each organ."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array
from mreps.base.organ import Organ as Organ
from mreps.fitting.mask import Fit
from mreps.imaging.marks import Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.medial.mrep import MRep
from mreps.alignment.frame import Frame


@dataclass(frozen=True, eq=False)
class Region:
    """One organ of one case, in that case's own world."""

    scan: Scan
    mask: Volume
    fit: Fit


@dataclass(frozen=True, eq=False)
class Sample:
    digest: str  # of the scan
    to_world: Array  # from the prior's frame to the case's world
    regions: dict[str, Region]
    landmarks: Landmarks | None = None

    @property
    def to_frame(self) -> Array:
        return np.linalg.inv(self.to_world)

    def model(self, organ: str) -> MRep:
        """Return an organ's fit in the prior's frame."""
        return self.regions[organ].fit.model.transformed(self.to_frame)


@dataclass(frozen=True, eq=False)
class Cohort:
    frame: Frame
    organs: tuple[Organ, ...]
    samples: tuple[Sample, ...]

    def having(self, organ: str) -> list[Sample]:
        return [sample for sample in self.samples if organ in sample.regions]

    def without(self, index: int) -> "Cohort":
        samples = self.samples[:index] + self.samples[index + 1 :]
        organs = tuple(organ for organ in self.organs if any(organ.name in one.regions for one in samples))
        return replace(self, organs=organs, samples=samples)


def scan_digest(scan: Scan) -> str:
    """Return a fingerprint of a scan that survives another file format, number type or axis order."""
    grid = scan.grid
    axes = grid.matrix[:3, :3] / grid.spacing
    order = np.argsort(np.abs(axes).argmax(axis=0), kind="stable")
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(3)]).astype(int)
    steps = [int(sign * max(size // 48, 1)) for sign, size in zip(signs, grid.shape, strict=True)]
    voxels = scan.image.array[:: steps[0], :: steps[1], :: steps[2]].transpose(order)
    return hashlib.sha256((voxels.astype(np.float32) + 0).tobytes()).hexdigest()[:24]
