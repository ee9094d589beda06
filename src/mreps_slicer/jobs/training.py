"""Fitting the training cases, and building, showing and testing a prior from them.

The fitted cases stay in a file of the scratch folder, which the panel also keeps in the scene.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from mreps import Fit
from mreps.base.errors import InputError
from mreps.base.organ import Organ
from mreps.base.parallel import running
from mreps.base.progress import Progress
from mreps.imaging.measures import Measures
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import existing, visible_files
from mreps.io.labels.contents import labels_in
from mreps.io.names import kind_of
from mreps.io.stored.prior_file import FittedCases, read_fitted, write_fitted
from mreps.radiotherapy.structures import StructureSet
from mreps.shape.differences import Difference
from mreps.workflows import cohorts, structure_sets
from mreps.workflows import share as sharing
from mreps.workflows.batch import Batch, logged
from mreps.workflows.evaluate import left_out_scores
from mreps.workflows.inputs.cases import find_labelled_cases
from mreps.workflows.inputs.organs import required_organs
from mreps.workflows.priors import Statistics, Summary
from mreps.workflows.study import study
from mreps.workflows.train import built
from mreps_slicer.jobs.cache import prior_at

_fitted = lru_cache(1)(read_fitted)


@dataclass(frozen=True)
class Method:
    organs: tuple[str, ...]  # NAME or NAME=VALUE; with none, one scan's RTSTRUCT gives all its ROIs
    align: str = "auto"
    modality: str = "auto"
    figure: str = "auto"
    reviewed: bool = False  # results of mreps may be among the labels
    roles: tuple[str, ...] = ()  # of some of those ROIs: NAME=ROLE or NAME=RULE


@dataclass(frozen=True)
class RoleRow:
    name: str
    role: str
    rule: str
    fate: str  # those two in words


@dataclass(frozen=True, eq=False)
class Fits:
    """What the panel knows of the fitted cases."""

    organs: tuple[str, ...]
    cases: dict[str, dict[str, Fit]]  # by name, then by organ
    notes: dict[str, tuple[str, ...]]
    failures: dict[str, str]


def report(progress: Progress, fraction: float, message: str) -> None:
    """Only report progress. Awaiting this lets Slicer breathe between the steps of a long task."""
    progress(fraction, message)


def labels_found(progress: Progress, path: str) -> tuple[str, ...]:
    """Return the names or values in a folder's first label file. The user may still be typing its path."""
    try:
        files = visible_files(Path(path)) if Path(path).is_dir() else [existing(path)]
        first = next((file for file in files if kind_of(file) in ("image", "dicom")), None)
        return tuple(map(str, labels_in(first))) if first else ()
    except InputError:
        return ()


def plan_roles(
    progress: Progress, images: str, labels: str | None, roles: tuple[str, ...]
) -> tuple[RoleRow, ...]:
    """Return what becomes of each ROI of one scan's RTSTRUCT."""
    return tuple(
        RoleRow(one.name, one.role, one.rule, one.fate) for one in _plan(images, labels, roles).structures
    )


def fit_folders(
    progress: Progress, file: str, images: str, labels: str | None, landmarks: str | None, method: Method
) -> Fits:
    plan = None if method.organs else _plan(images, labels, method.roles)
    organs = structure_sets.organs_of(plan) if plan else required_organs(method.organs)
    cases = find_labelled_cases(images, labels, organs, landmarks=landmarks)
    batch: Batch[Any] = Batch(case.name for case in cases)
    sources = cohorts.checked_sources(batch, cases, organs, required=not plan, reviewed=method.reviewed)
    return _saved(file, replace(_fit(progress, batch, sources, organs, method), plan=plan))


def fit_scene(progress: Progress, file: str, cases: dict[str, str], method: Method) -> Fits:
    """Fit cases, each given as a scratch archive of its `CaseInputs`."""
    organs = required_organs(method.organs)
    return _saved(file, _fit(progress, Batch(cases), cohorts.sources_in(cases, organs), organs, method))


def reopen(progress: Progress, file: str) -> Fits:
    return _fits(_fitted(file))


def open_prior(progress: Progress, file: str, prior_file: str) -> tuple[Fits, Statistics]:
    prior = prior_at(prior_file, progress)
    return _saved(file, cohorts.cases_of(prior, "Scan ")), Statistics.of(prior)


