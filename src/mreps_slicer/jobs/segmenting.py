"""Segmenting one image or a folder."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mreps.base.arrays import Array
from mreps.base.choices import MatchChoice, Stage
from mreps.base.progress import Progress
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.workflows import segment as workflow
from mreps.workflows.edit import amended
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.segmentation import paint_in, restored
from mreps_slicer.jobs.cache import Inputs, result_of, scan_at
from mreps_slicer.jobs.outcome import Outcome, outcome_of


@dataclass(frozen=True)
class Settings:
    organs: tuple[str, ...]
    match: MatchChoice
    tolerance_mm: float
    other_patient: bool


@dataclass(frozen=True, eq=False)
class Start:
    contours: dict[str, tuple[Contour, ...]]
    painted: dict[str, Volume]  # by segment name
    landmarks: Landmarks | None
    ends: dict[str, tuple[float, float]]


@dataclass(frozen=True)
class CaseRow:
    """A case of a folder that has been segmented."""

    name: str
    images: str  # the folder or manifest
    prior: str | None
    folder: str  # of its result; empty if it failed
    patches: int
    notes: tuple[str, ...]
    failure: str | None


def preload(progress: Progress, inputs: Inputs) -> None:
    scan_at(inputs.scan_file)


def segment(progress: Progress, inputs: Inputs, start: Start, settings: Settings, until: Stage) -> Outcome:
    (scan, notes), prior = scan_at(inputs.scan_file), inputs.prior
    organs = settings.organs if prior else dict.fromkeys([*start.painted, *start.contours])
    plan = workflow.Plan.of(
        prior, organs, settings.match, settings.tolerance_mm, until, settings.other_patient, start.ends
    )
    painted = read_contours(start.painted, plan.organs) if start.painted else {}
    return outcome_of(plan.run(scan, painted | start.contours, start.landmarks, progress), inputs.grid, notes)


def run_stage(progress: Progress, inputs: Inputs, state: Array, stage: Stage, match: MatchChoice) -> Outcome:
    result = workflow.after_stage(result_of(state), inputs.scan, inputs.prior, stage, match, progress)
    return outcome_of(result, inputs.grid)


def segment_folder(
    progress: Progress, images: str, out: str, prior: str | None, contours: str | None, settings: Settings
) -> tuple[CaseRow, ...]:
    _cases.cache_clear()
    batch = workflow.segment(images, prior, out=out, contours=contours, **vars(settings), progress=progress)

    def row(name: str) -> CaseRow:
        done, notes = batch.get(name), tuple(batch.notes.get(name, ()))
        patches = sum(len(organ.patches) for organ in done.organs.values()) if done else 0
        return CaseRow(
            name, images, prior, str(done.folder) if done else "", patches, notes, batch.failures.get(name)
        )

    return tuple(map(row, batch.names))


def open_case(progress: Progress, case: CaseRow) -> tuple[Scan, Outcome, str | None]:
    inputs = _cases(case.images)[case.name]
    return with_result(read_scan(inputs.image, series=inputs.series), Path(case.folder))


def with_result(scan: Scan, folder: Path) -> tuple[Scan, Outcome, str | None]:
    """Return a case's scan, its result with any paint of its folder fitted, and the result's revision."""
    done = restored(folder)
    return scan, outcome_of(amended(done.result, scan, None, paint=paint_in(done)), scan.grid), done.revision


@lru_cache(1)
def _cases(images: str) -> dict[str, CaseInputs]:
    return {case.name: case for case in find_cases(images)}
