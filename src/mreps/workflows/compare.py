"""The verb `compare`: one set of labels against another."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mreps.base.choices import USUAL_TOLERANCE_MM, require_tolerance
from mreps.base.errors import InputError
from mreps.base.parallel import Jobs, running
from mreps.base.progress import Progress, silent
from mreps.imaging.measures import comparison
from mreps.imaging.volume import Volume
from mreps.io.files import Note, Source
from mreps.io.images.scans import require_overlap
from mreps.io.labels.choosing import MissingOrgans
from mreps.io.labels.masks import masks_against
from mreps.io.labels.sources import Backdrop, dicom_kind, resolved
from mreps.io.organs import Wanted
from mreps.io.worlds import ANY_WORLD, world_of
from mreps.workflows.batch import Batch, output_folder
from mreps.workflows.inputs.cases import CaseInputs, find_cases, partners
from mreps.workflows.inputs.checks import require_organs
from mreps.workflows.inputs.listing import list_marks
from mreps.workflows.inputs.organs import OrganNames, among, required_organs
from mreps.workflows.parameters import Labels
from mreps.workflows.scores import FINAL, OrganScore, Scores, tabulated
from mreps.workflows.views import views_through


def compare(
    labels: Labels,
    truth: Labels,
    organs: OrganNames = (),
    *,
    truth_organs: OrganNames = (),
    out: Source | None = None,
    tolerance_mm: float = USUAL_TOLERANCE_MM,
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Scores:
    """Score one set of labels against another, in world space.

    An organ that only the truth has scores a Dice of 0; one that the truth lacks is skipped.

    Parameters
    ----------
    labels
        The labels to score: of one case or of several.
    truth
        The labels to score them against, on any grid.
    organs
        The organs, with their label values or their segments' names: "prostate=2", or {"prostate": 2}.
    truth_organs
        The values or names that organs have in the truth, where those differ.
    out
        A folder for `comparison.csv` and `comparison.html`.
    tolerance_mm
        For surface Dice.
    jobs
        Worker processes: by default one a core, and 1 for this process alone. Or an executor to share.
    scheduler
        The address of a Dask scheduler, on whose cluster the cases then run.
    progress
        Called with the share done and a message. It may raise `Cancelled`.

    Returns
    -------
    Scores
        The measures of each case and organ.

    Examples
    --------
    >>> mreps.compare("results", "new/labels", {"bladder": 1}).median("bladder", "mean_mm") < 2
    True
    """
    wanted = required_organs(organs, labels, truth)
    renamed = required_organs(truth_organs, truth) if truth_organs else ()
    others = {organ.name: organ for organ in among(wanted, renamed, "list of organs")} if renamed else {}
    true = [others.get(organ.name, organ) for organ in wanted]
    require_tolerance(tolerance_mm)
    cases = [case for case in find_cases(labels=labels, organs=wanted) if case.labels is not None]
    names = [case.name for case in cases]
    truths = partners(
        list_marks(labels, wanted), list_marks(truth, true, cases=names), "true labels", all_used=True
    )
    pairs = [replace(case, labels=[case.labels, own]) for case, own in zip(cases, truths, strict=True)]
    batch: Batch[dict[str, OrganScore]] = Batch(names)
    with running(jobs, scheduler, progress, cases=len(cases), preload=[__name__]) as (executor, progress):
        require_organs(truths, true)
        table = None if out is None else output_folder(out) / "comparison.csv"
        scored = batch.run(
            partial(_score, wanted, true, tolerance_mm), pairs, executor, progress, "Comparing"
        )
        batch.update({case.name: scores for case, scores in scored})
    return tabulated("Comparison of two sets of labels", batch, tolerance_mm, table)


def _score(
    organs: Sequence[Wanted],
    true_organs: Sequence[Wanted],
    tolerance_mm: float,
    case: CaseInputs,
    note: Note,
    progress: Progress,
) -> dict[str, OrganScore]:
    labels, truth = case.labels
    truth = resolved(truth, true_organs)
    if (
        dicom_kind(truth) == "RTSTRUCT" and dicom_kind(labels) != "RTSTRUCT"
    ):  # contours take the others' voxels
        masks = _found(labels, organs, Backdrop(bounds=False), note)
        truths = masks_against(truth, true_organs, _against(resolved(labels, organs), masks), note)
    else:
        truths = masks_against(truth, true_organs, Backdrop(), note)
        masks = _found(labels, organs, _against(truth, truths), note)
    scores = {}
    for name, true in truths.items():
        mask = masks.get(name) or true.with_array(np.zeros(true.grid.shape, bool))
        found = comparison(mask, true, tolerance_mm)
        views = views_through(found.worst, found.extent, None, {"truth": true, FINAL: mask})
        scores[name] = OrganScore({FINAL: found.measures}, views)
        try:
            require_overlap(mask.grid.corners, true.grid, f"The {name}")
        except InputError as error:
            note(str(error).replace("the image", "the truth"))
    return scores


def _against(source: Any, masks: dict[str, Volume]) -> Backdrop:
    """Labels that reach past the other's grid, or miss it, are still scored whole."""
    world = ANY_WORLD if isinstance(source, dict) else world_of(source)
    return Backdrop(world, next((mask.grid for mask in masks.values()), None), bounds=False)


def _found(labels: Any, organs: Sequence[Wanted], backdrop: Backdrop, note: Note) -> dict[str, Volume]:
    try:
        return masks_against(labels, organs, backdrop, note)
    except MissingOrgans as error:
        note(str(error))
        return {}
