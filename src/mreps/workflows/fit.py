"""The verb `fit`: m-reps for a population of labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mreps.base.choices import FigureChoice, require_choice
from mreps.base.errors import InputError
from mreps.base.executor import Executor
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent, tracked
from mreps.fitting.mask import Fit
from mreps.fitting.population import fit_population
from mreps.imaging.cleaning import usable_masks
from mreps.imaging.marks import Landmarks
from mreps.imaging.volume import Volume
from mreps.io.files import Note, Source
from mreps.io.labels.masks import read_masks
from mreps.io.stored.results import read_fits, write_fits
from mreps.io.tables import write_csv
from mreps.segmentation.cohort import Organ
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.checks import require_organs
from mreps.workflows.inputs.listing import Inputs
from mreps.workflows.inputs.loading import load_landmarks
from mreps.workflows.inputs.models import warn_of_groups
from mreps.workflows.inputs.organs import OrganNames, required_organs
from mreps.workflows.resuming.fingerprints import fingerprint
from mreps.workflows.resuming.folders import case_folder, finished, require_no_segmentation
from mreps.workflows.resuming.journal import journalled

_COLUMNS = ("dice", "rms_mm", "worst_mm", "legal", "cut", "outlier_score", "outlier")


def fit(
    labels: Inputs,
    organs: OrganNames,
    *,
    out: Source | None = None,
    figure: FigureChoice = "auto",
    landmarks: Inputs = None,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch[dict[str, Fit]]:
    """Fit each organ in every case, with atoms that correspond across the cases.

    Returns {case: {organ: fit}}. With `out`, writes a folder a case there, and `fits.csv`.
    """
    wanted = required_organs(organs)
    require_choice("figure", figure, FigureChoice)
    cases = find_cases(labels=labels, landmarks=landmarks, organs=wanted)
    batch: Batch[dict[str, Fit]] = Batch(case.name for case in cases)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        require_organs([case.labels for case in cases], wanted)
        table = None if out is None else output_folder(out) / "fits.csv"
        folders = {case.name: case_folder(table.parent, case) for case in cases} if table else {}
        for folder in folders.values():
            require_no_segmentation(folder)
        reading = batch.run(partial(_read, wanted), cases, executor, part(progress, 0, 0.1), "Reading labels")
        read = {case.name: found for case, found in reading}
        key = fingerprint(read, figure)
        if table and all(finished(folders[name], key) for name in read):
            batch.update({name: read_fits(folders[name]) for name in read})
        else:
            with journalled(executor, table, key) as journal:
                batch.update(_fitted(read, wanted, figure, journal, part(progress, 0.1, 0.95)))
                todo = [(folders[name], batch[name]) for name in read if table]
                written = executor.map(partial(_write, key), todo)
                list(tracked(written, len(todo), part(progress, 0.95, 1), "Writing"))
    for name, fits in batch.items():
        batch.note(name, (f"{organ}: {note}" for organ, found in fits.items() for note in found.notes))
    if table:
        write_csv(table, fit_rows(batch))
    return batch


def fit_rows(fits: dict[str, dict[str, Fit]]) -> list[dict[str, object]]:
    return [
        {"case": case, "organ": organ} | {column: getattr(found, column) for column in _COLUMNS}
        for case, organs in fits.items()
        for organ, found in organs.items()
    ]


@dataclass(frozen=True, eq=False)
class _Shapes:
    """One case's masks, cropped and cleaned."""

    masks: dict[str, tuple[Volume, tuple[str, ...]]]  # each with the notes of its cleaning
    landmarks: Landmarks | None


def _read(organs: Sequence[Organ], case: CaseInputs, note: Note, progress: Progress) -> _Shapes:
    usable, faults = usable_masks(read_masks(case.labels, organs, note=note))
    for fault in faults:
        note(fault)
    return _Shapes(usable, load_landmarks(case.landmarks))


def _fitted(
    cases: dict[str, _Shapes],
    organs: Sequence[Organ],
    figure: FigureChoice,
    executor: Executor,
    progress: Progress,
) -> dict[str, dict[str, Fit]]:
    fitted: dict[str, dict[str, Fit]] = {name: {} for name in cases}
    for done, organ in enumerate(organ.name for organ in organs):
        having = {name: case for name, case in cases.items() if organ in case.masks}
        if not having:
            raise InputError(f"No case has a usable {organ}. Mend its labels, or leave it out.")
        fits = fit_population(
            [case.masks[organ][0] for case in having.values()],
            figure=figure,
            landmarks=[case.landmarks for case in having.values()],
            executor=executor,
            progress=part(progress, done / len(organs), (done + 1) / len(organs)),
        )
        warn_of_groups(organ, (found.model for found in fits))
        for (name, case), found in zip(having.items(), fits, strict=True):
            fitted[name][organ] = replace(
                found, notes=tuple(dict.fromkeys(case.masks[organ][1] + found.notes))
            )
    return fitted


def _write(key: str, case: tuple[Path, dict[str, Fit]]) -> None:
    if not finished(case[0], key):
        write_fits(*case, extra={"fingerprint": key})
