"""Adding reviewed cases to a prior, and taking one out, without the earlier images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.mask import Fit
from mreps.imaging.volume import Scan
from mreps.segmentation.cohort import Cohort, Sample, scan_digest
from mreps.segmentation.prior import Prior
from mreps.training.build import build_prior
from mreps.training.cases import CaseSource
from mreps.training.cropping import Cropped, cropped
from mreps.training.framing import admitting, without_cases
from mreps.training.refitting import fitted_like, rescored


def add_cases(
    prior: Prior,
    sources: Sequence[CaseSource],
    *,
    other_patient: bool = False,
    noted: Callable[[int, Sequence[str]], None] = lambda place, notes: None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Prior:
    """Return a prior that has these cases too. `noted` hears what there is to say of each."""
    cohort = prior.cohort
    work = executor.map(partial(_fitted, cohort=cohort, other_patient=other_patient), sources)
    known = {sample.digest for sample in cohort.samples}
    new: dict[str, tuple[Cropped, Sample]] = {}
    for place, (case, fits) in enumerate(tracked(work, len(sources), part(progress, 0, 0.3), "Fitting")):
        if case.digest in known or case.digest in new:
            noted(place, ["The prior has this scan already, so it was not added."])
        else:
            new[case.digest] = case, case.sample(fits)
            noted(place, case.notes)
    if not new:
        return prior
    cases, samples = zip(*new.values(), strict=True)
    cohort = rescored(replace(cohort, frame=admitting(cohort.frame, cases), samples=cohort.samples + samples))
    return build_prior(cohort, earlier=prior, executor=executor, progress=part(progress, 0.3, 1))


def remove_case(
    prior: Prior, which: int | Scan, *, executor: Executor = SERIAL, progress: Progress = silent
) -> Prior:
    """Return the prior trained afresh without one case, given by its place (from 0) or by its scan."""
    digests = [sample.digest for sample in prior.cohort.samples]
    if isinstance(which, Scan):
        if scan_digest(which) not in digests:
            raise InputError("This scan is not one of the prior's cases.")
        which = digests.index(scan_digest(which))
    if not 0 <= which < len(digests):
        raise InputError(f"The prior has {len(digests)} cases, and none with that number.")
    if len(digests) == 1:
        raise InputError("That is the prior's only case. Train a new prior instead.")
    return build_prior(
        rescored(without_cases(prior.cohort, [which])), earlier=prior, executor=executor, progress=progress
    )


def _fitted(source: CaseSource, cohort: Cohort, other_patient: bool) -> tuple[Cropped, dict[str, Fit]]:
    case = cropped(source, cohort.frame, training=False, other_patient=other_patient)
    names = [organ.name for organ in cohort.organs if organ.name in case.masks]
    if not names:
        raise InputError(
            f"This case has none of the prior's organs: {', '.join(o.name for o in cohort.organs)}."
        )
    fits = {
        name: fitted_like(cohort, name, case.masks[name], case.landmarks, case.placement.matrix)
        for name in names
    }
    return case, fits
