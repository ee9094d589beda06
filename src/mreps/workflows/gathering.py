"""Reading, aligning and fitting the training cases, for `train` and for leave-one-out."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mreps.base.executor import Executor, outcomes
from mreps.base.progress import Progress
from mreps.segmentation.cohort import Cohort, Organ
from mreps.training.cohort import gather
from mreps.workflows.batch import Batch
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.loading import case_sources, with_series
from mreps.workflows.inputs.models import warn_of_groups
from mreps.workflows.resuming.fingerprints import fingerprint


def gathered(
    batch: Batch[Any],
    cases: Sequence[CaseInputs],
    organs: Sequence[Organ],
    choices: Mapping[str, Any],
    executor: Executor,
    progress: Progress,
) -> tuple[Cohort, list[str]]:
    """Return the cohort and the name of each of its samples. The batch is told of notes and failures."""
    found = gather(case_sources(cases, organs), organs, **choices, executor=executor, progress=progress)
    for index, notes in found.notes.items():
        batch.note(cases[index].name, notes)
    for index, cause in found.failures.items():
        batch.fail(cases[index].name, cause)
    names = [cases[index].name for index in found.kept]
    for name, sample in zip(names, found.cohort.samples, strict=True):
        for organ, region in sample.regions.items():
            if region.fit.outlier:
                batch.note(
                    name, [f"The {organ} is unlike the others (fit Dice {region.fit.dice:.2f}). Check it."]
                )
    for trained in found.cohort.organs:
        warn_of_groups(trained.name, (one.model(trained.name) for one in found.cohort.having(trained.name)))
    return found.cohort, names


def inputs_key(target: Path | None, cases: Sequence[CaseInputs], executor: Executor, *settings: Any) -> str:
    """Return a fingerprint of the cases' files and the settings, if there is a target to resume."""
    if target is None:
        return ""
    return fingerprint([str(key) for key in outcomes(executor, _case_key, cases)], settings)


def _case_key(case: CaseInputs) -> str:
    return fingerprint(with_series(case))
