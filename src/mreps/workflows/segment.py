"""The verb `segment`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice, Stage
from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.base.words import listed
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import Note, Source
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.names import safe_name
from mreps.io.stored.drafts import claimed_folder
from mreps.io.stored.result_folders import REPORT_FILE, any_report, finished_report
from mreps.io.stored.results import require_formats
from mreps.segmentation.cohort import scan_digest
from mreps.segmentation.prior import Prior
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases
from mreps.workflows.inputs.checks import check_headers, require_organs
from mreps.workflows.inputs.given import EmptyLabels, given_organs, read_given
from mreps.workflows.inputs.listing import is_manifest
from mreps.workflows.inputs.loading import load_landmarks, prior_without_cases, with_series
from mreps.workflows.inputs.organs import OrganNames, required_organs
from mreps.workflows.parameters import Images, Labels, NamedPoints
from mreps.workflows.plans import Plan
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

_NO_START = "There is nothing to start from. Give --prior, --from, or --contours with --organ."


def segment(
    images: Images,
    prior: Prior | Source | None = None,
    *,
    out: Source | None = None,
    contours: Labels | None = None,
    labels: Labels | None = None,
    landmarks: NamedPoints | None = None,
    registration: Source | None = None,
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
    """Segment each scan with a prior, a few contours, labels from another source, or several of these.

    Parameters
    ----------
    images
        The scans: one, a folder of them, a manifest, a list or {case: image}.
    prior
        A prior, or its file. Without one, the organs are learned from their contours.
    out
        A folder for `results.csv`, `results.html` and a folder for each case. Finished cases are skipped.
    contours
        Labels on a few slices, closed curves or a structure set, for some organs or all.
    labels
        Masks or maps of probabilities from any source, as one more image match: `--from` on the command line.
    landmarks
        Named points of each case, for a prior that was trained with them.
    registration
        A DICOM REG file, or a folder of them, that links each scan with a training scan of the same patient.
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
    if prior is None and contours is None and labels is None and not is_manifest(images):
        raise InputError(_NO_START)
    trained = None if prior is None else prior_without_cases(prior, jobs, scheduler, progress)
    wanted = organs
    if trained is None:
        wanted = required_organs(organs, contours) if labels is None else given_organs(organs, labels)
    plan = Plan.of(
        trained,
        wanted,
        match=match,
        tolerance_mm=tolerance_mm,
        until=until,
        other_patient=other_patient,
        ends=ends,
        registration=registration,
        labels=None if labels is None else "mend",
    )
    cases = find_cases(
        images, labels, contours=contours, landmarks=landmarks, organs=plan.organs, series=series
    )
    if trained is None and labels is None and any(case.contours is None for case in cases):
        raise InputError(_NO_START)
    return run_plan(plan, cases, bool(organs), out, formats, overwrite, jobs, scheduler, progress)


def run_plan(
    plan: Plan,
    cases: Sequence[CaseInputs],
    named: bool,
    out: Source | None,
    formats: str | Sequence[str],
    overwrite: bool,
    jobs: Jobs,
    scheduler: str | None,
    progress: Progress,
) -> Batch[Segmentation]:
    """Carry out a plan on each case. `named` says that the user chose its organs."""
    batch: Batch[Segmentation] = Batch(case.name for case in cases)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        check_headers(batch, cases)
        if plan.prior is None and plan.labels is None:
            require_organs([case.contours for case in cases], plan.organs, read_contours)
        folder = None if out is None else output_folder(out)
        output = _Output(folder, chosen_formats(formats), overwrite, fingerprint(plan) if folder else "")
        job, doing = partial(_segment, plan, output), "Checking" if plan.labels == "check" else "Segmenting"
        batch.update({case.name: done for case, done in batch.run(job, cases, executor, progress, doing)})
    for name in batch.failures:
        if folder and (folder / safe_name(name) / REPORT_FILE).exists():
            batch.note(name, [f"Its folder in {folder} is not from this run."])
    if plan.labels == "check":
        _name_missing(batch, [organ.name for organ in plan.organs], named)
    for done in batch.values():
        done.log_failed()
    return batch


def _name_missing(batch: Batch[Segmentation], organs: Sequence[str], named: bool) -> None:
    """A label that is not there is a failure, if it was asked for or other cases have it."""
    expected = [name for name in organs if named or any(name in done.organs for done in batch.values())]
    for case, done in batch.items():
        if missing := [name for name in expected if name not in done.organs]:
            batch.fail_in_part(case, f"Its label of the {listed(missing)} is missing or empty.")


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
        scan = read_scan(case.image, series=case.series, note=notes.append)
        drawn = (
            {}
            if case.contours is None
            else read_contours(case.contours, plan.organs, drawn_on=case.image, note=notes.append)
        )
        labels = _labels(plan, case, scan, notes.append)
        if folder and not output.overwrite:
            guided, whole = [*drawn, *labels], plan.prior and plan.labels != "check"
            names = [organ.name for organ in plan.organs] if whole else guided
            require_replaceable(folder, scan_digest(scan), names, guided)
        result = plan.run(scan, drawn, load_landmarks(case.landmarks), progress, labels, case.name)
        done = Segmentation.of(case.name, result, scan, plan.organs)
        if folder:
            facts = {"fingerprint": key, "notes": notes}
            done, notes = saved(
                done, folder, output.formats, first_series(case), facts, scan=scan, prior=plan.prior
            )
    for text in (*notes, *done.notes()):
        note(text)
    return done


def _labels(plan: Plan, case: CaseInputs, scan: Scan, note: Note) -> dict[str, Volume]:
    try:
        return read_given(case.labels, plan.organs, scan, case.image, note) if plan.labels else {}
    except EmptyLabels as error:
        if plan.labels == "check" or plan.prior is None:
            raise
        note(f"{error} The prior alone has segmented this scan.")
        return {}
