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
from mreps.segmentation.segment import segment_placed
from mreps.training.build import build_prior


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
    prior, sample = build_prior(cohort.without(index)), cohort.samples[index]
    regions = {name: region for name, region in sample.regions.items() if name in prior.organs}
    axial = cohort.frame.modality == "ct"
    drawn = {name: three_contours(region.mask, axial=axial) for name, region in regions.items() if contours}
    starts = {name: region.fit.model for name, region in regions.items() if from_fit}
    scans = {name: region.scan for name, region in regions.items()}
    return segment_placed(scans, prior, sample.to_world, drawn, starts, None, options)
