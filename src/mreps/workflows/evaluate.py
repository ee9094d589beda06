"""The verb `evaluate`: leave-one-out, or a saved prior on new cases."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from mreps.base.choices import (
    USUAL_TOLERANCE_MM,
    Align,
    FigureChoice,
    MatchChoice,
    ModalityChoice,
    StartChoice,
    require_choice,
)
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, part, silent
from mreps.editing.edit import with_tolerance
from mreps.fitting.mask import Fit, fit_mask
from mreps.imaging.measures import compare_masks, vertex_errors
from mreps.imaging.sections import three_contours
from mreps.imaging.volume import Scan, Volume
from mreps.io.files import Note, Source
from mreps.io.stored.prior_file import FittedCases
from mreps.segmentation.cohort import Organ, Sample, scan_digest
from mreps.segmentation.options import Options
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import Result
from mreps.segmentation.segment import segment_scan
from mreps.training.evaluation import leave_one_out
from mreps.workflows.batch import Batch, claimed_output
from mreps.workflows.cohorts import checked_sources, fitted_cases, inputs_key
from mreps.workflows.inputs.cases import CaseInputs, find_labelled_cases
from mreps.workflows.inputs.loading import load_case, load_prior
from mreps.workflows.inputs.organs import OrganNames, among, required_organs
from mreps.workflows.parameters import Images, Labels, NamedPoints
from mreps.workflows.resuming import journalled
from mreps.workflows.scores import FINAL, Doubts, OrganScore, Scores, tabulated
from mreps.workflows.views import worst_views

STARTS = {"auto": "", "contours": ", from three contours", "fit": ", from the fit to the true label"}


def evaluate(
    images: Images,
    labels: Labels | None = None,
    organs: OrganNames = (),
    *,
    prior: Prior | Source | None = None,
    out: Source | None = None,
    start: StartChoice = "auto",
    match: MatchChoice = "auto",
    tolerance_mm: float = USUAL_TOLERANCE_MM,
    align: Align = "auto",
    modality: ModalityChoice = "auto",
    figure: FigureChoice = "auto",
    landmarks: NamedPoints | None = None,
    series: str | None = None,
    other_patient: bool = False,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score the fit, the start and each stage: of a prior on new cases, or with each case left out in turn.

    Parameters
    ----------
    images
        The scans: one, a folder of them, a manifest, a list or {case: image}.
    labels
        Their labels, unless `images` is a manifest or a folder that has them.
    organs
        The organs, with their label values or their segments' names: "prostate=2", or {"prostate": 2}.
        With a prior, they are by default its own.
    prior
        The prior to test. Without one, a prior is trained for each case from the others.
    out
        A folder for `evaluation.csv` and `evaluation.html`.
    start
        Begin as `segment` does, from three true "contours", or from the "fit" to the true label.
    match
        The image match; "quantiles" is the papers' alone.
    tolerance_mm
        For surface Dice, and for what counts as a wrong point.
    align
        As for `train`.
    modality
        As for `train`.
    figure
        The kind of m-rep; "auto" picks it from the shapes.
    landmarks
        As for `train`.
    series
        Which image, where a case has several: a DICOM series' number, description or UID.
    other_patient
        Whether one patient's prior may be used on another patient's scan.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Scores
        The measures of each case, organ and stage.

    Examples
    --------
    >>> scores = mreps.evaluate("new/images", "new/labels", "bladder", prior="pelvis.mprior")
    >>> scores.median("bladder", "dice") > 0.9
    True
    """
    trained = None if prior is None else load_prior(prior, jobs=jobs, scheduler=scheduler, progress=progress)
    wanted = (
        required_organs(organs, labels, images) if trained is None else among(trained.cohort.organs, organs)
    )
    require_choice("start", start, StartChoice)
    options = Options(match=match, tolerance_mm=tolerance_mm, other_patient=other_patient)
    choices = {"align": align, "modality": modality, "figure": figure}
    cases = find_labelled_cases(images, labels, wanted, landmarks=landmarks, series=series)
    if trained is None and len(cases) < 2:
        raise InputError("Leave-one-out needs at least two cases. Give more, or test a saved --prior.")
    batch: Batch[dict[str, OrganScore]] = Batch(case.name for case in cases)
    with (
        claimed_output(out, progress) as folder,
        running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress),
    ):
        sources = checked_sources(batch, cases, wanted, required=bool(organs), reviewed=True)
        cases, table = batch.sound(cases), folder and folder / "evaluation.csv"
        key = inputs_key(table, cases, executor, wanted, trained, start, options, choices)
        with journalled(executor, table, key) as journal:
            if trained is None:
                fitted = fitted_cases(batch, sources, wanted, choices, journal, part(progress, 0, 0.15))
                batch.update(left_out_scores(fitted, start, options, journal, part(progress, 0.15, 1)))
            else:
                tested = batch.run(
                    partial(_test, trained, wanted, start, options), cases, journal, progress, "Testing"
                )
                batch.update({case.name: scores for case, scores in tested})
        title = "Leave-one-out" if trained is None else "A prior on new cases"
        return tabulated(title + STARTS[start], batch, tolerance_mm, table)


