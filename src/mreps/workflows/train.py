"""The verb `train`: a prior from labelled scans, or more scans for an existing one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mreps.base.choices import FigureChoice
from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent
from mreps.io.files import Source
from mreps.io.names import kind_of
from mreps.io.stored.prior_file import write_prior
from mreps.segmentation.prior import Prior
from mreps.training.build import build_prior
from mreps.training.update import add_cases
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.gathering import gathered, inputs_key
from mreps.workflows.inputs.cases import find_labelled_cases
from mreps.workflows.inputs.checks import check_headers, require_organs, require_reviewed
from mreps.workflows.inputs.listing import Inputs
from mreps.workflows.inputs.loading import case_sources, load_prior
from mreps.workflows.inputs.organs import OrganNames, among, required_organs
from mreps.workflows.resuming.journal import journalled


def train(
    images: Inputs,
    labels: Inputs = None,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    align: str = "auto",
    modality: str = "auto",
    figure: FigureChoice = "auto",
    landmarks: Inputs = None,
    series: str | None = None,
    add_to: Prior | Source | None = None,
    pool: Sequence[Prior | Source] = (),
    reviewed: bool = False,
    other_patient: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Return the prior, and write it to `out`, a `.mprior` file.

    A case that cannot be used is logged as an error and left out. With `add_to` it raises instead,
    and nothing changes.
    """
    earlier = None if add_to is None else load_prior(add_to)
    wanted = required_organs(organs) if earlier is None else among(earlier.cohort.organs, organs)
    if earlier is not None and {align, modality, figure} != {"auto"}:
        raise InputError("A prior keeps its alignment, modality and figure. Leave those out, or train anew.")
    cases = find_labelled_cases(images, labels, wanted, landmarks=landmarks, series=series)
    batch: Batch[Any] = Batch((case.name for case in cases), all_or_none=earlier is not None)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        others = [load_prior(prior) for prior in ([pool] if isinstance(pool, str | Path | Prior) else pool)]
        cases = check_headers(batch, cases)
        if organs:
            require_organs([case.labels for case in cases], wanted)
        if not reviewed:
            require_reviewed(cases)
        target = prior_target(out)
        if earlier is None:
            key = inputs_key(target, cases, executor, wanted, align, modality, figure, others)
            with journalled(executor, target, key) as journal:
                choices = {"align": align, "modality": modality, "figure": figure}
                cohort, _ = gathered(batch, cases, wanted, choices, journal, part(progress, 0, 0.5))
                prior = build_prior(cohort, pool=others, executor=journal, progress=part(progress, 0.5, 1))
        else:
            sources = case_sources(cases, wanted)
            prior = add_cases(
                earlier,
                sources,
                other_patient=other_patient,
                noted=lambda at, notes: batch.note(cases[at].name, notes),
                executor=executor,
                progress=progress,
            )
            if others:
                prior = build_prior(prior.cohort, pool=others, executor=executor, progress=progress)
    if target:
        write_prior(target, prior)
    return prior


def prior_target(out: Source | None) -> Path | None:
    if out is None:
        return None
    if kind_of(out) != "prior":
        raise InputError(f"{out} is no name for a prior. Give a file that ends in .mprior.")
    return output_folder(Path(out).parent) / Path(out).name
