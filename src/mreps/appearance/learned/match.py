"""Learned evidence: networks that say, near a model, which voxels are inside the organ."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import Evidence
from mreps.appearance.learned.features import CUBE, Locator, neighbours, patches
from mreps.appearance.network import Network
from mreps.appearance.view import View
from mreps.base.arrays import Array, bounds
from mreps.imaging.boundary import Boundary
from mreps.imaging.masks import occupied_box
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep

SURE = 8.0  # log odds away from the boundary
NARROW = 1.6  # voxels of spread
SHARP = 2.0  # evidence whose log odds fall by this much in a voxel is fully trusted
VOTES = np.exp(-0.35 * (CUBE**2).sum(axis=1)).astype(np.float32)  # what an answer for each neighbour weighs


def band_mm(spread_mm: Any, spacing: float) -> Any:
    """Return how far from the model the networks are asked."""
    return 2.5 * spread_mm + 1.5 * spacing


@dataclass(frozen=True, eq=False)
class LearnedMatch:
    """Each network answers for a voxel and its 26 neighbours, so only some voxels need be asked."""

    members: tuple[Network, ...]
    mean: MRep

    def look(self, view: View, model: MRep, spread_mm: Array, *, rough: bool = False) -> Evidence | None:
        locator = Locator(model, self.mean)
        voxels, feet = _asked(view, locator, spread_mm, 3 if rough else 2)
        if not len(voxels):
            return None
        place = locator.features(view.grid.world(voxels), feet, spread_mm[feet], view.spacing)
        inputs = np.concatenate([place, patches(view, voxels, model.surface.normals[feet])], axis=1)
        answers = np.mean([member.logits(inputs).clip(-SURE, SURE) for member in self.members], axis=0)
        field = _voted(view, model, voxels, answers)
        if field is None:
            return None
        found = Boundary.of_field(field)
        within, beyond = field.sample(
            found.points + view.spacing * np.array([-1, 1])[:, None, None] * found.normals
        )
        trust = np.clip((within - beyond) / (2 * SHARP), 0.05, 1) * np.where(
            view.field_of_view.contains(found.points), 1, 0.05
        )
        return Evidence(replace(found, trust=trust), field)


def _asked(view: View, locator: Locator, spread_mm: Array, step: int) -> tuple[Array, Array]:
    """Return voxels `step` apart near the model (twice as many, in a narrow search), and their vertices."""
    grid, bands = view.grid, band_mm(spread_mm, view.spacing)
    box = grid.box(locator.model.surface.vertices, bands.max())
    ranges = (
        slice(max(-(-part.start // step) * step, 2), min(part.stop, size - 2), step)
        for part, size in zip(box, grid.shape, strict=True)
    )
    voxels = np.mgrid[tuple(ranges)].reshape(3, -1).T
    if spread_mm.max() < NARROW * view.spacing:
        voxels = np.concatenate([voxels, voxels + 1])
    points = grid.world(voxels)
    seen = np.flatnonzero(view.field_of_view.contains(points))
    near, feet = locator.nearest(points.take(seen, axis=0), bands.max() + view.spacing)
    asked = np.abs(locator.heights(points.take(seen[near], axis=0), feet)) < bands[feet]
    return voxels.take(seen[near][asked], axis=0), feet[asked]


def _voted(view: View, model: MRep, voxels: Array, answers: Array) -> Volume | None:
    """Return the log odds on a box round the answers and the model, which decides where none was asked."""
    ends = view.grid.world(np.stack(bounds(voxels)))
    box = view.grid.box(np.concatenate([ends, model.surface.vertices]), 2 * view.spacing)
    grid = view.grid.cropped(box)
    cells = neighbours(voxels - [part.start for part in box], grid.shape).ravel()
    inside = np.ascontiguousarray(model.surface.fill(grid).array)
    votes, total = np.zeros((2, inside.size), np.float32)
    np.add.at(votes, cells, np.tile(VOTES, len(voxels)))
    np.add.at(total, cells, (answers * VOTES).ravel())
    unasked = inside.ravel() * np.float32(2 * SURE) - np.float32(SURE)
    odds = np.divide(total, votes, unasked, where=votes > 0).reshape(grid.shape)
    box = occupied_box(odds > 0)
    return Volume(odds, grid.matrix) if _made_one_piece(odds[box], inside[box]) else None


def _made_one_piece(odds: Array, inside: Array) -> bool:
    """Keep the pieces that overlap the model well, and fill their cavities, in place. Say if any is kept."""
    if not odds.size:
        return False
    found = odds > 0
    pieces, count = ndimage.label(found)
    overlaps = np.bincount(pieces[inside], minlength=count + 1)
    overlaps[0] = 0
    if overlaps.max() < 4:
        return False
    kept = (overlaps > 0.2 * overlaps.max()).take(pieces)
    solid = ndimage.label(np.pad(~kept, 1, constant_values=True))[0][1:-1, 1:-1, 1:-1] != 1
    odds[solid & ~found], odds[found & ~solid] = 0.3, -0.3
    return True
