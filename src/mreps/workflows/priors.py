"""A prior's file, and when it may be written over; and what a prior has learned, as users are told it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mreps.base.arrays import Array
from mreps.base.errors import InputError, Occupied
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.base.words import counted, listed
from mreps.imaging.masks import occupied_box
from mreps.io.files import Source, leftover_drafts
from mreps.io.names import kind_of
from mreps.io.stored.locks import locked
from mreps.io.stored.prior_file import Outdated, read_prior, write_prior
from mreps.segmentation.cohort import Cohort, Organ
from mreps.segmentation.prior import Prior, Publication
from mreps.shape.prior import ShapePrior
from mreps.shape.studies import groups_note
from mreps.workflows.batch import output_folder
from mreps.workflows.inputs.loading import stored_prior
from mreps.workflows.resuming import digest


def save_prior(prior: Prior, path: Source, *, overwrite: bool = False) -> None:
    """Write a prior to a file, as `prior.save(path)` does. An earlier file survives if this fails.

    Parameters
    ----------
    prior
        From `train`, `forget` or `load_prior`.
    path
        A file that ends in `.mprior`. It will hold image data of the training scans.
    overwrite
        Whether a prior there that holds other scans, labels or organs may be replaced.

    Examples
    --------
    >>> mreps.load_prior("pelvis.mprior").save("copy.mprior")
    """
    with claimed_prior(path) as target:
        assert target is not None
        if not overwrite:
            require_replaceable(target, prior.cohort)
        write_prior(target, prior)


def upgrade(
    prior: Source,
    *,
    out: Source | None = None,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Prior:
    """Retrain a prior that an earlier version wrote, from the cases that it holds, so that it opens at once.

    It keeps its alignment and its pool, and earlier results still know it. Today's prior stays as it is.

    Parameters
    ----------
    prior
        A `.mprior` file. It changes only if it is `out` too.
    out
        A `.mprior` file to write. The earlier version cannot read it.
    overwrite
        Whether a prior at `out` that holds other scans, labels or organs may be replaced.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the training then runs.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Prior
        In today's form.

    Examples
    --------
    >>> mreps.upgrade("pelvis.mprior", out="pelvis.mprior").digest == mreps.load_prior("pelvis.mprior").digest
    True
    """
    with claimed_prior(out, progress) as target:
        found = stored_prior(prior)
        in_place = target is not None and is_read_from(target, prior)
        if target and not (overwrite or in_place):
            require_replaceable(target, found.cohort)
        if isinstance(found, Outdated):
            with running(jobs, scheduler, progress) as (executor, progress):
                found, in_place = found.retrained(executor, progress), False
        if target and not in_place:
            write_prior(target, found)
    return found


@contextmanager
def claimed_prior(out: Source | None, progress: Progress = silent) -> Iterator[Path | None]:
    """Give the file for a prior, if there is one, once no other command writes it."""
    if out is None:
        yield None
        return
    if kind_of(out) != "prior":
        raise InputError(f"{out} is no name for a prior. Give a file that ends in .mprior.")
    target = (output_folder(Path(out).parent) / Path(out).name).resolve()  # a link stays one
    with locked(target, target.with_name(f".{target.name}.lock"), progress):
        for draft in leftover_drafts(target):  # they hold image data
            with suppress(OSError):
                draft.unlink()
        yield target


def organs_in(prior: Prior | Outdated) -> tuple[Organ, ...]:
    """Return a prior's organs, with their values in the training labels."""
    return prior.cohort.organs


def is_read_from(target: Path, source: Prior | Source) -> bool:
    """Return whether the target is the very file that a prior is given as."""
    return not isinstance(source, Prior) and Path(source).expanduser().resolve() == target


def require_replaceable(target: Path, cohort: Cohort) -> None:
    """Raise Occupied unless the cohort has every labelled organ of every scan that the file's prior has."""
    if not target.exists() or not target.stat().st_size:
        return
    try:
        held = _labels(read_prior(target).cohort)
    except InputError:
        held = set()
    if not held:
        raise Occupied(f"{target} exists, and could not be made again from these cases.")
    have = _labels(cohort)
    if organs := {organ for _, organ, _ in held} - {organ for _, organ, _ in have}:
        raise Occupied(f"{target} is a prior of the {listed(sorted(organs))}, which the new one would lack.")
    if scans := {scan for scan, _, _ in held} - {scan for scan, _, _ in have}:
        raise Occupied(f"{target} holds {counted(len(scans), 'scan')} that the new prior would lack.")
    if relabelled := {scan for scan, _, _ in held - have}:
        raise Occupied(f"{target} holds other labels of {counted(len(relabelled), 'scan')} among these.")


def _labels(cohort: Cohort) -> set[tuple[str, str, str]]:
    """Return the scan's digest, the organ and the label's digest, of each label."""
    return {
        (sample.digest, organ, digest(label.mask.array[occupied_box(label.mask.array)].copy("C")))
        for sample in cohort.samples
        for organ, label in sample.labels.items()
    }


@dataclass(frozen=True)
class Summary:
    organs: tuple[str, ...]
    tubes_first: tuple[str, ...]
    alignment: str
    scans: int
    whose: str  # "one patient" or "a population"
    publication: Publication | None

    @classmethod
    def of(cls, prior: Prior | Outdated) -> "Summary":
        cohort, shared = prior.cohort, None
        if isinstance(prior, Outdated):
            models = {one.name: cohort.having(one.name)[0].model(one.name) for one in cohort.organs}
        else:
            models, shared = {name: one.shape.mean for name, one in prior.organs.items()}, prior.publication
        tubes_first = sorted(models, key=lambda name: models[name].figure.kind != "tube")
        whose = "one patient" if cohort.frame.one_patient else "a population"
        scans = shared.scans if shared else len(cohort.samples)
        return cls(tuple(models), tuple(tubes_first), cohort.frame.method, scans, whose, shared)

    @property
    def text(self) -> str:
        lines = [f"{', '.join(self.organs)}; from {counted(self.scans, 'scan')} of {self.whose}"]
        if shared := self.publication:
            lines += [*shared.lines, *(f"{name}: {one.text}" for name, one in shared.accuracy.items())]
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Learned:
    """What a prior knows of one organ."""

    shape: ShapePrior
    quantiles: dict[str, tuple[Array, Array]]  # by region: the mean and the SD
    remark: str


@dataclass(frozen=True, eq=False)
class Statistics:
    text: str
    organs: dict[str, Learned]

    @classmethod
    def of(cls, prior: Prior) -> "Statistics":
        organs = {}
        for name, organ in prior.organs.items():
            remark = groups_note([sample.model(name) for sample in prior.cohort.having(name)], name)
            organs[name] = Learned(organ.shape, prior.appearance.quantiles[name].curves(), remark or "")
        return cls(Summary.of(prior).text, organs)
