"""Adding reviewed cases to a prior, and taking one out, without the earlier images."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from mreps.alignment.frame import Frame
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.imaging.volume import Scan
from mreps.segmentation.cohort import Cohort, Sample, scan_digest
from mreps.segmentation.prior import Prior
from mreps.training.build import Pool, assembled, build_prior, findings_of, networks_of, without_samples
from mreps.training.cases import CaseSource
from mreps.training.cropping import Cropped, cropped, placed
from mreps.training.framing import admitting, without_cases
from mreps.training.networks import Spell
from mreps.training.refitting import fitted_like, rescored
from mreps.training.trials import Tried, tried

ONWARD = Spell(0.7, (0.8, 0))


class RejectedCase(InputError):
    """One of the new cases has labels that must not be learned."""

    def __init__(self, place: int, reason: str) -> None:
        super().__init__(reason)
        self.place = place


class Teachable(Protocol):
    """All that it takes to train a prior again."""

    @property
    def cohort(self) -> Cohort: ...

    @property
    def pool(self) -> Pool: ...


def add_cases(
    prior: Prior,
    sources: Sequence[CaseSource],
    *,
    other_patient: bool = False,
    keep_labels: bool = False,
    noted: Callable[[int, Sequence[str]], None] = lambda place, notes: None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Prior:
    """Return a prior that has these cases too. `noted` hears what there is to say of each.

    The prior is first tried on each, and a case whose labels are not on its organs is refused.
    """
    cohort = prior.cohort
    work = executor.map(
        partial(_cropped, frame=cohort.frame, organs=list(prior.organs), other_patient=other_patient), sources
    )
    known, new = {sample.digest for sample in cohort.samples}, dict[int, Cropped]()
    for place, case in enumerate(tracked(work, len(sources), part(progress, 0, 0.1), "Aligning")):
        if case.digest in known:
            noted(place, ["The prior has this scan already, so it was not added."])
        else:
            known.add(case.digest)
            new[place] = case
            noted(place, case.notes)
    if not new:
        return prior
    cases = placed(list(new.values()), cohort.samples)
    fitting = executor.map(partial(_fitted, prior=without_samples(prior)), cases)
    samples, trials = zip(*tracked(fitting, len(cases), part(progress, 0.1, 0.3), "Fitting"), strict=True)
    for place, trial in zip(new, trials, strict=True):
        if trial.fault and not keep_labels:
            raise RejectedCase(place, trial.fault)
    grown = rescored(replace(cohort, frame=admitting(cohort.frame, cases), samples=cohort.samples + samples))
    findings = findings_of(grown.samples, prior.appearance.tissues, prior.appearance.spacing_mm, executor)
    if len(samples) > len(cohort.samples):  # many new cases merit a fresh start
        return build_prior(grown, pool=prior.pool, executor=executor, progress=part(progress, 0.3, 1))
    earlier = [Tried({name: trial}) for name, organ in prior.organs.items() for trial in organ.trials]
    return assembled(
        grown,
        prior.pool,
        networks_of(prior),
        ONWARD,
        findings,
        [*earlier, *trials],
        executor,
        part(progress, 0.3, 1),
    )


def remove_case(
    prior: Teachable, which: int | Scan, *, executor: Executor = SERIAL, progress: Progress = silent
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
        rescored(without_cases(prior.cohort, [which])),
        pool=prior.pool,
        executor=executor,
        progress=progress,
    )


def _cropped(source: CaseSource, frame: Frame, organs: Sequence[str], other_patient: bool) -> Cropped:
    case = cropped(source, frame, training=False, other_patient=other_patient)
    if not case.masks.keys() & set(organs):
        raise InputError(f"This case has none of the prior's organs: {', '.join(organs)}.")
    return replace(case, masks={name: case.masks[name] for name in organs if name in case.masks})


def _fitted(case: Cropped, prior: Prior) -> tuple[Sample, Tried]:
    fits = {
        name: fitted_like(
            prior.organs[name].shape, prior.organs[name].ties, mask, case.landmarks, case.prior_to_scan
        )
        for name, mask in case.masks.items()
    }
    return case.sample(fits), tried(case.sample(fits), prior)
