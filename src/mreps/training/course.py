"""All of an organ's prior that needs no network, and the examples from which the networks learn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.appearance.example import Example
from mreps.appearance.learned.match import LearnedMatch
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.appearance.tissues.correction import Tissues
from mreps.appearance.view import Source
from mreps.imaging.volume import Grid, Scan
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.flat_ends import FlatEnds, flat_ends
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.doubt.model import DoubtModel
from mreps.segmentation.neighbours import rises
from mreps.segmentation.prior import Borrowed, OrganPrior, Prior
from mreps.shape.pooling import pooled
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space
from mreps.training.refitting import landmark_ties
from mreps.training.twins import twin_examples

# A view has the scan's voxels, unless that gives the boundary fewer or more voxel faces than these.
FEWEST_FACES, MOST_FACES = 1200, 3000
FIRST_SCATTER = 0.12  # of the organ's size: what is assumed of a start's error before any case shows it
FIRST_ERROR = 0.8  # voxels: likewise for the evidence


@dataclass(frozen=True, eq=False)
class Course:
    organ: OrganPrior  # with an earlier prior's networks, or none
    examples: tuple[Example, ...]
    twins: dict[int, Example]  # for some of those, the mirrored organ of the other side
    one_patient: bool
    known: int  # how many of the first examples those networks have learned
    number: int = 0  # which member of the ensemble is to be trained


def plan_course(cohort: Cohort, name: str, pool: tuple[Borrowed, ...], earlier: Prior | None) -> Course:
    samples, hounsfield = cohort.having(name), cohort.frame.modality == "ct"
    before, known = (earlier.organs[name], len(earlier.cohort.having(name))) if earlier else (None, 0)
    pool = pool or (before.pool if before else ())
    if (
        not known <= len(samples) <= 2 * known
    ):  # networks cannot forget a case, and many new ones merit a fresh start
        before, known = None, 0
    models = [sample.model(name) for sample in samples]
    scans = [sample.regions[name].scan.transformed(sample.to_frame) for sample in samples]
    masks = [sample.regions[name].mask for sample in samples]
    shape = pooled(ShapePrior.learn(models), len(models), [one.shape for one in pool])
    mean = shape.mean
    spacing = before.spacing_mm if before else _spacing(mean, scans)
    margin = 0.5 * mean.size_mm
    region = Grid.spanning(mean.tips.min(axis=0) - margin, mean.tips.max(axis=0) + margin, 2 * spacing)
    tissues = Tissues.learn(scans, region, hounsfield=hounsfield)
    examples = tuple(
        Example(Source(scan, tissues.correction(scan), hounsfield), mask.transformed(sample.to_frame), model)
        for sample, scan, mask, model in zip(samples, scans, masks, models, strict=True)
    )
    everyone = [sample.model(name) if name in sample.regions else mean for sample in cohort.samples]
    organ = OrganPrior(
        space=Space.of(shape),
        residues=Residues.learn(models, shape),
        spacing_mm=spacing,
        spread_mm=max(_scatter(mean, models) * 1.5, 2.5 * spacing),
        tissues=tissues,
        quantiles=QuantileMatch.learn(examples, spacing, pool=[one.quantiles for one in pool]),
        learned=LearnedMatch(before.learned.members if before else (), mean),
        likeness=before.likeness if before else None,
        error_mm=before.error_mm if before else FIRST_ERROR * spacing,
        clarity=0.0,
        doubt=DoubtModel.usual(len(mean.surface.vertices)),
        trials=before.trials if before else (),
        ties=landmark_ties(cohort, name),
        flat_ends=flat_ends(masks) if mean.figure.kind == "tube" else FlatEnds(),
        deviations=np.array([shape.chart.log(model) for model in everyone]),
        rises=np.array([rises(model, mean) for model in everyone]),
        pool=pool,
    )
    return Course(
        organ, examples, twin_examples(cohort, name, mean, tissues), cohort.frame.one_patient, known
    )


def _spacing(mean: MRep, scans: Sequence[Scan]) -> float:
    finest, coarsest = np.sqrt(mean.surface.areas.sum() / np.array([MOST_FACES, FEWEST_FACES]))
    return float(np.clip(np.median([scan.grid.spacing.min() for scan in scans]), finest, coarsest))


def _scatter(mean: MRep, models: Sequence[MRep]) -> float:
    """Return how far, along one axis, a tip of a new case may lie from the mean's."""
    squares = sum(np.mean((model.tips - mean.tips) ** 2) for model in models)
    return float(np.sqrt((squares + (FIRST_SCATTER * mean.size_mm) ** 2) / len(models)))
