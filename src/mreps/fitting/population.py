"""Fitting masks so that atoms correspond across the cases (Merck et al., 2.1 and 2.3)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import FigureChoice
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.landmarks import Ties, ties_of
from mreps.fitting.mask import Fit, fit_to_prior, measured
from mreps.fitting.outliers import OUTLIER, scored, shape_scores, turn_notes
from mreps.fitting.pieces import CONFIRMING_CASES, confirmed, has_pocket, host_place, host_target, modelled
from mreps.fitting.refining import ROUNDS, refined
from mreps.fitting.rough import atoms_for, first_model, rough_model
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.subfigures import extended, misses_of, next_subfigure
from mreps.fitting.target import Target
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import is_cut
from mreps.imaging.volume import Volume
from mreps.medial.figure import require_figures
from mreps.medial.mrep import MRep
from mreps.shape.mean import aligned, frechet_mean
from mreps.shape.prior import ShapePrior

PILOTS = 5  # cases that choose the figure and move the reference to the mean
PAYS = 0.05  # the share of the cost of the misses that a subfigure must save


@dataclass(frozen=True)
class _Work:
    """Maps a function over the cases, as one span of the progress."""

    executor: Executor
    progress: Progress
    message: str

    def __call__[T](self, function: Callable[..., T], *columns: Iterable[Any]) -> list[T]:
        rows = list(zip(*columns, strict=True))
        return list(
            tracked(self.executor.map(partial(_call, function), rows), len(rows), self.progress, self.message)
        )

    def span(self, low: float, high: float, message: str = "") -> "_Work":
        return _Work(self.executor, part(self.progress, low, high), message or self.message)


def fit_population(
    masks: Sequence[Volume],
    *,
    figure: FigureChoice = "auto",
    most_figures: int = 1,
    landmarks: Sequence[Landmarks | None] | None = None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> list[Fit]:
    """Fit every mask with the same figures; each fit is in its mask's world.

    `figure` chooses the host's kind. If `most_figures` is over one, the masks keep their pieces and cavities,
    and the host gets more atoms, and subfigures, where they pay.
    """
    require_figures(most_figures)
    work, several = _Work(executor, progress, "Finding boundaries"), most_figures > 1
    prepare = partial(_target, several=several, few=len(masks) < CONFIRMING_CASES)
    labelled = work.span(0, 0.08)(prepare, masks, landmarks or [None] * len(masks))
    targets = _hosts(labelled, work.span(0.08, 0.1)) if several else labelled
    cut = np.array([is_cut(target.mask) for target in labelled])
    whole = ~cut | (cut.mean() > 0.5)  # an organ that nearly always runs off the image is taken as it comes
    candidates = [target for target, usable in zip(targets, whole, strict=True) if usable]
    reference, ties = _reference(candidates, figure, several, work.span(0.1, 0.2, "Finding the mean shape"))
    models = work.span(0.2, 0.4, "Fitting")(partial(rough_model, reference=reference, ties=ties), targets)

    def refine(low: float, high: float) -> list[MRep]:
        shape = _statistics(models, whole & (shape_scores(models) <= OUTLIER))
        return work.span(low, high, "Refitting with the statistics")(
            partial(refined, shape=shape, ties=ties), targets, models
        )

    models = refine(0.4, 0.5)
    if several:
        models = _with_subfigures(
            labelled, models, most_figures, work.span(0.5, 0.6, "Looking for subfigures")
        )
        targets = work.span(0.6, 0.62)(modelled, labelled, models)
    for span in pairwise(np.linspace(0.62, 0.88, ROUNDS + bool(models[0].figure.subfigures))):
        models = refine(*span)
    fits = scored(work.span(0.88, 0.93, "Measuring")(partial(measured, ties=ties), labelled, targets, models))
    if outlying := [case for case, fit in enumerate(fits) if fit.outlier]:
        shape = _statistics(models, whole & [not fit.outlier for fit in fits])
        again = work.span(0.93, 1, "Refitting outliers")(
            partial(fit_to_prior, shape=shape, ties=ties), [labelled[case] for case in outlying]
        )
        for case, fit in zip(outlying, again, strict=True):
            if fit.dice > fits[case].dice - 0.005:
                fits[case] = fit
        fits = scored(fits)
    turns = turn_notes([fit.model for fit in fits])
    return [replace(fit, notes=fit.notes + notes) for fit, notes in zip(fits, turns, strict=True)]


def _hosts(targets: list[Target], work: _Work) -> list[Target]:
    """Return what the host should fill in each case. If most have a pocket, it fills that too."""
    pilots = [targets[case] for case in np.unique(np.arange(PILOTS) * len(targets) // PILOTS)]
    hollow = np.mean(work.span(0, 0.5)(has_pocket, pilots)) > 0.5
    return work.span(0.5, 1)(partial(host_target, place=host_place(targets), hollow=bool(hollow)), targets)


def _with_subfigures(targets: list[Target], models: list[MRep], most: int, work: _Work) -> list[MRep]:
    """Add the subfigure that saves most, again and again, until none pays."""
    misses = work.span(0, 1 / most)(misses_of, targets, models)
    for count in range(1, most):
        if not (found := next_subfigure(targets, models, misses)):
            break
        extend = partial(extended, host=found[0], subfigure=found[1])
        tried, left = zip(
            *work.span(count / most, (count + 1) / most)(extend, targets, models, misses), strict=True
        )
        before, after = (sum(miss.cost for some in every for miss in some) for every in (misses, left))
        if after > (1 - PAYS) * before:
            break
        models, misses = list(tried), list(left)
    return models


def _reference(targets: list[Target], figure: FigureChoice, finer: bool, work: _Work) -> tuple[MRep, Ties]:
    """Fit the most typical case from nothing, then iterate that reference to the mean of a few cases."""
    moments = np.log([np.linalg.eigvalsh(np.cov(target.rough.points.T)) for target in targets])
    oddness = np.abs(moments - np.median(moments, axis=0)).sum(axis=1).round(6)
    marked = np.array([len(target.landmarks.names) if target.landmarks else 0 for target in targets])
    pilots = [targets[case] for case in np.lexsort([oddness, -marked])[:PILOTS]]
    spines = work.span(0, 0.2)(Spine.of, [pilot.rough for pilot in pilots])
    reference = first_model(pilots[0], spines[0], usual := choose_figure(spines, figure))
    if finer and (needed := choose_figure(spines, figure, atoms_for(pilots[0], reference))) != usual:
        reference = first_model(pilots[0], spines[0], needed)
    ties = ties_of([reference], [pilots[0].landmarks])
    if len(pilots) > 2 and reference.figure == usual:  # a finer figure has atoms enough to start anywhere
        fitted = work.span(0.5, 1)(partial(rough_model, reference=reference, ties=ties), pilots)
        reference = frechet_mean(aligned([reference, *fitted])[1:])
    return reference, ties


def _statistics(models: Sequence[MRep], admitted: Array) -> ShapePrior:
    chosen = [model for model, admit in zip(models, admitted, strict=True) if admit]
    return ShapePrior.learn(aligned(chosen or models))


def _target(mask: Volume, landmarks: Landmarks | None, several: bool, few: bool) -> Target:
    target = Target.of(mask, landmarks, pieces=several)
    return confirmed(target) if several and few else target


def _call[T](function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(*arguments)
