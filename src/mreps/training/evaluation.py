"""Leave-one-out: each case is segmented by a prior built from the others."""

from collections.abc import Iterator
from functools import partial

from mreps.base.choices import MatchChoice
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, silent, tracked
from mreps.imaging.sections import three_contours
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.options import Options
from mreps.segmentation.result import Result
from mreps.training.build import build_prior
from mreps.training.framing import without_cases
from mreps.training.trials import placed_on


def leave_one_out(
    cohort: Cohort,
    *,
    contours: bool = False,
    from_fit: bool = False,
    match: MatchChoice = "auto",
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Iterator[tuple[int, Result]]:
    """Yield each case's place and result. `from_fit` starts at the true fit, to expose local optima."""
    count = len(cohort.samples)
    if count < 2:
        raise InputError("Leave-one-out needs at least two cases.")
    work = partial(
        _left_out, cohort=cohort, contours=contours, from_fit=from_fit, options=Options(match=match)
    )
    return enumerate(tracked(executor.map(work, range(count)), count, progress, "Leaving one out"))


def _left_out(index: int, cohort: Cohort, contours: bool, from_fit: bool, options: Options) -> Result:
    prior, sample = build_prior(without_cases(cohort, [index])), cohort.samples[index]
    labels = {name: label for name, label in sample.labels.items() if name in prior.organs}
    axial = cohort.frame.modality == "ct"
    drawn = {name: three_contours(label.mask, axial=axial) for name, label in labels.items() if contours}
    starts = {name: label.fit.model for name, label in labels.items() if from_fit}
    return placed_on(sample, prior, options).segmented(list(labels), drawn, starts)
