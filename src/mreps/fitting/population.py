"""Fitting a population, so that atoms correspond across its cases (Merck et al., 2.1 and 2.3)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.choices import FigureChoice
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.landmarks import Ties, ties_of
from mreps.fitting.mask import Fit, finish, first_model, rough_model
from mreps.fitting.outliers import OUTLIER, scored, shape_scores, turn_notes
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.target import Target
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import is_cut
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep
from mreps.shape.mean import aligned, frechet_mean
from mreps.shape.prior import ShapePrior

PILOTS = 5  # cases that choose the figure and move the reference to the mean
SETTLED = 0.05  # of the organ's size: a reference whose tips move less has reached the mean


def fit_population(
    masks: Sequence[Volume],
    *,
    figure: FigureChoice = "auto",
    landmarks: Sequence[Landmarks | None] | None = None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> list[Fit]:
    """Fit every mask with one figure; each fit is in its mask's world."""
    count = len(masks)
    pairs = zip(masks, landmarks or [None] * count, strict=True)
    targets = list(tracked(executor.map(_target, pairs), count, part(progress, 0, 0.1), "Finding boundaries"))
    cut = np.array([is_cut(target.mask) for target in targets])
    whole = ~cut | (cut.mean() > 0.5)  # an organ that nearly always runs off the image is taken as it comes
    candidates = [target for target, usable in zip(targets, whole, strict=True) if usable]
    reference, ties = _reference(candidates, figure, executor, part(progress, 0.1, 0.25))
    rough = executor.map(partial(rough_model, reference=reference, ties=ties), targets)
    models = list(tracked(rough, count, part(progress, 0.25, 0.55), "Fitting"))
    shape = _statistics(models, whole & (shape_scores(models) <= OUTLIER))
    refits = executor.map(partial(_finish, shape=shape, ties=ties), zip(targets, models, strict=True))
    fits = scored(list(tracked(refits, count, part(progress, 0.55, 0.95), "Refitting with the statistics")))
    outlying = np.array([fit.outlier for fit in fits])
    if cases := np.flatnonzero(outlying).tolist():
        shape = _statistics([fit.model for fit in fits], whole & ~outlying)
        again = executor.map(partial(fit_to_prior, shape=shape, ties=ties), [targets[case] for case in cases])
        again = tracked(again, len(cases), part(progress, 0.95, 1), "Refitting outliers")
        for case, fit in zip(cases, again, strict=True):
            if fit.dice > fits[case].dice - 0.005:
                fits[case] = fit
        fits = scored(fits)
    turns = turn_notes([fit.model for fit in fits])
    return [replace(fit, notes=fit.notes + notes) for fit, notes in zip(fits, turns, strict=True)]


def fit_to_prior(target: Target, shape: ShapePrior, ties: Ties) -> Fit:
    """Fit one more case, in correspondence with a population."""
    return finish(target, shape, rough_model(target, shape.mean, ties), ties)


def _reference(
    targets: list[Target], figure: FigureChoice, executor: Executor, progress: Progress
) -> tuple[MRep, Ties]:
    """Fit the most typical case from nothing, then iterate that reference to the mean of a few cases."""
    moments = np.log([np.linalg.eigvalsh(np.cov(target.rough.points.T)) for target in targets])
    oddness = np.abs(moments - np.median(moments, axis=0)).sum(axis=1).round(6)
    marked = np.array([len(target.landmarks.names) if target.landmarks else 0 for target in targets])
    pilots = [targets[case] for case in np.lexsort([oddness, -marked])[:PILOTS]]
    spines = list(executor.map(Spine.of, [pilot.rough for pilot in pilots]))
    reference = first_model(pilots[0], spines[0], choose_figure(spines, figure))
    ties = ties_of([reference], [pilots[0].landmarks])
    for _ in tracked(range(2 if len(pilots) > 2 else 0), 2, progress, "Finding the mean shape"):
        fitted = executor.map(partial(rough_model, reference=reference, ties=ties), pilots)
        before, *models = aligned([reference, *fitted])
        reference = frechet_mean(models)
        if norm(reference.tips - before.tips).mean() < SETTLED * reference.size_mm:
            break
    return reference, ties


def _statistics(models: Sequence[MRep], admitted: Array) -> ShapePrior:
    chosen = [model for model, admit in zip(models, admitted, strict=True) if admit]
    return ShapePrior.learn(aligned(chosen or models)).leading()


def _target(case: tuple[Volume, Landmarks | None]) -> Target:
    return Target.of(*case)


def _finish(case: tuple[Target, MRep], shape: ShapePrior, ties: Ties) -> Fit:
    return finish(case[0], shape, case[1], ties)
