"""Posterior optimisation of one organ, coarse to fine (Pizer et al., 3.4 and 3.5), in the prior's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mreps.appearance.evidence import Evidence, Match
from mreps.appearance.learned.match import NARROW, band_mm
from mreps.appearance.view import Source, View
from mreps.base.arrays import bounds, dot
from mreps.base.choices import MatchChoice
from mreps.fitting.data import on_boundary
from mreps.fitting.drawing import Drawing, through
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import mahalanobis
from mreps.fitting.system import Term
from mreps.imaging.transforms import affine
from mreps.medial.mrep import MRep
from mreps.segmentation.guidance import corrected, shifted_to
from mreps.segmentation.prior import OrganPrior

# The shape prior's weight at each step, for evidence with an error of 1 mm.
START_WEIGHTS = (1.3e-2, 4e-3, 1.3e-3, 4e-4, 1.3e-4)
OBJECT_WEIGHTS = (1.3e-2, 4e-3, 2.6e-3)  # two steps on the first look, and one on each later look
RESIDUE_WEIGHT = 5e-6
# Against the match's evidence:
DRAWING_WEIGHT = 10
LIKENESS_WEIGHT = 2.5
CLOSE = 1.3  # voxels: the spread of the atom stage's look
FAR = 0.55  # voxels
MOST_LOOKS = 6
CONTEXT = 5  # voxels of view beyond the band that is searched
POOR = 0.8  # of the usual clarity: below it, other starts are tried
BETTER = 1.15  # how much clearer another start's outcome must be


@dataclass(frozen=True)
class Pace:
    narrowing: float  # the spread of later looks, as a share of the first's
    settled: float  # voxels: a boundary that moves less has stopped
    atom_weight: float


QUICK = Pace(0.8, 0.3, 2.6e-4)
SLOW = Pace(0.5, 0.15, 3.9e-3)  # quantile functions are noisier, and see less far


@dataclass(eq=False)
class Search:
    """One organ in one scan. It keeps its view, and the evidence so far, between stages."""

    prior: OrganPrior
    source: Source
    drawing: Drawing | None = None
    choice: MatchChoice = "auto"
    anchors: list[Term] = field(default_factory=list)  # such as landmarks
    wide: Evidence | None = None  # from the object stage's last look, which leans little on the model
    evidence: Evidence | None = None  # from the last look
    blend: list[tuple[Evidence, float]] = field(default_factory=list)  # what the atom stage followed
    _view: View | None = None

    @property
    def match(self) -> Match:
        return self.prior.quantiles if self.choice == "quantiles" else self.prior.learned

    @property
    def pace(self) -> Pace:
        return SLOW if self.choice == "quantiles" else QUICK

    @property
    def error_mm(self) -> float:
        """How far the match's evidence is expected to lie from the truth."""
        return 1.2 * self.prior.spacing_mm if self.choice == "quantiles" else self.prior.error_mm

    def start(self, guess: MRep) -> MRep:
        """Warp a guess, within the shape prior, through the drawing and the anchors."""
        if not self._held():
            return guess
        begin = shifted_to(guess, self.drawing) if self.drawing else guess
        optimiser, model = Optimiser(self.prior.shape.chart, steps=1), begin
        for weight in START_WEIGHTS:
            model = optimiser.descend(model, [*self._held(), self._typical(begin, weight)]).model
        return replace(optimiser, steps=0).run(model, self._held(), legal=begin).model

    def object_stage(self, start: MRep) -> MRep:
        """Move the organ along the prior's leading modes; if the image is unclear there, try other starts."""
        model = self._settled(start)
        first, usual = self.wide, self.prior.clarity
        if self.choice != "quantiles" and not self._held() and clarity(first) < POOR * usual:
            shifts = 2.5 * self.prior.spread_mm * np.concatenate([np.eye(3), -np.eye(3)])
            others = [start.transformed(affine(shift=shift)) for shift in shifts]
            other = self._settled(
                max(others, key=lambda each: clarity(self.look(each, self.prior.spread_mm)))
            )
            if clarity(self.wide) > BETTER * clarity(first):
                model = other
            else:
                self.wide = self.evidence = first
        return Optimiser(self.prior.shape.chart, steps=0).run(model, [], legal=start).model

    def atom_stage(self, start: MRep) -> MRep:
        """Let every atom move from the object stage's result; if they move far, look once more."""
        chart, model = self.prior.shape.chart, start
        for _ in range(2):
            before, self.blend = model, self._blend(model)
            residues = mahalanobis(
                self.prior.residues.precision, RESIDUE_WEIGHT * self.error_mm**2, chart.log(before)
            )
            regular = [self._typical(before, self.pace.atom_weight), residues]
            model = (
                Optimiser(chart, steps=2).run(before, [*self._data(self.blend, fine=True), *regular]).model
            )
            if self._moved(before, model) < FAR:
                break
        return model

    def look(self, model: MRep, spread_mm: float, *, rough: bool = False) -> Evidence | None:
        """Ask the image match near a model that may be off by about so much."""
        self.evidence = self._asked(self.match, model, spread_mm, rough)
        return self.evidence

    def view(self, model: MRep, spread_mm: float) -> View:
        vertices, spacing = model.surface.vertices, self.prior.spacing_mm
        band = band_mm(spread_mm, spacing)
        needed = np.stack(bounds(vertices)) + [[-band], [band]]
        if self._view is None or not self._view.grid.contains(needed).all():
            self._view = self.source.view(vertices, band + CONTEXT * spacing, spacing)
        return self._view

    def _settled(self, start: MRep) -> MRep:
        """Look and move, until the boundary stays put."""
        prior, model = self.prior, start
        optimiser = Optimiser(prior.shape.chart, prior.space.basis, steps=1)
        for count in range(MOST_LOOKS):
            rough = not (count or self.drawing)
            self.wide = self.look(model, prior.spread_mm * (self.pace.narrowing if count else 1), rough=rough)
            data, before = self._data([(self.wide, 1)] if self.wide else [], fine=False), model
            weights = OBJECT_WEIGHTS[2:] if count else OBJECT_WEIGHTS[:2]
            for weight in weights:
                model = optimiser.descend(model, [*data, self._typical(start, weight)]).model
            if not rough and self._moved(before, model) < self.pace.settled:
                break
        return model

    def _moved(self, before: MRep, after: MRep) -> float:
        """Return how far the boundary has moved along its normals, in voxels."""
        moves = dot(after.surface.vertices - before.surface.vertices, before.surface.normals)
        return float(np.sqrt(np.mean(moves**2))) / self.prior.spacing_mm

    def _asked(self, match: Match, model: MRep, spread_mm: float, rough: bool = False) -> Evidence | None:
        found = match.look(
            self.view(model, spread_mm), model, np.full(len(model.surface.vertices), spread_mm), rough=rough
        )
        return corrected(found, self.drawing, model.size_mm) if found and self.drawing else found

    def _blend(self, model: MRep) -> list[tuple[Evidence, float]]:
        """Take a close look with the match and, by default, with the patient's likeness if there is one."""
        spacing, likeness = self.prior.spacing_mm, self.prior.likeness if self.choice == "auto" else None
        looks = [(self.look(model, (NARROW if likeness else CLOSE) * spacing), 1.0)]
        if likeness:
            looks.append((self._asked(likeness, model, spacing), LIKENESS_WEIGHT))
        total = sum(weight for found, weight in looks if found)
        return [(found, weight / total) for found, weight in looks if found]

    def _data(self, blend: Sequence[tuple[Evidence, float]], *, fine: bool) -> list[Term]:
        reach = 2 * self.prior.spacing_mm
        return [
            *self._held(),
            *(
                on_boundary(found.boundary, weight=weight, reach_mm=reach, fine=fine)
                for found, weight in blend
            ),
        ]

    def _held(self) -> list[Term]:
        return [*self.anchors, *([through(self.drawing, DRAWING_WEIGHT)] if self.drawing else [])]

    def _typical(self, centre: MRep, weight: float) -> Term:
        prior = self.prior
        return mahalanobis(prior.space.precision, weight * self.error_mm**2, prior.shape.chart.log(centre))


def clarity(evidence: Evidence | None) -> float:
    """Return the mean trust of what a look found."""
    return float(np.average(evidence.boundary.trust, weights=evidence.boundary.areas)) if evidence else 0.0
