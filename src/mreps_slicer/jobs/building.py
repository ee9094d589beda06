"""Building, showing and testing a prior from the fitted cases."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.parallel import running
from mreps.base.progress import Progress
from mreps.imaging.measures import Measures
from mreps.io.files import existing, visible_files
from mreps.io.names import kind_of
from mreps.io.stored.prior_file import write_prior
from mreps.segmentation.cohort import Cohort
from mreps.segmentation.prior import Prior
from mreps.shape.prior import ShapePrior
from mreps.shape.studies import groups_note
from mreps.training.build import build_prior
from mreps.training.framing import without_cases
from mreps.workflows.evaluate import left_out_scores
from mreps.workflows.study import study
from mreps.workflows.train import prior_target
from mreps_slicer.jobs.cache import prior_at
from mreps_slicer.jobs.priors import in_words
from mreps_slicer.jobs.training import Fits, Fitted, read_fitted, reopen, save_fitted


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


def open_prior(progress: Progress, file: str, prior_file: str) -> tuple[Fits, Statistics]:
    prior = prior_at(prior_file)
    names = tuple(f"Scan {number}" for number in range(1, len(prior.cohort.samples) + 1))
    return save_fitted(file, Fitted(prior.cohort, names, {}, {})), _statistics(prior)


def build(progress: Progress, file: str, excluded: tuple[str, ...], out: str, pool: str | None) -> Statistics:
    target, (cohort, _) = prior_target(out), _included(file, excluded, 1)
    files = [path for path in visible_files(existing(pool)) if kind_of(path) == "prior"] if pool else []
    others = [prior_at(str(path)) for path in files if path != target]
    if pool and not others:
        raise InputError(f"{pool} holds no other .mprior file to pool with. Choose another folder, or none.")
    with running(progress=progress) as (executor, progress):
        prior = build_prior(cohort, pool=others, executor=executor, progress=progress)
    progress(1.0, "Saving")
    write_prior(out, prior)
    return _statistics(prior)


def leave_one_out(
    progress: Progress, file: str, excluded: tuple[str, ...], contours: bool
) -> dict[str, dict[str, dict[str, Measures]]]:
    """Return the measures by case, organ and stage."""
    cohort, names = _included(file, excluded, 2)
    with running(progress=progress) as (executor, progress):
        scored = left_out_scores(
            cohort, "contours" if contours else "auto", executor=executor, progress=progress
        )
        return {names[at]: {organ: score.stages for organ, score in scores.items()} for at, scores in scored}


def export_study(progress: Progress, file: str, excluded: tuple[str, ...], folder: str) -> str:
    cases = reopen(progress, file).cases
    study({name: cases[name] for name in _kept(cases, excluded, 2)}, out=folder, progress=progress)
    return f"Wrote cases.csv and modes.csv in {folder}."


def _included(file: str, excluded: Sequence[str], least: int) -> tuple[Cohort, list[str]]:
    fitted = read_fitted(file)
    names = _kept(fitted.names, excluded, least)
    gone = [at for at, name in enumerate(fitted.names) if name in excluded]
    return without_cases(fitted.cohort, gone), names


def _kept(names: Iterable[str], excluded: Sequence[str], least: int) -> list[str]:
    kept = [name for name in names if name not in excluded]
    if len(kept) < least:
        raise InputError(f"This needs at least {('one case', 'two cases')[least - 1]}. Add or include more.")
    return kept


def _statistics(prior: Prior) -> Statistics:
    organs = {}
    for name, organ in prior.organs.items():
        remark = groups_note([sample.model(name) for sample in prior.cohort.having(name)], name)
        organs[name] = Learned(organ.shape, organ.quantiles.curves(), remark or "")
    return Statistics(in_words(prior), organs)
