"""Fitting the training cases.

The fitted cases stay in a file of the scratch folder, which the panel also keeps in the scene.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.parallel import running
from mreps.base.progress import Progress
from mreps.fitting.mask import Fit
from mreps.imaging.marks import Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import existing, visible_files
from mreps.io.labels.contents import labels_in
from mreps.io.names import kind_of
from mreps.io.stored.archive import SCRATCH, Format, read_archive, write_archive
from mreps.segmentation.cohort import Cohort, Organ
from mreps.training import refitting
from mreps.training.cases import Case, CaseSource
from mreps.training.cohort import gather
from mreps.workflows.inputs.cases import CaseInputs, find_labelled_cases
from mreps.workflows.inputs.checks import require_organs, require_reviewed
from mreps.workflows.inputs.loading import case_sources, load_case
from mreps.workflows.inputs.organs import required_organs

_FITTED = Format("mreps fitted cases", 1)


@dataclass(frozen=True)
class Method:
    organs: tuple[str, ...]  # NAME or NAME=VALUE
    align: str = "auto"
    modality: str = "auto"
    figure: str = "auto"
    reviewed: bool = False  # results of mreps may be among the labels


@dataclass(frozen=True, eq=False)
class SceneCase:
    scan: Scan
    segments: dict[str, Volume]
    label_map: Volume | None
    landmarks: Landmarks | None


@dataclass(frozen=True, eq=False)
class Fitted:
    cohort: Cohort
    names: tuple[str, ...]  # of its samples
    notes: dict[str, tuple[str, ...]]
    failures: dict[str, str]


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


def fit_folders(
    progress: Progress, file: str, images: str, labels: str | None, landmarks: str | None, method: Method
) -> Fits:
    organs = required_organs(method.organs)
    cases = find_labelled_cases(images, labels, organs, landmarks=landmarks)
    require_organs([case.labels for case in cases], organs)
    if not method.reviewed:
        require_reviewed(cases)
    return _fit(progress, file, [case.name for case in cases], case_sources(cases, organs), method)


def fit_scene(progress: Progress, file: str, cases: dict[str, str], method: Method) -> Fits:
    """Fit cases, each given as the file of a `SceneCase`."""
    sources = [partial(_scene_case, part, required_organs(method.organs)) for part in cases.values()]
    return _fit(progress, file, list(cases), sources, method)


def reopen(progress: Progress, file: str) -> Fits:
    return _fits(read_fitted(file))


def case_region(progress: Progress, file: str, case: str, organ: str) -> tuple[Scan, Volume]:
    """Return the part of a case's image round an organ, and the organ's label."""
    fitted = read_fitted(file)
    region = fitted.cohort.samples[fitted.names.index(case)].regions[organ]
    return Scan(region.scan.channels[:1], fitted.cohort.frame.modality), region.mask


def refit(progress: Progress, file: str, new_file: str, case: str, organ: str) -> Fits:
    fitted = read_fitted(file)
    return save_fitted(
        new_file, replace(fitted, cohort=refitting.refit(fitted.cohort, fitted.names.index(case), organ))
    )


def _fit(
    progress: Progress, file: str, names: list[str], sources: Sequence[CaseSource], method: Method
) -> Fits:
    choices: dict[str, Any] = {"align": method.align, "modality": method.modality, "figure": method.figure}
    with running(progress=progress, cases=len(sources), preload=[__name__]) as (executor, progress):
        found = gather(
            sources, required_organs(method.organs), **choices, executor=executor, progress=progress
        )
    notes = {names[at]: said for at, said in found.notes.items()}
    failures = {names[at]: cause for at, cause in found.failures.items()}
    return save_fitted(file, Fitted(found.cohort, tuple(names[at] for at in found.kept), notes, failures))


def _scene_case(file: str, organs: Sequence[Organ]) -> Case:
    case = read_archive(file, SceneCase, SCRATCH)
    return load_case(
        CaseInputs("", case.scan, case.label_map or case.segments, landmarks=case.landmarks), organs
    )


def save_fitted(file: str, fitted: Fitted) -> Fits:
    write_archive(file, fitted, _FITTED)
    return _fits(fitted)


@lru_cache(1)
def read_fitted(file: str) -> Fitted:
    return read_archive(file, Fitted, _FITTED)


def _fits(fitted: Fitted) -> Fits:
    organs = tuple(organ.name for organ in fitted.cohort.organs)
    samples = zip(fitted.names, fitted.cohort.samples, strict=True)
    cases = {name: {organ: region.fit for organ, region in one.regions.items()} for name, one in samples}
    return Fits(organs, cases, fitted.notes, fitted.failures)
