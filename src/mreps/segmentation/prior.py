"""A trained prior."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import mreps
from mreps.appearance.learned.match import LearnedMatch
from mreps.appearance.likeness import Likeness
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.appearance.tissues.correction import Tissues
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.imaging.volume import Scan
from mreps.alignment.frame import Frame
from mreps.segmentation.boundary.flat_ends import FlatEnds
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.doubt.model import DoubtModel, Trial
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Another patient's day-to-day variation. It holds none of their image."""

    shape: ShapePrior
    quantiles: QuantileMatch


@dataclass(frozen=True, eq=False)
class OrganPrior:
    """All that is known of one organ, in the prior's frame."""

    space: Space
    residues: Residues
    spacing_mm: float  # of the voxels on which the image is read
    spread_mm: float  # how far a point of the mean shape may lie from its place in a new scan
    tissues: Tissues
    quantiles: QuantileMatch
    learned: LearnedMatch
    likeness: Likeness | None  # only in one patient's prior
    error_mm: float  # the learned match's root mean square error on cases that it did not train on
    clarity: float  # the mean trust of its evidence on those cases
    doubt: DoubtModel
    trials: tuple[Trial, ...]  # the latest such cases, by which all three are set
    ties: dict[str, int]  # the spoke at whose end each landmark lies
    flat_ends: FlatEnds
    deviations: Array  # (cases, dimension): each case in the mean's chart; zero where it lacks the organ
    rises: Array  # (cases, spokes): each case's tips along the mean's normals, likewise
    pool: tuple[Borrowed, ...]

    @property
    def shape(self) -> ShapePrior:
        return self.space.shape

    def source(self, scan: Scan) -> Source:
        """Prepare a scan that is given in the prior's frame."""
        return Source(scan, self.tissues.correction(scan), self.tissues.hounsfield)


@dataclass(frozen=True, eq=False)
class Prior:
    cohort: Cohort
    organs: dict[str, OrganPrior]

    @property
    def frame(self) -> Frame:
        return self.cohort.frame

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write it to a `.mprior` file; see `mreps.save_prior`."""
        mreps.save_prior(self, path, overwrite=overwrite)

    @cached_property
    def digest(self) -> str:
        """A fingerprint of what was learned."""
        found = hashlib.sha256()
        for name, organ in self.organs.items():
            found.update(name.encode())
            for array in (
                organ.shape.mean.hubs,
                organ.shape.variances,
                *(net.layers[-1] for net in organ.learned.members),
            ):
                found.update(array.tobytes())
        return found.hexdigest()[:24]
