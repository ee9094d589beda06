"""Describing a prior's file, and adding a day to it or taking one out."""

from dataclasses import dataclass
from functools import partial

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.parallel import running
from mreps.base.progress import Progress
from mreps.base.words import counted
from mreps.imaging.marks import Landmarks
from mreps.io.stored.prior_file import write_prior
from mreps.segmentation.prior import Prior
from mreps.training.cases import Case
from mreps.training.update import add_cases, remove_case
from mreps_slicer.jobs.cache import Inputs, prior_at, result_of
from mreps_slicer.jobs.outcome import masks_near


@dataclass(frozen=True)
class Summary:
    organs: tuple[str, ...]
    tubes_first: tuple[str, ...]
    alignment: str
    text: str


def describe(progress: Progress, file: str) -> Summary:
    prior = prior_at(file)
    tubes_first = sorted(prior.organs, key=lambda name: prior.organs[name].shape.mean.figure.kind != "tube")
    return Summary(tuple(prior.organs), tuple(tubes_first), prior.frame.method, in_words(prior))


def accept(
    progress: Progress, inputs: Inputs, state: Array, landmarks: Landmarks | None, other_patient: bool
) -> str:
    prior, result = _required(inputs), result_of(state)
    if any(organ.patches for organ in result.organs.values()):
        raise InputError(
            "Only a reviewed result is added. First mend each flagged patch, or mark it as fine."
        )
    day = partial(Case, inputs.scan, masks_near(result, inputs.grid), landmarks)
    with running(progress=progress) as (executor, progress):
        grown = add_cases(prior, [day], other_patient=other_patient, executor=executor, progress=progress)
    if grown.digest == prior.digest:
        return "This day is in the prior already. To replace it, first take it out, under Advanced."
    return _replaced(progress, inputs, grown, "This day has been added to the prior")


def take_out(progress: Progress, inputs: Inputs) -> str:
    with running(progress=progress) as (executor, progress):
        smaller = remove_case(_required(inputs), inputs.scan, executor=executor, progress=progress)
    return _replaced(progress, inputs, smaller, "This day has been taken out of the prior")


def in_words(prior: Prior) -> str:
    whose = "one patient" if prior.frame.one_patient else "a population"
    return f"{', '.join(prior.organs)}; from {counted(len(prior.cohort.samples), 'scan')} of {whose}"


def _required(inputs: Inputs) -> Prior:
    if inputs.prior is None:
        raise InputError("This result has no prior. To begin one with it, use M-rep Training.")
    return inputs.prior


def _replaced(progress: Progress, inputs: Inputs, prior: Prior, news: str) -> str:
    assert inputs.prior_file
    progress(1.0, "Saving")
    write_prior(inputs.prior_file, prior)
    return f"{news}, which now holds {counted(len(prior.cohort.samples), 'scan')}."
