"""A result as the panel shows it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps import OrganResult, Patch, Result, Verdict
from mreps.base.arrays import Array, norm
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io.standards import style_of
from mreps.medial.mrep import MRep
from mreps_slicer.jobs.cache import state_of

_FAVOUR_MM = 4.0


@dataclass(frozen=True, eq=False)
class Shown:
    """One organ."""

    verdict: Verdict
    surface: Surface
    doubt: Array
    flagged: Array
    mask: Volume  # a part of the image's grid
    model: MRep
    stages: dict[str, MRep]


@dataclass(frozen=True, eq=False)
class Flag:
    organ: str
    patch: Patch


@dataclass(frozen=True, eq=False)
class Outcome:
    state: Array  # the result itself, which only the worker opens
    organs: dict[str, Shown]
    flags: tuple[Flag, ...]  # worst first
    notes: tuple[str, ...]
    tolerance_mm: float

    def nearest(self, point: Array, favoured: str | None = None) -> str:
        """Return the organ whose boundary is nearest to a point. Where organs touch, the favoured one."""
        gaps = {name: norm(shown.surface.vertices - point).min() for name, shown in self.organs.items()}
        return min(gaps, key=lambda name: gaps[name] - _FAVOUR_MM * (name == favoured))


def outcome_of(result: Result, grid: Grid, notes: Sequence[str] = ()) -> Outcome:
    organs = result.organs
    masks = masks_near(result, grid)
    shown = {name: _shown(organ, masks[name]) for name, organ in organs.items()}
    flags = [Flag(name, patch) for name, organ in organs.items() for patch in organ.patches]
    flags.sort(key=lambda flag: -flag.patch.doubt * flag.patch.area_mm2)
    own = [f"{style_of(name).title}: {note}" for name, organ in organs.items() for note in organ.notes]
    tolerance = next(iter(organs.values())).tolerance_mm
    return Outcome(state_of(result), shown, tuple(flags), (*notes, *result.notes, *own), tolerance)


def _shown(organ: OrganResult, mask: Volume) -> Shown:
    """`replace` leaves behind what a value has cached, which would be most of the message."""
    stages = {stage: replace(model) for stage, model in organ.stages.items()}
    return Shown(
        organ.verdict, replace(organ.surface), organ.doubt, organ.flagged, mask, replace(organ.model), stages
    )


def masks_near(result: Result, grid: Grid) -> dict[str, Volume]:
    """Return the result's masks, each cropped round its organ."""
    margin = 4 * grid.spacing.max()
    points = {name: organ.surface.vertices for name, organ in result.organs.items()}
    masks = result.masks(grid.cropped(grid.box(np.concatenate(list(points.values())), margin)))
    return {name: mask.cropped(mask.grid.box(points[name], margin)) for name, mask in masks.items()}


def same_voxels(one: Volume, other: Volume) -> bool:
    """Return whether two masks, on any parts or orders of one grid, have the same voxels."""
    if np.count_nonzero(one.array) != np.count_nonzero(other.array):
        return False
    if np.array_equal(one.index_to_world, other.index_to_world) and one.array.shape == other.array.shape:
        return np.array_equal(one.array, other.array)
    return bool(one.resampled(other.grid, order=0, outside=0).array[other.array].all())
