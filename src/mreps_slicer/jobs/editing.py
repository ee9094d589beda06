"""Mending a result."""

from dataclasses import replace
from typing import Any

from mreps import Result
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.progress import Progress
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.workflows.edit import amended
from mreps.workflows.inputs.organs import known_name
from mreps_slicer.jobs.cache import Inputs, result_of
from mreps_slicer.jobs.outcome import Flag, Outcome, masks_near, outcome_of, same_voxels


def reopen(progress: Progress, state: Array, grid: Grid) -> Outcome:
    return outcome_of(result_of(state), grid)


def edit(progress: Progress, inputs: Inputs, state: Array, organ: str, points: Array, line: bool) -> Outcome:
    return outcome_of(_edited(inputs, state, organ, points, line), inputs.grid)


def try_edit(
    progress: Progress, inputs: Inputs, state: Array, organ: str, points: Array, line: bool
) -> tuple[Surface, Array]:
    tried = _edited(inputs, state, organ, points, line).organs[organ]
    return tried.surface, tried.doubt


def fit_painting(
    progress: Progress, inputs: Inputs, state: Array, segments: dict[str, Volume]
) -> Outcome | None:
    """Fit each organ to its segment, and drop one that has none. Return None if they agree already."""
    before = result_of(state)
    if not segments:
        raise InputError("Every segment of this result has been deleted or emptied. Segment the image again.")
    written = masks_near(before, inputs.grid)
    changed = {name: mask for name, mask in segments.items() if not same_voxels(written[name], mask)}
    if not changed and segments.keys() == written.keys():
        return None
    result = replace(
        before, organs={name: organ for name, organ in before.organs.items() if name in segments}
    )
    return outcome_of(amended(result, inputs.scan, paint=changed), inputs.grid)


def mark_fine(progress: Progress, inputs: Inputs, state: Array, flag: Flag) -> Outcome:
    return outcome_of(_amended(inputs, state, flag.organ, fine=[flag.patch]), inputs.grid)


def confirm(progress: Progress, inputs: Inputs, state: Array, organ: str) -> Outcome:
    return outcome_of(_amended(inputs, state, organ, confirmed=True), inputs.grid)


def set_tolerance(progress: Progress, inputs: Inputs, state: Array, mm: float) -> Outcome:
    return outcome_of(amended(result_of(state), inputs.scan, tolerance_mm=mm), inputs.grid)


def _edited(inputs: Inputs, state: Array, organ: str, points: Array, line: bool) -> Result:
    if line:
        return _amended(inputs, state, organ, contours=[Contour(points, closed=False)])
    return _amended(inputs, state, organ, points=points)


def _amended(inputs: Inputs, state: Array, organ: str, **changes: Any) -> Result:
    result = result_of(state)
    return amended(result, inputs.scan, known_name(organ, result.organs, "result"), **changes)
