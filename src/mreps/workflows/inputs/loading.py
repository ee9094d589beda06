"""Reading a case's inputs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.imaging.marks import Landmarks
from mreps.io.dicom.choosing import volumes_in
from mreps.io.files import Source
from mreps.io.images.scans import read_scan
from mreps.io.labels.masks import read_masks
from mreps.io.markups import read_landmarks
from mreps.io.stored.prior_file import Outdated, read_prior
from mreps.segmentation.cohort import Organ
from mreps.segmentation.prior import Prior
from mreps.training.build import without_samples
from mreps.training.cases import Case
from mreps.workflows.batch import log
from mreps.workflows.inputs.cases import CaseInputs
from mreps.workflows.inputs.listing import anchored


def load_prior(
    prior: Prior | Source, *, jobs: Jobs = None, scheduler: str | None = None, progress: Progress = silent
) -> Prior:
    """Read a prior once, so that several calls can share it.

    One that an earlier version trained is retrained in memory, from the cases that it holds; see `upgrade`.

    Parameters
    ----------
    prior
        A `.mprior` file. A `Prior` is returned as it is.
    jobs
        Worker processes for retraining: by default one a core. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster it is then retrained.
    progress
        Called with the share of that which is done, and a message. It may raise `Cancelled`.

    Returns
    -------
    Prior
        With its training cases.

    Examples
    --------
    >>> list(mreps.load_prior("pelvis.mprior").organs)
    ['bladder', 'prostate', 'rectum']
    """
    return usable(stored_prior(prior), prior, jobs, scheduler, progress)


def prior_without_cases(
    prior: Prior | Source, jobs: Jobs = None, scheduler: str | None = None, progress: Progress = silent
) -> Prior:
    """Return the part of a prior that segments, which is far quicker to read and to send to a worker."""
    return without_samples(usable(stored_prior(prior, cases=False), prior, jobs, scheduler, progress))


def stored_prior(prior: Prior | Source, *, cases: bool = True) -> Prior | Outdated:
    """Return a prior for the sake of its cohort or its digest, which need no retraining."""
    return prior if isinstance(prior, Prior) else read_prior(anchored(prior), cases=cases)


def require_cases[Stored: Prior | Outdated](prior: Stored, purpose: str) -> Stored:
    """Return the prior, or raise InputError if it is a shared one."""
    if isinstance(prior, Prior) and prior.publication:
        raise InputError(
            f"This is a shared prior. It holds none of its training scans, so it cannot {purpose}. "
            "Use the prior that it was made from, or train your own."
        )
    return prior


def usable(
    stored: Prior | Outdated, name: object, jobs: Jobs, scheduler: str | None, progress: Progress
) -> Prior:
    """Return a prior as it was stored, or else retrained."""
    if isinstance(stored, Prior):
        return stored
    log.warning(
        "%s is from an earlier mreps, and is retrained for this run. `mreps upgrade` saves that.", name
    )
    with running(jobs, scheduler, progress) as (executor, progress):
        return stored.retrained(executor, progress)


def load_landmarks(source: Landmarks | Path | None) -> Landmarks | None:
    return read_landmarks(source) if isinstance(source, Path) else source


def with_series(case: CaseInputs) -> CaseInputs:
    """Return the case with a list of channels, each DICOM folder or slice among them as its volumes."""
    channels = case.image if isinstance(case.image, list) else [case.image]
    return replace(case, image=[one for part in channels for one in volumes_in(part, case.series) or [part]])


def load_case(case: CaseInputs, organs: Sequence[Organ]) -> Case:
    notes: list[str] = []
    image = with_series(case).image
    scan = read_scan(image, series=case.series, note=notes.append)
    masks = read_masks(case.labels, organs, like=scan.grid, drawn_on=image, note=notes.append)
    return Case(scan, masks, load_landmarks(case.landmarks), notes=tuple(notes))
