"""The verb `check`."""

from __future__ import annotations

from mreps.base.choices import USUAL_TOLERANCE_MM
from mreps.base.parallel import Jobs
from mreps.base.progress import Progress, silent
from mreps.io.files import Source
from mreps.segmentation.prior import Prior
from mreps.workflows.batch import Batch
from mreps.workflows.inputs.cases import find_labelled_cases
from mreps.workflows.inputs.given import given_organs
from mreps.workflows.inputs.loading import prior_without_cases
from mreps.workflows.inputs.organs import OrganNames
from mreps.workflows.parameters import Images, Labels, NamedPoints
from mreps.workflows.plans import Plan
from mreps.workflows.segment import run_plan
from mreps.workflows.segmentation import Segmentation


def check(
    images: Images,
    labels: Labels | None = None,
    prior: Prior | Source | None = None,
    *,
    out: Source | None = None,
    organs: OrganNames = (),
    landmarks: NamedPoints | None = None,
    registration: Source | None = None,
    tolerance_mm: float = USUAL_TOLERANCE_MM,
    series: str | None = None,
    other_patient: bool = False,
    overwrite: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Batch[Segmentation]:
    """Judge labels from any source against their images and a prior. The labels stay as they are.

    Parameters
    ----------
    images
        The scans: one, a folder of them, a manifest, a list or {case: image}.
    labels
        Masks or maps of probabilities, unless `images` is a manifest or a folder that has them.
    prior
        A prior, or its file. Without one, only the labels' shapes are judged.
    out
        A folder for `results.csv`, `results.html` and a folder for each case, which `edit` can mend.
    organs
        The organs, with any label values. By default they are the prior's, or else the named segments.
    landmarks
        Named points of each case, for a prior that was trained with them.
    registration
        A DICOM REG file, or a folder of them, that links each scan with a training scan of the same patient.
    tolerance_mm
        Doubt is the probability that the boundary is further off than this.
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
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
        {case: Segmentation}, whose organs are the labels with their verdicts and patches.

    Examples
    --------
    >>> day = mreps.check("new/images/day07.nii.gz", "new/labels/day07.nii.gz", "pelvis.mprior").only
    >>> day.organs["bladder"].verdict.grade
    'good'
    """
    trained = None if prior is None else prior_without_cases(prior, jobs, scheduler, progress)
    wanted = organs if trained else given_organs(organs, images if labels is None else labels)
    plan = Plan.of(
        trained,
        wanted,
        tolerance_mm=tolerance_mm,
        other_patient=other_patient,
        registration=registration,
        labels="check",
    )
    cases = find_labelled_cases(images, labels, plan.organs, landmarks=landmarks, series=series)
    return run_plan(plan, cases, bool(organs), out, (), overwrite, jobs, scheduler, progress)
