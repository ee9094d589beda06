"""From labelled scans to a cohort: aligned, cropped round each organ, and fitted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mreps.base.choices import FigureChoice, require_choice
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor, outcomes
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.mask import Fit
from mreps.fitting.population import fit_population
from mreps.segmentation.cohort import Cohort, Organ
from mreps.training.cases import CaseSource
from mreps.training.cropping import Cropped, cropped, placed
from mreps.training.framing import admitting, first_frame
from mreps.training.refitting import fit_in_world

MOST_FIGURES = 3  # of one organ; each makes segmenting slower
REPEATED = "This scan is among the cases already, and is learned once."


@dataclass(frozen=True, eq=False)
class Gathering:
    cohort: Cohort
    kept: tuple[int, ...]  # the source of each sample
    failures: dict[int, str]
    notes: dict[int, tuple[str, ...]]


def gather(
    sources: Sequence[CaseSource],
    organs: Sequence[Organ],
    *,
    align: str = "auto",
    modality: str = "auto",
    figure: FigureChoice = "auto",
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Gathering:
    """Align and fit the cases. One that cannot be used is listed with the reason, and costs no other."""
    require_choice("figure", figure, FigureChoice)
    progress(0, "Choosing the alignment")
    frame = first_frame(sources, align, modality)
    cropping = outcomes(executor, partial(cropped, frame=frame), sources)
    found = dict(enumerate(tracked(cropping, len(sources), part(progress, 0.05, 0.35), "Aligning")))
    failures = {number: str(error) for number, error in found.items() if isinstance(error, InputError)}
    cases = {number: case for number, case in found.items() if isinstance(case, Cropped)}
    firsts = {case.digest: number for number, case in reversed(cases.items())}
    repeats = {number: (REPEATED,) for number, case in cases.items() if firsts[case.digest] != number}
    cases = {number: case for number, case in cases.items() if number not in repeats}
    cases = dict(zip(cases, placed(list(cases.values())), strict=True))
    fits: dict[int, dict[str, Fit]] = {number: {} for number in cases}
    for done, organ in enumerate(organs):
        having = {number: case for number, case in cases.items() if organ.name in case.masks}
        if not having:
            causes = [*failures.values(), *(note for case in cases.values() for note in case.notes)]
            raise InputError(
                f"No case has a usable {organ.name}. {next(iter(causes), 'Check its label value or name.')}"
            )
        scan_to_prior = [np.linalg.inv(case.prior_to_scan) for case in having.values()]
        fitted = fit_population(
            [
                case.masks[organ.name].transformed(matrix)
                for case, matrix in zip(having.values(), scan_to_prior, strict=True)
            ],
            figure=figure,
            most_figures=MOST_FIGURES,
            landmarks=[
                case.landmarks and case.landmarks.transformed(matrix)
                for case, matrix in zip(having.values(), scan_to_prior, strict=True)
            ],
            executor=executor,
            progress=part(progress, 0.35 + 0.65 * done / len(organs), 0.35 + 0.65 * (done + 1) / len(organs)),
        )
        for (number, case), fit in zip(having.items(), fitted, strict=True):
            fits[number][organ.name] = fit_in_world(fit, case.prior_to_scan)
    samples = tuple(case.sample(fits[number]) for number, case in cases.items())
    frame = admitting(frame, cases.values())
    return Gathering(
        Cohort(frame, tuple(organs), samples),
        tuple(cases),
        failures,
        {number: case.notes for number, case in cases.items()} | repeats,
    )
