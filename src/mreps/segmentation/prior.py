"""A trained prior."""

from dataclasses import dataclass
from os import PathLike

import mreps
from mreps.alignment.frame import Frame
from mreps.appearance.matches import Appearance, Pass
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.base.choices import MatchChoice
from mreps.base.words import counted
from mreps.radiotherapy.structures import StructureSet
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.ends import FlatEnds
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space
from mreps.uncertainty.model import DoubtModel, Trial
from mreps.uncertainty.norms import Norms


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Another patient's day-to-day variation. It holds none of their image."""

    shape: ShapePrior
    quantiles: QuantileMatch


@dataclass(frozen=True, eq=False)
class OrganPrior:
    """All that is known of one organ but its appearance, in the prior's frame."""

    space: Space
    residues: Residues
    spread_mm: float  # how far a point of the mean shape may lie from its place in a new scan
    doubt: DoubtModel
    norms: Norms
    trials: tuple[Trial, ...]  # the latest held-out cases, by which those two are calibrated
    ties: dict[str, int]  # the spoke at whose end each landmark lies
    flat_ends: FlatEnds
    pool: tuple[Borrowed, ...]

    @property
    def shape(self) -> ShapePrior:
        return self.space.shape


@dataclass(frozen=True)
class Accuracy:
    cases: int
    held_out: int  # of those: segmented by the prior before it had learned them
    dice: float | None  # their median

    @property
    def text(self) -> str:
        if self.dice is None:
            return "accuracy not measured"
        return f"cross-validated median Dice {self.dice:.3f} on {counted(self.held_out, 'held-out case')}"


@dataclass(frozen=True)
class Publication:
    """What a shared prior says in place of its cases."""

    description: str
    licence: str
    scans: int
    accuracy: dict[str, Accuracy]

    @property
    def lines(self) -> list[str]:
        """The author's texts, with no character that would steer a terminal."""
        texts = {"Description": self.description, "Licence": self.licence}
        return [
            f"{title}: {''.join(c if c.isprintable() else ' ' for c in text) or 'none given'}"
            for title, text in texts.items()
        ]


@dataclass(frozen=True, eq=False)
class Prior:
    cohort: Cohort
    organs: dict[str, OrganPrior]
    appearance: Appearance
    digest: str  # its identity, which a result keeps
    publication: Publication | None = None  # only in a shared prior, whose cohort has no samples
    plan: StructureSet | None = None  # only in a prior that was trained on a whole structure set

    @property
    def frame(self) -> Frame:
        return self.cohort.frame

    @property
    def pool(self) -> dict[str, tuple[Borrowed, ...]]:
        return {name: organ.pool for name, organ in self.organs.items()}

    @property
    def overlapping(self) -> tuple[tuple[str, str], ...]:
        """The pairs of organs that overlap in the training labels."""
        return self.appearance.learned.overlapping

    def passes(self, match: MatchChoice) -> list[Pass]:
        return self.appearance.passes(match, {name: organ.spread_mm for name, organ in self.organs.items()})

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write it to a `.mprior` file; see `mreps.save_prior`."""
        mreps.save_prior(self, path, overwrite=overwrite)
