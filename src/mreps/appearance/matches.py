"""A prior's image matches, and the passes in which they are evaluated. A new match is named here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from mreps.appearance.evidence import Estimate, Evaluation, Evidence
from mreps.appearance.learned.match import LearnedMatch
from mreps.appearance.patient_template import PatientTemplate
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.appearance.sections.match import SectionsMatch
from mreps.appearance.tissues.correction import Tissues
from mreps.appearance.view import Source
from mreps.base.choices import MatchChoice, Stage
from mreps.imaging.volume import Scan
from mreps.learning.stencil import REACH
from mreps.medial.mrep import MRep

QUANTILE_STIFFNESS = 8.0  # its evidence is far noisier than the learned match's
LOFT_STIFFNESS = 0.05  # a loft is a far poorer guess than a trained mean
QUANTILE_SPREADS = (1.0, 0.6, 0.5, 0.5, 0.5)  # of an organ's own, in each pass of the object stage


@dataclass(frozen=True, eq=False)
class Pass:
    """Evaluations whose evidence is fused, and the stage that then takes the m-reps to it."""

    stage: Stage
    evaluations: tuple[Evaluation, ...]
    spacing_mm: float  # of the evidence
    stiffness: float = 1.0  # times the shape prior's usual weight


@dataclass(frozen=True, eq=False)
class Appearance:
    tissues: Tissues
    learned: LearnedMatch
    quantiles: dict[str, QuantileMatch]
    templates: dict[str, PatientTemplate]  # only in one patient's prior

    @property
    def spacing_mm(self) -> float:
        return self.learned.levels[-1].spacing_mm

    @property
    def first_evaluation(self) -> Evaluation:
        """A quick one, which finds organs well away from their estimates."""
        return self.learned.evaluations[0]

    def source(self, scan: Scan) -> Source:
        """Prepare a scan that is given in the prior's frame."""
        return self.tissues.standardised(
            scan, 1.2 * REACH * self.learned.levels[0].spacing_mm, self.spacing_mm
        )

    def passes(self, choice: MatchChoice, spreads_mm: Mapping[str, float]) -> list[Pass]:
        """Return the passes, coarse to fine. `spreads_mm` say how far off each organ's start may be."""
        if choice == "quantiles":
            spacing = max(match.spacing_mm for match in self.quantiles.values())

            def quantiles(share: float) -> Evaluation:
                return _each(
                    lambda source, name, model: self.quantiles[name].evaluate(
                        source, model, max(share * spreads_mm[name], 1.3 * self.quantiles[name].spacing_mm)
                    )
                )

            shares: list[tuple[Stage, float]] = [
                *(("object", k) for k in QUANTILE_SPREADS),
                ("atom", 0),
                ("atom", 0),
            ]
            return [Pass(stage, (quantiles(share),), spacing, QUANTILE_STIFFNESS) for stage, share in shares]
        passes = [
            Pass("atom" if level.coarser_mm else "object", (evaluation,), level.spacing_mm)
            for level, evaluation in zip(self.learned.levels, self.learned.evaluations, strict=True)
        ]
        if choice == "auto" and self.templates:
            template = _each(lambda source, name, model: self.templates[name].evaluate(source, model))
            passes[1:] = [replace(one, evaluations=(*one.evaluations, template)) for one in passes[1:]]
        return passes


def drawn_passes(match: SectionsMatch) -> list[Pass]:
    """Return the passes of an organ that is known by its drawn sections alone: its edges, then its voxels."""

    def edges(source: Source, estimates: Mapping[str, Estimate], names: Sequence[str]) -> dict[str, Evidence]:
        return dict.fromkeys(names, match.evidence)

    def voxels(
        source: Source, estimates: Mapping[str, Estimate], names: Sequence[str]
    ) -> dict[str, Evidence]:
        depths = {name: estimates[name].depth or match.evidence.depth for name in names}
        return {name: match.classified(replace(match.evidence, depth=one)) for name, one in depths.items()}

    return [
        Pass("object", (edges,), match.spacing_mm, LOFT_STIFFNESS),
        Pass("atom", (voxels,), match.spacing_mm, LOFT_STIFFNESS),
    ]


def _each(evaluate: Callable[[Source, str, MRep], Evidence | None]) -> Evaluation:
    """Return the evaluation of a match that takes one organ at a time, near its m-rep."""

    def evaluation(
        source: Source, estimates: Mapping[str, Estimate], names: Sequence[str]
    ) -> dict[str, Evidence]:
        return {name: found for name in names if (found := evaluate(source, name, estimates[name].model))}

    return evaluation
