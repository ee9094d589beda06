"""The verb `share`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mreps.base.errors import InputError, Occupied
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.io.files import Source
from mreps.io.stored.prior_file import read_prior, write_prior
from mreps.segmentation.prior import Prior
from mreps.training.build import build_prior
from mreps.training.sharing import aligned_by_labels, needs_localiser, published, require_shareable
from mreps.workflows.batch import log
from mreps.workflows.inputs.loading import require_cases, stored_prior, usable
from mreps.workflows.priors import claimed_prior, is_read_from

_RETRAINED = (
    "The prior aligns by a template of a few scans, which cannot be published, and the scans are too unlike "
    "for their mean to serve. The copy is trained to find the organs without one."
)


def share(
    prior: Prior | Source,
    *,
    out: Source | None = None,
    description: str = "",
    licence: str = "",
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Make a copy of a population's prior that holds no image or label of any one scan, to publish.

    It segments as the prior does, and cannot be added to. It takes five or more scans of each organ.

    Parameters
    ----------
    prior
        A prior, or its file, which never changes.
    out
        Another `.mprior` file to write.
    description
        For its users: whose it is, and of which scans and patients.
    licence
        The terms of its use, such as "CC-BY-4.0".
    overwrite
        Whether any file at `out` but a shared copy of this prior may be replaced.
    jobs
        Worker processes, if the prior must be retrained. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster that is then done.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Prior
        Its `publication` holds these texts, and each organ's Dice on the cases held out in training.

    Examples
    --------
    >>> try:
    ...     mreps.share("pelvis.mprior", out="public.mprior", description="Pelvic CT", licence="CC-BY-4.0")
    ... except mreps.InputError as error:
    ...     print(str(error)[:27])
    This prior is one patient's
    """
    with claimed_prior(out, progress) as target:
        if target and is_read_from(target, prior):
            raise InputError(
                "A shared prior lacks the cases, so it must not replace its source. Choose another file."
            )
        found = stored_prior(prior)
        require_shareable(require_cases(found, "be shared anew").cohort)
        if target and not overwrite:
            _require_free(target, found.digest)
        if needs_localiser(found.cohort):
            log.warning("%s", _RETRAINED)
            with running(jobs, scheduler, progress) as (executor, progress):
                anew = build_prior(aligned_by_labels(found.cohort), executor=executor, progress=progress)
            found = replace(anew, digest=found.digest)
        copy = published(
            usable(found, prior, jobs, scheduler, progress), description.strip(), licence.strip()
        )
        if target:
            write_prior(target, copy)
    return copy


def _require_free(target: Path, digest: str) -> None:
    if not target.exists() or not target.stat().st_size:
        return
    with suppress(InputError):
        held = read_prior(target, cases=False)
        if isinstance(held, Prior) and held.publication and held.digest == digest:
            return
    raise Occupied(f"{target} exists, and is no shared copy of this prior.")
