"""The verb `segment`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice, Stage
from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.io.files import Note, Source
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.segments import label_values
from mreps.io.names import safe_name
from mreps.io.stored.result_folders import REPORT_FILE
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.options import Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.segment import segment_scan
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.checks import check_headers, require_organs
from mreps.workflows.inputs.listing import Inputs, is_manifest
from mreps.workflows.inputs.loading import load_landmarks, prior_without_cases, with_series
from mreps.workflows.inputs.organs import OrganNames, among, known_name, required_organs
from mreps.workflows.resuming.fingerprints import fingerprint
from mreps.workflows.resuming.folders import case_folder, finished, require_unedited
from mreps.workflows.saving import chosen_formats, first_series, restored, save
from mreps.workflows.segmentation import Segmentation

_NO_START = "There is nothing to start from. Give --prior, or --contours with --organ."


def segment(
    images: Inputs,
    prior: Prior | Source | None = None,
    *,
    out: Source | None = None,
    contours: Inputs = None,
    landmarks: Inputs = None,
    organs: OrganNames = (),
    match: MatchChoice = "auto",
    formats: str | Sequence[str] = (),
    tolerance_mm: float = USUAL_TOLERANCE_MM,
    series: str | None = None,
    until: Stage = "voxel",
    ends: Mapping[str, Sequence[float]] = {},
    other_patient: bool = False,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch[Segmentation]:
    """Segment each image with a prior, a few contours, or both. Returns {case: segmentation}.

    With `out`, writes a folder a case there, and skips those that the same inputs have finished.
    """
    trained = None if prior is None else prior_without_cases(prior)
    if trained is None and contours is None and not is_manifest(images):
        raise InputError(_NO_START)
    wanted = required_organs(organs) if trained is None else among(trained.cohort.organs, organs)
    options = Options(match, tolerance_mm, until, other_patient, _planes(ends, wanted))
    cases = find_cases(images, contours=contours, landmarks=landmarks, organs=wanted, series=series)
    if trained is None and any(case.contours is None for case in cases):
        raise InputError(_NO_START)
    batch: Batch[Segmentation] = Batch(case.name for case in cases)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        check_headers(batch, cases)
        if trained is None:
            require_organs([case.contours for case in cases], wanted, read_contours)
        plan = _Plan(
            trained, fingerprint(trained) if out else "", wanted, options, chosen_formats(formats), overwrite
        )
        folder = None if out is None else output_folder(out)
        job = partial(_segment, plan, folder)
        batch.update(
            {case.name: done for case, done in batch.run(job, cases, executor, progress, "Segmenting")}
        )
    for name in batch.failures:
        if folder and (folder / safe_name(name) / REPORT_FILE).exists():
            batch.note(name, [f"Its folder in {folder} is not from this run."])
    return batch


@dataclass(frozen=True, eq=False)
class _Plan:
    prior: Prior | None
    prior_key: str
    organs: tuple[Organ, ...]
    options: Options
    formats: tuple[str, ...]
    overwrite: bool


def _segment(plan: _Plan, out: Path | None, case: CaseInputs, note: Note, progress: Progress) -> Segmentation:
    progress(0.0, "Reading")
    case = with_series(case)
    require_formats(plan.formats, first_series(case))
    folder, key = case_folder(out, case) if out else None, None
    if folder:
        key = fingerprint(case, plan.prior_key, plan.organs, plan.options, plan.formats)
        if not plan.overwrite:
            if finished(folder, key):
                return restored(folder)
            require_unedited(folder)
    notes: list[str] = []
    scan, names = read_scan(case.image, note=notes.append), [organ.name for organ in plan.organs]
    drawn = {} if case.contours is None else read_contours(case.contours, plan.organs, note=notes.append)
    result = segment_scan(
        scan,
        plan.prior,
        contours=drawn,
        landmarks=load_landmarks(case.landmarks),
        organs=names if plan.prior else None,
        options=plan.options,
        progress=progress,
    )
    labels = label_values(names, {organ.name: organ.value for organ in plan.organs})
    done = Segmentation(case.name, result, scan.grid, scan_digest(scan), labels, folder)
    for text in save(done, plan.formats, first_series(case), notes, {"fingerprint": key}):
        note(text)
    return done


def _planes(ends: Mapping[str, Sequence[Any]], organs: Sequence[Organ]) -> dict[str, tuple[float, float]]:
    planes = {}
    for name, heights in ends.items():
        try:
            low, high = sorted(map(float, heights))
        except ValueError:
            raise InputError(f"The ends of the {name} must be two heights in mm, not {heights}.") from None
        planes[known_name(name, [organ.name for organ in organs], "list of organs")] = low, high
    return planes