def case_region(progress: Progress, file: str, case: str, organ: str) -> tuple[Scan, Volume]:
    return cohorts.region_of(_fitted(file), case, organ)


def refit(progress: Progress, file: str, new_file: str, case: str, organ: str) -> Fits:
    return _saved(new_file, cohorts.refitted(_fitted(file), case, organ))


def build(
    progress: Progress,
    file: str,
    excluded: tuple[str, ...],
    out: str,
    pool: str | None,
    overwrite: bool,
    keep_labels: bool,
) -> tuple[Statistics, dict[str, str]]:
    """Return what the prior has learned, and why each case that it left out was left out."""
    fitted, left_out = _included(file, excluded, 1), dict[str, str]()
    files = [path for path in visible_files(existing(pool)) if kind_of(path) == "prior"] if pool else []
    others = [prior_at(str(path), progress) for path in files if path.resolve() != Path(out).resolve()]
    if pool and not others:
        raise InputError(f"{pool} holds no other .mprior file to pool with. Choose another folder, or none.")
    with running(progress=progress) as (executor, progress):
        hear = None if keep_labels else left_out.__setitem__
        return Statistics.of(built(fitted, out, others, overwrite, hear, executor, progress)), left_out


def share(progress: Progress, prior: str, out: str, description: str, licence: str, overwrite: bool) -> str:
    copy = sharing.share(
        prior, out=out, description=description, licence=licence, overwrite=overwrite, progress=progress
    )
    return f"Saved {Path(out).name}, which holds no image or label of any one scan.\n{Summary.of(copy).text}"


def leave_one_out(
    progress: Progress, file: str, excluded: tuple[str, ...], contours: bool
) -> dict[str, dict[str, dict[str, Measures]]]:
    """Return the measures by case, organ and stage."""
    fitted = _included(file, excluded, 2)
    with running(progress=progress) as (executor, progress):
        scored = left_out_scores(
            fitted, "contours" if contours else "auto", executor=executor, progress=progress
        )
        return {name: {organ: score.stages for organ, score in scores.items()} for name, scores in scored}


def export_study(progress: Progress, file: str, excluded: tuple[str, ...], folder: str) -> str:
    with logged() as notes:
        study(cohorts.fits_of(_included(file, excluded, 2)), out=folder, progress=progress)
    return " ".join([f"Wrote cases.csv and modes.csv in {folder}.", *notes])


def compare_groups(
    progress: Progress, file: str, excluded: tuple[str, ...], covariates: str, test: str, out: str | None
) -> tuple[dict[str, dict[str, Difference]], str]:
    """Return the differences by organ and term, and what to tell the user."""
    with logged() as notes:
        fits = cohorts.fits_of(_included(file, excluded, 2))
        shapes = study(fits, out=out, covariates=covariates, test=test, progress=progress)
    return shapes.differences, " ".join(
        [*([f"Wrote tests.csv and the maps in {out}."] if out else []), *notes]
    )


def _plan(images: str, labels: str | None, roles: tuple[str, ...]) -> StructureSet:
    if not (plan := structure_sets.whole_plan(images, labels, None, structure_sets.chosen_roles(roles))):
        raise InputError(
            "This is not one scan with its RTSTRUCT. Choose a plan's folder, or name the organs."
        )
    return plan


def _fit(
    progress: Progress, batch: Batch[Any], sources: cohorts.Sources, organs: Sequence[Organ], method: Method
) -> FittedCases:
    choices = {"align": method.align, "modality": method.modality, "figure": method.figure}
    with running(progress=progress, cases=len(sources), preload=[cohorts.__name__]) as (executor, progress):
        return cohorts.fitted_cases(batch, sources, organs, choices, executor, progress)


def _included(file: str, excluded: Sequence[str], least: int) -> FittedCases:
    if len(set(_fitted(file).names) - set(excluded)) < least:
        raise InputError(f"This needs at least {('one case', 'two cases')[least - 1]}. Add or include more.")
    return cohorts.without(_fitted(file), excluded)


def _saved(file: str, fitted: FittedCases) -> Fits:
    write_fitted(file, fitted)
    return _fits(fitted)


def _fits(fitted: FittedCases) -> Fits:
    return Fits(cohorts.organs_of(fitted), cohorts.fits_of(fitted), fitted.notes, fitted.failures)
