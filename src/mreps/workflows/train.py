"""The verbs `train` and `forget`: a prior from labelled scans, and scans into and out of one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

from mreps.base.choices import Align, FigureChoice, ModalityChoice
from mreps.base.errors import InputError
from mreps.base.executor import Executor
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent
from mreps.io.files import Source
from mreps.io.images.scans import read_scan
from mreps.io.stored.prior_file import FittedCases, write_prior
from mreps.segmentation.prior import Prior
from mreps.training.build import build_prior
from mreps.training.update import RejectedCase, add_cases, remove_case
from mreps.workflows.batch import Batch
from mreps.workflows.cohorts import Sources, checked_sources, fitted_cases, inputs_key
from mreps.workflows.inputs.cases import find_labelled_cases
from mreps.workflows.inputs.listing import anchored
from mreps.workflows.inputs.loading import load_prior, require_cases, stored_prior
from mreps.workflows.inputs.organs import OrganNames, among, required_organs
from mreps.workflows.parameters import Image, Images, Labels, NamedPoints
from mreps.workflows.priors import claimed_prior, is_read_from, require_replaceable
from mreps.workflows.resuming import journalled
from mreps.workflows.structure_sets import Roles, chosen_roles, organs_of, remembering, whole_plan


def train(
    images: Images,
    labels: Labels | None = None,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    roles: Roles = (),
    align: Align = "auto",
    modality: ModalityChoice = "auto",
    figure: FigureChoice = "auto",
    landmarks: NamedPoints | None = None,
    series: str | None = None,
    add_to: Prior | Source | None = None,
    pool: Prior | Source | Sequence[Prior | Source] = (),
    reviewed: bool = False,
    keep_labels: bool = False,
    other_patient: bool = False,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Learn a prior from labelled scans, or add scans to one.

    A case that cannot be used, or whose labels are not on its organs, is logged as an error and left out.
    With `add_to`, one that cannot be read or aligned raises instead, and nothing changes.

    Parameters
    ----------
    images
        The scans: one, a folder of them, a manifest, a list or {case: image}.
    labels
        Their labels, unless `images` is a manifest or a folder that has them.
    organs
        The organs, with their label values or their segments' names: "prostate=2", or {"prostate": 2}.
        With `add_to`, they are by default the prior's. With none, one scan's RTSTRUCT gives all its ROIs.
    out
        A `.mprior` file to write. It holds image data of the scans.
    roles
        What becomes of some of those ROIs, as for `course`: "Nodes=warp", or "PTV=CTV + 7".
    align
        What places the prior on a scan: "bones", "image", "landmarks" or "centre".
    modality
        The kind of image, where "auto" mistakes it.
    figure
        The kind of m-rep; "auto" picks it from the shapes.
    landmarks
        Named points of each case, which tie spokes' ends and can align the scans.
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
    add_to
        A prior to add the scans to. Its file changes only if it is `out` too.
    pool
        Other patients' priors, whose day-to-day variation this one borrows.
    reviewed
        Whether labels that are results of mreps have been checked, so that they may be learned.
    keep_labels
        Whether to learn even a label that seems shifted, swapped or not the organ.
    other_patient
        Whether another patient's scan may be added, which makes it a population's prior.
    overwrite
        Whether a prior at `out` that holds other scans, labels or organs may be replaced.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Prior
        What was learned, with the region round each organ in each scan.

    Examples
    --------
    >>> prior = mreps.train("train/images/day01.nii.gz", "train/labels/day01.nii.gz", {"prostate": 2})
    >>> list(prior.organs)
    ['prostate']
    """
    if add_to is not None and {align, modality, figure} != {"auto"}:
        raise InputError("A prior keeps its alignment, modality and figure. Leave those out, or train anew.")
    with claimed_prior(out, progress) as target:
        earlier = (
            None
            if add_to is None
            else require_cases(
                load_prior(add_to, jobs=jobs, scheduler=scheduler, progress=progress), "be added to"
            )
        )
        plan = None if organs or earlier else whole_plan(images, labels, series, chosen_roles(roles))
        if roles and plan is None:
            raise InputError("Roles are for a new prior of one scan with its whole RTSTRUCT, and no --organ.")
        if earlier:
            wanted = among(earlier.cohort.organs, organs)
        else:
            wanted = organs_of(plan) if plan else required_organs(organs, labels, images)
        cases = find_labelled_cases(images, labels, wanted, landmarks=landmarks, series=series)
        batch: Batch[Any] = Batch((case.name for case in cases), all_or_none=earlier is not None)
        with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
            others = [
                load_prior(one, jobs=executor, progress=progress)
                for one in ([pool] if isinstance(pool, str | PathLike | Prior) else pool)
            ]
            sources = checked_sources(batch, cases, wanted, required=bool(organs), reviewed=reviewed)
            if add_to is None or earlier is None:
                choices = {"align": align, "modality": modality, "figure": figure}
                key = inputs_key(target, batch.sound(cases), executor, wanted, choices, others)
                with journalled(executor, target, key) as journal:
                    fitted = fitted_cases(batch, sources, wanted, choices, journal, part(progress, 0, 0.5))
                    left_out = None if keep_labels else batch.leave_out
                    fitted = replace(fitted, plan=plan)
                    return built(fitted, target, others, overwrite, left_out, journal, part(progress, 0.5, 1))
            prior = _grown(earlier, batch, sources, other_patient, keep_labels, executor, progress)
            if others:
                prior = build_prior(prior.cohort, pool=others, executor=executor, progress=progress)
        prior = remembering(prior, earlier.plan)
        if target:
            if not (overwrite or is_read_from(target, add_to)):
                require_replaceable(target, prior.cohort)
            write_prior(target, prior)
    return prior


