"""Segmenting one image or a folder."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import mreps
from mreps.base.arrays import Array
from mreps.base.choices import MatchChoice, Stage
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.stored.overview import GRADES, worst_of
from mreps.workflows.edit import amended
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.given import segments_as_organs
from mreps.workflows.plans import LabelUse, Plan, after_stage
from mreps.workflows.segmentation import paint_in, restored
from mreps_slicer.jobs.cache import Inputs, result_of, scan_at
from mreps_slicer.jobs.outcome import Outcome, outcome_of


@dataclass(frozen=True)
class Settings:
    organs: tuple[str, ...]
    match: MatchChoice
    tolerance_mm: float
    other_patient: bool
    registration: str | None


@dataclass(frozen=True, eq=False)
class Start:
    contours: dict[str, tuple[Contour, ...]]
    painted: dict[str, Volume]  # by segment name
    landmarks: Landmarks | None
    ends: dict[str, tuple[float, float]]
    labels: dict[str, Volume]  # whole organs from any source, by segment name
    values: dict[str, int]  # their label values


@dataclass(frozen=True)
class CaseRow:
    """A case of a folder that has been segmented."""

    name: str
    images: str  # the folder or manifest
    prior: str | None
    folder: str  # of its result; empty if it failed
    verdict: str  # of its worst organ
    patches: int
    notes: tuple[str, ...]
    failure: str | None


def preload(progress: Progress, inputs: Inputs) -> None:
    scan_at(inputs.scan_file)


def segment(progress: Progress, inputs: Inputs, start: Start, settings: Settings, until: Stage) -> Outcome:
    return _run(progress, inputs, start, settings, until, "mend" if start.labels else None)


def check(progress: Progress, inputs: Inputs, start: Start, settings: Settings) -> Outcome:
    if not start.labels:
        raise InputError("There is nothing to check. Choose a segmentation.")
    return _run(progress, inputs, start, settings, "voxel", "check")


def _run(
    progress: Progress, inputs: Inputs, start: Start, settings: Settings, until: Stage, use: LabelUse | None
) -> Outcome:
    (scan, said), prior, options = scan_at(inputs.scan_file), inputs.prior(progress), vars(settings)
    if not (prior or (start.labels and settings.organs)):
        options = options | {"organs": dict.fromkeys([*start.painted, *start.contours, *start.labels])}
    plan, notes = Plan.of(prior, **options, until=until, ends=start.ends, labels=use), list(said)
    painted = read_contours(start.painted, plan.organs) if start.painted else {}
    labels = segments_as_organs(start.labels, start.values, plan.organs, notes.append) if use else {}
    return outcome_of(
        plan.run(scan, painted | start.contours, start.landmarks, progress, labels), inputs.grid, notes
    )


def run_stage(progress: Progress, inputs: Inputs, state: Array, stage: Stage, match: MatchChoice) -> Outcome:
    result = after_stage(result_of(state), inputs.scan, inputs.prior(progress), stage, match, progress)
    return outcome_of(result, inputs.grid)


def segment_folder(
    progress: Progress, images: str, out: str, prior: str | None, contours: str | None, settings: Settings
) -> tuple[CaseRow, ...]:
    batch = mreps.segment(images, prior, out=out, contours=contours, **vars(settings), progress=progress)
    return _rows(batch, images, prior)


def mend_folder(
    progress: Progress, images: str, out: str, prior: str | None, labels: str | None, settings: Settings
) -> tuple[CaseRow, ...]:
    batch = mreps.segment(images, prior, out=out, labels=labels, **vars(settings), progress=progress)
    return _rows(batch, images, prior)


def check_folder(
    progress: Progress, images: str, out: str, prior: str | None, labels: str | None, settings: Settings
) -> tuple[CaseRow, ...]:
    options = {name: value for name, value in vars(settings).items() if name != "match"}
    return _rows(mreps.check(images, labels, prior, out=out, **options, progress=progress), images, prior)


def _rows(batch: mreps.Batch[mreps.Segmentation], images: str, prior: str | None) -> tuple[CaseRow, ...]:
    """Return the cases that have results, worst first, and then the others."""
    _cases.cache_clear()  # the folder may have changed since its last run

    def row(name: str) -> CaseRow:
        done, notes = batch.get(name), tuple(batch.notes.get(name, ()))
        if done is None:
            return CaseRow(name, images, prior, "", "failed", 0, notes, batch.failures[name])
        gaps = [batch.gaps[name]] if name in batch.gaps else []
        grade = worst_of(["failed"] if gaps else [organ.verdict.grade for organ in done.organs.values()])
        patches = sum(len(organ.patches) for organ in done.organs.values())
        return CaseRow(name, images, prior, str(done.folder), grade, patches, (*gaps, *notes), None)

    return tuple(
        sorted(map(row, batch.names), key=lambda one: (bool(one.failure), GRADES.index(one.verdict)))
    )


def open_case(progress: Progress, case: CaseRow) -> tuple[Scan, Outcome, str | None]:
    inputs = _cases(case.images)[case.name]
    return with_result(read_scan(inputs.image, series=inputs.series), Path(case.folder))


def with_result(scan: Scan, folder: Path) -> tuple[Scan, Outcome, str | None]:
    """Return a case's scan, its result with any paint of its folder fitted, and the result's revision."""
    done = restored(folder)
    return scan, outcome_of(amended(done.result, scan, paint=paint_in(done)), scan.grid), done.revision


@lru_cache(1)
def _cases(images: str) -> dict[str, CaseInputs]:
    return {case.name: case for case in find_cases(images)}
