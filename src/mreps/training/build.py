"""Building a prior from a cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.base.choices import USUAL_TOLERANCE_MM
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.doubt.model import DoubtModel
from mreps.segmentation.prior import Borrowed, OrganPrior, Prior
from mreps.training.course import plan_course
from mreps.training.members import MEMBERS, Member, train_member

KEPT_TRIALS = 8


def build_prior(
    cohort: Cohort,
    *,
    pool: Sequence[Prior] = (),
    earlier: Prior | None = None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Prior:
    """Learn shape, appearance and doubt. An `earlier` prior lends its pool and its networks."""
    if not cohort.samples:
        raise InputError("A prior needs at least one case.")
    borrowed = _borrowed(cohort, pool)
    names = tracked(borrowed, len(borrowed), part(progress, 0, 0.1), "Learning the shapes")
    courses = {name: plan_course(cohort, name, borrowed[name], earlier) for name in names}
    jobs = [replace(course, number=number) for course in courses.values() for number in range(MEMBERS)]
    members = list(
        tracked(
            executor.map(train_member, jobs), len(jobs), part(progress, 0.1, 1), "Learning the appearance"
        )
    )
    organs = {
        name: _calibrated(course.organ, members[at * MEMBERS :][:MEMBERS])
        for at, (name, course) in enumerate(courses.items())
    }
    return Prior(cohort, organs)


def _borrowed(cohort: Cohort, pool: Sequence[Prior]) -> dict[str, tuple[Borrowed, ...]]:
    names = [organ.name for organ in cohort.organs]
    for other in pool:
        alike = other.organs.keys() & set(names)
        if not (cohort.frame.one_patient and other.frame.one_patient and len(other.cohort.samples) > 1):
            raise InputError(
                "Pooling lends one patient's day-to-day variation to another. Train on one patient's CT, "
                "and pool priors that each hold two or more days of one other patient."
            )
        if not alike:
            raise InputError(f"A pooled prior has none of these organs, only {', '.join(other.organs)}.")
        if other.frame.kind.channels != cohort.frame.kind.channels:
            raise InputError("A pooled prior was trained on another number of channels. Leave it out.")
    lenders = {name: [other.organs[name] for other in pool if name in other.organs] for name in names}
    return {name: tuple(Borrowed(one.shape, one.quantiles) for one in each) for name, each in lenders.items()}


def _calibrated(organ: OrganPrior, members: Sequence[Member]) -> OrganPrior:
    """Set how far the evidence is trusted, and what the signs of doubt mean, by the latest trials."""
    trials = (*organ.trials, *(trial for member in members for trial in member.trials))[-KEPT_TRIALS:]
    learned = replace(organ.learned, members=tuple(member.network for member in members))
    organ = replace(
        organ,
        learned=learned,
        likeness=members[0].likeness,
        clarity=float(np.mean([member.clarity for member in members])),
    )
    if not trials:
        return organ
    errors = [np.sqrt(np.mean(trial.errors**2)) for trial in trials]
    doubt = DoubtModel.calibrated(trials, organ.shape.mean.mesh, USUAL_TOLERANCE_MM / organ.spacing_mm)
    clarity = min(float(np.median([trial.signs.clarity for trial in trials])), organ.clarity)
    return replace(
        organ,
        trials=trials,
        error_mm=float(np.median(errors)) * organ.spacing_mm,
        clarity=clarity,
        doubt=doubt,
    )
