"""The verb `compare`: one set of labels against another."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mreps.base.choices import USUAL_TOLERANCE_MM, require_tolerance
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.imaging.measures import compare_masks
from mreps.io.files import Note, Source
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.masks import read_masks
from mreps.segmentation.cohort import Organ
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases, partners
from mreps.workflows.inputs.checks import require_organs
from mreps.workflows.inputs.listing import Inputs, list_marks
from mreps.workflows.inputs.organs import OrganNames, required_organs
from mreps.workflows.scores import FINAL, OrganScore, Scores, tabulated
from mreps.workflows.views import worst_views


def compare(
    labels: Inputs,
    truth: Inputs,
    organs: OrganNames,
    *,
    out: Source | None = None,
    tolerance_mm: float = USUAL_TOLERANCE_MM,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score `labels` against `truth`, in world space. With `out`, writes `comparison.csv` and `.html`.

    An organ that only the truth has scores a Dice of 0; one that the truth lacks is skipped.
    """
    wanted = required_organs(organs)
    require_tolerance(tolerance_mm)
    cases = [case for case in find_cases(labels=labels, organs=wanted) if case.labels is not None]
    truths = partners(list_marks(labels, wanted), list_marks(truth, wanted), "true labels", all_used=True)
    pairs = [replace(case, labels=[case.labels, true]) for case, true in zip(cases, truths, strict=True)]
    batch: Batch[dict[str, OrganScore]] = Batch(case.name for case in cases)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        for sources in (truths, [case.labels for case in cases]):
            require_organs(sources, wanted)
        table = None if out is None else output_folder(out) / "comparison.csv"
        scored = batch.run(partial(_score, wanted, tolerance_mm), pairs, executor, progress, "Comparing")
        batch.update({case.name: scores for case, scores in scored})
    return tabulated("Comparison of two sets of labels", batch, tolerance_mm, table)


def _score(
    organs: Sequence[Organ], tolerance_mm: float, case: CaseInputs, note: Note, progress: Progress
) -> dict[str, OrganScore]:
    labels, true_labels = case.labels
    truths = read_masks(true_labels, organs, note=note)
    try:
        masks = read_masks(labels, organs, like=next(iter(truths.values())).grid, note=note)
    except MissingOrgans as error:
        note(str(error))
        masks = {}
    scores = {}
    for name, truth in truths.items():
        mask = masks.get(name) or truth.with_array(np.zeros(truth.grid.shape, bool))
        scores[name] = OrganScore({FINAL: compare_masks(mask, truth, tolerance_mm)}, worst_views(mask, truth))
    return scores
