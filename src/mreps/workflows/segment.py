"""The verb `segment`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice, Stage
from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.volume import Scan
from mreps.io.files import Note, Source
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.names import safe_name
from mreps.io.stored.drafts import claimed_folder
from mreps.io.stored.result_folders import REPORT_FILE, any_report, finished_report
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.options import Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.segmentation.segment import run_stage, segment_scan
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.checks import check_headers, require_organs
from mreps.workflows.inputs.listing import is_manifest
from mreps.workflows.inputs.loading import load_landmarks, prior_without_cases, with_series
from mreps.workflows.inputs.organs import OrganNames, among, known_name, required_organs
from mreps.workflows.parameters import Images, Labels, NamedPoints
from mreps.workflows.resuming import fingerprint
from mreps.workflows.segmentation import (
    Segmentation,
    case_folder,
    chosen_formats,
    first_series,
    has_paint,
    require_replaceable,
    restored,
    saved,
)

_NO_START = "There is nothing to start from. Give --prior, or --contours with --organ."


def segment(
    images: Images,
    prior: Prior | Source | None = None,
    *,
    out: Source | None = None,
    contours: Labels | None = None,
    landmarks: NamedPoints | None = None,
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
    """Segment each scan with a prior, a few contours, or both.

    Parameters
    ----------
    images
        The scans: one, a folder of them, a manifest, a list or {case: image}.
    prior
        A prior, or its file. Without one, the organs are learned from their contours.
    out
        A folder in which to write a folder for each case. Cases that these inputs have finished are skipped.
    contours
        Labels on a few slices, closed curves or a structure set, for some organs or all.
    landmarks
        Named points of each case, for a prior that was trained with them.
    organs
        With a prior, only these of its organs. Without one, the organs that are drawn.
    match
        The image match; "quantiles" is the papers' alone.
    formats
        Further label files to write: "nifti", or for a DICOM image "rtstruct" and "dicom-seg".
    tolerance_mm
        Doubt is the probability that the boundary is further off than this.
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
    until
        The last stage to run.
    ends
        For a tube, the LPS heights in mm of two axial planes at which it is cut flat.
    other_patient
        Whether one patient's prior may be used on another patient's scan.
    overwrite
        Whether to redo finished cases, and to replace edits and other scans' results in `out`.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Batch
        {case: Segmentation}; `.only` for one scan. A case that is refused is in `.failures`.

    Examples
    --------
    >>> import nibabel
    >>> image = nibabel.load("new/images/day07.nii.gz")
    >>> day = mreps.segment(image, "pelvis.mprior", organs="prostate").only
    >>> mask = nibabel.Nifti1Image(day.masks["prostate"].array.astype("uint8"), day.affine)
    >>> mask.shape == image.shape
    True
    """
    if prior is None and contours is None and not is_manifest(images):
        raise InputError(_NO_START)
    trained = None if prior is None else prior_without_cases(prior, jobs, scheduler, progress)
    organs = organs if trained else required_organs(organs, contours)
    plan = Plan.of(trained, organs, match, tolerance_mm, until, other_patient, ends)
    wanted = plan.organs
    cases = find_cases(images, contours=contours, landmarks=landmarks, organs=wanted, series=series)
    if trained is None and any(case.contours is None for case in cases):
        raise InputError(_NO_START)
    batch: Batch[Segmentation] = Batch(case.name for case in cases)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        check_headers(batch, cases)
        if trained is None:
            require_organs([case.contours for case in cases], wanted, read_contours)
        folder = None if out is None else output_folder(out)
        output = _Output(folder, chosen_formats(formats), overwrite, fingerprint(plan) if folder else "")
        job = partial(_segment, plan, output)
        batch.update(
            {case.name: done for case, done in batch.run(job, cases, executor, progress, "Segmenting")}
        )
    for done in batch.values():
        done.log_failed()
    for name in batch.failures:
        if folder and (folder / safe_name(name) / REPORT_FILE).exists():
            batch.note(name, [f"Its folder in {folder} is not from this run."])
    return batch


@dataclass(frozen=True, eq=False)
class Plan:
    """What to segment in each scan, and how."""

    prior: Prior | None
    organs: tuple[Organ, ...]
    options: Options

    @classmethod
    def of(
        cls,
        prior: Prior | None,
        organs: OrganNames,
        match: MatchChoice,
        tolerance_mm: float,
        until: Stage,
        other_patient: bool,
        ends: Mapping[str, Sequence[float]],
    ) -> Plan:
        """Check the arguments of `segment` that have these names."""
        wanted = required_organs(organs) if prior is None else among(prior.cohort.organs, organs)
        return cls(prior, wanted, Options(match, tolerance_mm, until, other_patient, _planes(ends, wanted)))

    def run(
        self,
        scan: Scan,
        contours: Mapping[str, Sequence[Contour]],
        landmarks: Landmarks | None,
        progress: Progress,
    ) -> Result:
        names = [organ.name for organ in self.organs]
        return segment_scan(
            scan,
            self.prior,
            contours={name: drawn for name, drawn in contours.items() if name in names},
            landmarks=landmarks,
            organs=names if self.prior else None,
            options=self.options,
            progress=progress,
        )


def after_stage(
    result: Result, scan: Scan, prior: Prior | None, stage: Stage, match: MatchChoice, progress: Progress
) -> Result:
    """Run one stage alone, from where the result stands."""
    options = Options(match, next(iter(result.organs.values())).tolerance_mm)
    return run_stage(result, scan, prior, stage, options=options, progress=progress)


@dataclass(frozen=True)
class _Output:
    folder: Path | None
    formats: tuple[str, ...]
    overwrite: bool
    plan_key: str


def _segment(plan: Plan, output: _Output, case: CaseInputs, note: Note, progress: Progress) -> Segmentation:
    progress(0.0, "Reading")
    case = with_series(case)
    require_formats(output.formats, first_series(case))
    folder = output.folder and case_folder(output.folder, case)
    key = folder and fingerprint(case, output.plan_key, output.formats)
    with claimed_folder(folder, progress) if folder else nullcontext():
        if folder and not output.overwrite and any_report(folder).get("fingerprint") == key:
            if painted := has_paint(folder):
                note(
                    "Its labels have been painted on, and are left as they are. `mreps edit` fits the paint."
                )
            if painted or finished_report(folder):
                return restored(folder)
        notes: list[str] = []
        scan = read_scan(case.image, note=notes.append)
        drawn = (
            {}
            if case.contours is None
            else read_contours(case.contours, plan.organs, drawn_on=case.image, note=notes.append)
        )
        if folder and not output.overwrite:
            names = [organ.name for organ in plan.organs] if plan.prior else drawn
            require_replaceable(folder, scan_digest(scan), names, drawn)
        result = plan.run(scan, drawn, load_landmarks(case.landmarks), progress)
        done = Segmentation.of(case.name, result, scan, plan.organs)
        if folder:
            facts = {"fingerprint": key, "notes": notes}
            done, notes = saved(done, folder, output.formats, first_series(case), facts)
    for text in (*notes, *done.notes()):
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
