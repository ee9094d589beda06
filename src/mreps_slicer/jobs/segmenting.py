"""Segmenting one image or a folder."""

from dataclasses import dataclass
from functools import lru_cache

from mreps.base.arrays import Array
from mreps.base.choices import MatchChoice, Stage
from mreps.base.progress import Progress
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan, Volume
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.stored.results import read_result
from mreps.segmentation import segment as engine
from mreps.segmentation.cohort import Organ
from mreps.segmentation.options import Options
from mreps.workflows import segment as workflow
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.organs import among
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
    organs = among(prior.cohort.organs, settings.organs) if prior else tuple(map(Organ, start.painted))
    painted = read_contours(start.painted, organs) if start.painted else {}
    names = [organ.name for organ in organs]
    result = engine.segment_scan(
        scan,
        prior,
        contours={
            name: drawn for name, drawn in (painted | start.contours).items() if not prior or name in names
        },
        landmarks=start.landmarks,
        organs=names if prior else None,
        options=Options(settings.match, settings.tolerance_mm, until, settings.other_patient, start.ends),
        progress=progress,
    )
    return outcome_of(result, inputs.grid, notes)


def run_stage(progress: Progress, inputs: Inputs, state: Array, stage: Stage, match: MatchChoice) -> Outcome:
    result = result_of(state)
    options = Options(match, next(iter(result.organs.values())).tolerance_mm)
    result = engine.run_stage(result, inputs.scan, inputs.prior, stage, options=options, progress=progress)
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


def open_case(progress: Progress, case: CaseRow) -> tuple[Scan, Outcome]:
    inputs = _cases(case.images)[case.name]
    scan = read_scan(inputs.image, series=inputs.series)
    return scan, outcome_of(read_result(case.folder), scan.grid)


@lru_cache(1)
def _cases(images: str) -> dict[str, CaseInputs]:
    return {case.name: case for case in find_cases(images)}