def _grown(
    prior: Prior,
    batch: Batch[Any],
    sources: Sources,
    other_patient: bool,
    keep_labels: bool,
    executor: Executor,
    progress: Progress,
) -> Prior:
    """Return the prior with each of the cases whose labels it believes."""
    names = [name for name in sources if name not in batch.failures]
    try:
        return add_cases(
            prior,
            [sources[name] for name in names],
            other_patient=other_patient,
            keep_labels=keep_labels,
            noted=lambda at, notes: batch.note(names[at], notes),
            executor=executor,
            progress=progress,
        )
    except RejectedCase as error:
        batch.leave_out(names[error.place], error)
    return _grown(prior, batch, sources, other_patient, keep_labels, executor, progress)


def built(
    fitted: FittedCases,
    out: Source | None,
    pool: Sequence[Prior],
    overwrite: bool,
    left_out: Callable[[str, str], None] | None,
    executor: Executor,
    progress: Progress,
) -> Prior:
    """Return the prior of fitted cases, and write it to `out`.

    `left_out` hears the name of each case with wrong labels, and why. Without it, all are learned.
    """
    rejected = None if left_out is None else lambda at, cause: left_out(fitted.names[at], cause)
    with claimed_prior(out, progress) as target:
        if target and not overwrite:
            require_replaceable(target, fitted.cohort)
        prior = build_prior(fitted.cohort, pool=pool, rejected=rejected, executor=executor, progress=progress)
        prior = remembering(prior, fitted.plan)
        if target:
            progress(1.0, "Saving")
            write_prior(target, prior)
    return prior


def forget(
    prior: Prior | Source,
    image: Image | None = None,
    *,
    number: int | None = None,
    out: Source | None = None,
    series: str | None = None,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Train a prior again without one of its scans.

    Parameters
    ----------
    prior
        A prior, or its file. That changes only if it is `out` too.
    image
        The scan to take out.
    number
        In place of `image`, its place in the order of training, from 1.
    out
        A `.mprior` file to write.
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
    overwrite
        Whether a prior at `out` that holds other scans, labels or organs may be replaced.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Prior
        The prior of the other scans.

    Examples
    --------
    >>> images, labels = (f"train/{kind}/day0[12].nii.gz" for kind in ("images", "labels"))
    >>> prior = mreps.train(images, labels, {"prostate": 2})
    >>> smaller = mreps.forget(prior, "train/images/day02.nii.gz", out="day01.mprior")
    >>> "from 1 " in mreps.info("day01.mprior")
    True
    """
    if (image is None) == (number is None):
        raise InputError("Say which scan to take out: give its image or its --number, and not both.")
    with claimed_prior(out, progress) as target:
        earlier = require_cases(stored_prior(prior), "be trained again")
        count = len(earlier.cohort.samples)
        if number is not None and not 1 <= number <= count:
            raise InputError(f"The prior has no scan {number}. Give a number from 1 to {count}.")
        which = read_scan(anchored(image), series=series) if number is None else number - 1
        if target and not (overwrite or is_read_from(target, prior)):
            require_replaceable(target, earlier.cohort)
        with running(jobs, scheduler, progress) as (executor, progress):
            smaller = remove_case(earlier, which, executor=executor, progress=progress)
        smaller = remembering(smaller, earlier.plan if isinstance(earlier, Prior) else None)
        if target:
            write_prior(target, smaller)
    return smaller
