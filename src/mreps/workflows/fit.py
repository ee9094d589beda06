"""The verb `fit`: m-reps for a population of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mreps.base.choices import FigureChoice, require_choice
from mreps.base.errors import InputError, Occupied
from mreps.base.executor import Executor
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent, tracked
from mreps.base.words import listed
from mreps.fitting.mask import Fit
from mreps.fitting.population import fit_population
from mreps.imaging.cleaning import usable_masks
from mreps.imaging.marks import Landmarks
from mreps.imaging.volume import Volume
from mreps.io.files import Note, Source
from mreps.io.labels.masks import read_masks
from mreps.io.stored.drafts import claimed_folder
from mreps.io.stored.result_folders import any_report, finished_report
from mreps.io.stored.results import FITS_FILE, read_fits, write_fits
from mreps.io.tables import write_csv
from mreps.medial.figure import MOST_FIGURES, require_figures
from mreps.segmentation.cohort import Organ
from mreps.workflows.batch import Batch, claimed_output, outputs
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.checks import require_organs
from mreps.workflows.inputs.loading import load_landmarks
from mreps.workflows.inputs.models import warn_of_groups
from mreps.workflows.inputs.organs import OrganNames, required_organs
from mreps.workflows.parameters import Labels, NamedPoints
from mreps.workflows.resuming import digest, fingerprint, journalled
from mreps.workflows.segmentation import case_folder

_COLUMNS = (
    "dice",
    "rms_mm",
    "worst_mm",
    "legal",
    "cut",
    "outlier_score",
    "outlier",
    "lean_deg",
    "high_lean_deg",
)


def fit(
    labels: Labels,
    organs: OrganNames = (),
    *,
    out: Source | None = None,
    figure: FigureChoice = "auto",
    most_figures: int = MOST_FIGURES,
    landmarks: NamedPoints | None = None,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch[dict[str, Fit]]:
    """Fit each organ in every case, with atoms that correspond across the cases.

    Parameters
    ----------
    labels
        Label maps, segments, structure sets or closed surfaces: of one case or of several.
    organs
        The organs, with their label values or their segments' names: "prostate=2", or {"prostate": 2}.
    out
        A folder in which to write a folder for each case, and `fits.csv`.
    figure
        The kind of m-rep; "auto" picks it from the shapes.
    most_figures
        How many figures an organ may have. Protrusions, indentations and pieces are added where they pay.
    landmarks
        Named points of each case. Each name is tied to one spoke's end in all the cases.
    overwrite
        Whether fits of other labels or organs in `out` may be replaced.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Batch
        {case: {organ: Fit}}.

    Examples
    --------
    >>> fits = mreps.fit("train/labels/day01.nii.gz", {"prostate": 2})
    >>> fits["day01"]["prostate"].dice > 0.9
    True
    """
    wanted = required_organs(organs, labels)
    require_choice("figure", figure, FigureChoice)
    require_figures(most_figures)
    cases = find_cases(labels=labels, landmarks=landmarks, organs=wanted)
    batch: Batch[dict[str, Fit]] = Batch(case.name for case in cases)
    with (
        claimed_output(out, progress) as folder,
        running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress),
    ):
        require_organs([case.labels for case in cases], wanted)
        table = folder and folder / "fits.csv"
        folders = {case.name: case_folder(folder, case) for case in cases} if folder else {}
        reading = batch.run(
            partial(_read, wanted, most_figures > 1),
            cases,
            executor,
            part(progress, 0, 0.1),
            "Reading labels",
        )
        read = {case.name: found for case, found in reading}
        key, labelled = (
            fingerprint(read, figure, most_figures),
            {name: read[name].digests for name in read if folder},
        )
        for name in () if overwrite else labelled:
            _require_replaceable(folders[name], labelled[name])
        if folder and all(_is_finished(folders[name], key) for name in read):
            batch.update({name: read_fits(folders[name]) for name in read})
        else:
            with journalled(executor, table, key) as journal:
                batch.update(_fitted(read, wanted, figure, most_figures, journal, part(progress, 0.1, 0.95)))
                todo = [(folders[name], batch[name], labelled[name]) for name in labelled]
                written = executor.map(partial(_write, key, overwrite), todo)
                said = tracked(written, len(todo), part(progress, 0.95, 1), "Writing")
                for notes, name in zip(said, labelled, strict=True):
                    batch.note(name, notes)
        for name, fits in batch.items():
            batch.note(name, (f"{organ}: {note}" for organ, found in fits.items() for note in found.notes))
        if table:
            with outputs(table.parent) as draft:
                write_csv(draft / table.name, fit_rows(batch))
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

    @property
    def digests(self) -> dict[str, str]:
        return {
            organ: digest(mask.array, mask.index_to_world.round(3))[:24]
            for organ, (mask, _) in self.masks.items()
        }


def _read(organs: Sequence[Organ], pieces: bool, case: CaseInputs, note: Note, progress: Progress) -> _Shapes:
    usable, faults = usable_masks(
        read_masks(case.labels, organs, note=note), keep="all" if pieces else "solid"
    )
    for fault in faults:
        note(fault)
    return _Shapes(usable, load_landmarks(case.landmarks))


def _fitted(
    cases: dict[str, _Shapes],
    organs: Sequence[Organ],
    figure: FigureChoice,
    most_figures: int,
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
            most_figures=most_figures,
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


def _is_finished(folder: Path, key: str) -> bool:
    return (finished_report(folder) or {}).get("fingerprint") == key


def _require_replaceable(folder: Path, labels: dict[str, str]) -> None:
    """Raise Occupied unless all that the folder holds is fits to labels with these digests."""
    if not (report := any_report(folder)):
        return
    if FITS_FILE not in report["files"]:
        raise Occupied(f"{folder} holds a segmentation, which a fit would replace.")
    if others := [organ for organ in report["organs"] if organ not in labels]:
        raise Occupied(f"{folder} holds a fit of the {listed(others)}, which this one lacks.")
    if any(report.get("labels", {}).get(organ) != labels[organ] for organ in report["organs"]):
        raise Occupied(f"{folder} holds a fit that is not known to be of these labels.")


def _write(key: str, overwrite: bool, case: tuple[Path, dict[str, Fit], dict[str, str]]) -> list[str]:
    """Write a case's folder, unless it is finished; return the notes of that."""
    folder, fits, labels = case
    with claimed_folder(folder):
        if not overwrite:
            _require_replaceable(folder, labels)
        if _is_finished(folder, key):
            return []
        return write_fits(folder, fits, extra={"fingerprint": key, "labels": labels})["notes"]
