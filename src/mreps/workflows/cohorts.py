"""Reading, aligning and fitting the training cases, and looking them over before a prior is built."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mreps.base.executor import Executor, outcomes
from mreps.base.progress import Progress
from mreps.base.words import listed
from mreps.fitting.mask import Fit
from mreps.imaging.volume import Scan, Volume
from mreps.io.stored.archive import SCRATCH, read_archive
from mreps.io.stored.prior_file import FittedCases, Outdated
from mreps.segmentation.cohort import Organ
from mreps.segmentation.prior import Prior
from mreps.training.cases import Case, CaseSource
from mreps.training.cohort import gather
from mreps.training.framing import without_cases
from mreps.training.refitting import refit
from mreps.workflows.batch import Batch
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.checks import check_headers, require_organs, require_reviewed
from mreps.workflows.inputs.loading import load_case, require_cases, with_series
from mreps.workflows.inputs.models import warn_of_groups
from mreps.workflows.resuming import fingerprint
from mreps.workflows.segmentation import failed_in

Sources = dict[str, CaseSource]
"""What loads each case, by its name."""


def checked_sources(
    batch: Batch[Any], cases: Sequence[CaseInputs], organs: Sequence[Organ], *, required: bool, reviewed: bool
) -> Sources:
    """Return the cases that pass the quick checks. If `required`, each organ must be in one of them."""
    cases = check_headers(batch, cases)
    if required:
        require_organs([case.labels for case in cases], organs)
    if not reviewed:
        require_reviewed(cases)
    sources: Sources = {}
    for case in cases:
        failed = [organ.name for organ in organs if organ.name in failed_in(case.labels)]
        cause = (
            f"mreps called its {listed(failed)} failed, which stays out of a prior until it is mended, "
            "or confirmed with `mreps edit --confirm`."
        )
        if len(failed) == len(organs):
            batch.fail(case.name, cause)
        else:
            batch.note(case.name, [cause] if failed else [])
            sources[case.name] = partial(load_case, case, [one for one in organs if one.name not in failed])
    return sources


def sources_in(files: Mapping[str, str], organs: Sequence[Organ]) -> Sources:
    """Return cases that wait in scratch archives of their `CaseInputs`, so that they are never all held."""
    return {name: partial(_case_in, file, organs) for name, file in files.items()}


def _case_in(file: str, organs: Sequence[Organ]) -> Case:
    return load_case(read_archive(file, CaseInputs, SCRATCH), organs)


def fitted_cases(
    batch: Batch[Any],
    sources: Sources,
    organs: Sequence[Organ],
    choices: Mapping[str, Any],
    executor: Executor,
    progress: Progress,
) -> FittedCases:
    """Align and fit the cases, by the `choices` of align, modality and figure. The batch hears of each."""
    names = list(sources)
    found = gather(list(sources.values()), organs, **choices, executor=executor, progress=progress)
    for index, notes in found.notes.items():
        batch.note(names[index], notes)
    for index, cause in found.failures.items():
        batch.fail(names[index], cause)
    said = {name: tuple(notes) for name, notes in batch.notes.items()}
    fitted = FittedCases(
        found.cohort, tuple(names[index] for index in found.kept), said, dict(batch.failures)
    )
    for name, fits in fits_of(fitted).items():
        odd = {organ: fit.dice for organ, fit in fits.items() if fit.outlier}
        batch.note(
            name, (f"The {o} is unlike the others (fit Dice {d:.2f}). Check it." for o, d in odd.items())
        )
    for trained in found.cohort.organs:
        warn_of_groups(trained.name, (one.model(trained.name) for one in found.cohort.having(trained.name)))
    return fitted


def cases_of(prior: Prior | Outdated, stem: str = "") -> FittedCases:
    """Return a prior's cases. It keeps no names, so they are numbered in the order of training."""
    numbers = range(1, len(require_cases(prior, "show or study them").cohort.samples) + 1)
    plan = prior.plan if isinstance(prior, Prior) else None
    return FittedCases(prior.cohort, tuple(f"{stem}{number}" for number in numbers), {}, {}, plan)


def organs_of(fitted: FittedCases) -> tuple[str, ...]:
    return tuple(organ.name for organ in fitted.cohort.organs)


def fits_of(fitted: FittedCases) -> dict[str, dict[str, Fit]]:
    """Return {case: {organ: fit}}."""
    samples = zip(fitted.names, fitted.cohort.samples, strict=True)
    return {name: {organ: label.fit for organ, label in one.labels.items()} for name, one in samples}


def region_of(fitted: FittedCases, case: str, organ: str) -> tuple[Scan, Volume]:
    """Return the part of a case's image round an organ, and the organ's label."""
    sample = fitted.cohort.samples[fitted.names.index(case)]
    mask = sample.labels[organ].mask
    return Scan(sample.scan.channels[:1], fitted.cohort.frame.modality), mask


def refitted(fitted: FittedCases, case: str, organ: str) -> FittedCases:
    """Fit one organ of one case again, from the statistics of the others."""
    return replace(fitted, cohort=refit(fitted.cohort, fitted.names.index(case), organ))


def without(fitted: FittedCases, excluded: Collection[str]) -> FittedCases:
    gone = [place for place, name in enumerate(fitted.names) if name in excluded]
    names = tuple(name for name in fitted.names if name not in excluded)
    return replace(fitted, cohort=without_cases(fitted.cohort, gone), names=names)


def inputs_key(target: Path | None, cases: Sequence[CaseInputs], executor: Executor, *settings: Any) -> str:
    """Return a fingerprint of the cases' files and the settings, if there is a target to resume."""
    if target is None:
        return ""
    return fingerprint([str(key) for key in outcomes(executor, _case_key, cases)], settings)


def _case_key(case: CaseInputs) -> str:
    return fingerprint(with_series(case))