def left_out_scores(
    fitted: FittedCases,
    start: StartChoice = "auto",
    options: Options = Options(),  # noqa: B008 (it is frozen)
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Iterator[tuple[str, dict[str, OrganScore]]]:
    """Yield each case's name with its scores under a prior built from the others."""
    results = leave_one_out(
        fitted.cohort,
        contours=start == "contours",
        from_fit=start == "fit",
        match=options.match,
        executor=executor,
        progress=progress,
    )
    for index, result in results:
        yield fitted.names[index], _sample_scores(result, fitted.cohort.samples[index], options.tolerance_mm)


def _sample_scores(result: Result, sample: Sample, tolerance_mm: float) -> dict[str, OrganScore]:
    result = with_tolerance(result, tolerance_mm)
    return {
        name: _organ_score(result, name, sample.restored(20.0, 0.0), label.mask, label.fit)
        for name, label in sample.labels.items()
        if name in result.organs
    }


def _test(
    prior: Prior,
    organs: Sequence[Organ],
    start: str,
    options: Options,
    inputs: CaseInputs,
    note: Note,
    progress: Progress,
) -> dict[str, OrganScore]:
    case = load_case(inputs, organs)
    for text in case.notes:
        note(text)
    if scan_digest(case.scan) in {sample.digest for sample in prior.cohort.samples}:
        note("The prior was trained on this scan, so its scores are flattering.")
    fits = {
        name: fit_mask(mask, reference=prior.organs[name].shape.mean) for name, mask in case.masks.items()
    }
    result = segment_scan(
        case.scan,
        prior,
        contours={
            name: three_contours(mask, axial=prior.frame.modality == "ct")
            for name, mask in case.masks.items()
            if start == "contours"
        },
        starts={name: fit.model for name, fit in fits.items() if start == "fit"},
        landmarks=case.landmarks,
        organs=list(case.masks),
        options=options,
        progress=progress,
    )
    for text in result.notes:
        note(text)
    return {
        name: _organ_score(result, name, case.scan, case.masks[name], fits[name]) for name in result.organs
    }


def _organ_score(result: Result, name: str, scan: Scan, truth: Volume, fit: Fit) -> OrganScore:
    organ = result.organs[name]
    models = {"fit": fit.model, **organ.stages}
    points = np.concatenate([organ.surface.vertices, *(model.tips for model in models.values())])
    grid = scan.grid.cropped(scan.grid.box(points, 10.0))
    masks = {stage: model.surface.fill(grid) for stage, model in models.items()} | {
        FINAL: result.masks(grid)[name]
    }
    seen = scan.grid.contains(organ.surface.vertices)
    wrong = vertex_errors(organ.surface, truth) > organ.tolerance_mm
    return OrganScore(
        {stage: compare_masks(mask, truth, organ.tolerance_mm) for stage, mask in masks.items()},
        worst_views(masks[FINAL], truth, scan.image),
        Doubts(organ.doubt[seen], organ.flagged[seen], wrong[seen]),
        organ.verdict,
    )
