"""Learned evidence: networks that say, near a model, which voxels are inside the organ."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import Evidence
from mreps.appearance.learned.features import CUBE, Locator, neighbours, patches
from mreps.appearance.network import Network
from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.imaging.boundary import Boundary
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

    def look(self, view: View, model: MRep, spread_mm: Array) -> Evidence | None:
        grid, locator = view.grid, Locator(model, self.mean)
        voxels, feet = _asked(view, locator, spread_mm)
        if not len(voxels):
            return None
        place = locator.features(grid.world(voxels), feet, spread_mm[feet], view.spacing)
        inputs = np.concatenate([place, patches(view, voxels, model.surface.normals[feet])], axis=1)
        answers = np.mean([member.logits(inputs).clip(-SURE, SURE) for member in self.members], axis=0)
        cells, inside = neighbours(voxels, grid.shape).ravel(), model.surface.fill(grid).array
        votes, total = (
            np.bincount(cells, (each * VOTES).ravel(), inside.size)
            for each in (np.ones_like(answers), answers)
        )
        unasked = np.where(inside, SURE, -SURE).ravel()
        odds = _one_piece(np.divide(total, votes, unasked, where=votes > 0).reshape(grid.shape), inside)
        if odds is None:
            return None
        field = Volume(odds.astype(np.float32), grid.matrix)
        found = Boundary.of_field(field)
        within, beyond = field.sample(
            found.points + view.spacing * np.array([-1, 1])[:, None, None] * found.normals
        )
        trust = np.clip((within - beyond) / (2 * SHARP), 0.05, 1) * np.where(
            view.field_of_view.contains(found.points), 1, 0.05
        )
        return Evidence(replace(found, trust=trust), field)


def _asked(view: View, locator: Locator, spread_mm: Array) -> tuple[Array, Array]:
    """Return one voxel in eight near the model (in four, if the search is narrow), and their vertices."""
    grid, bands = view.grid, band_mm(spread_mm, view.spacing)
    box = grid.box(locator.model.surface.vertices, bands.max())
    ranges = (
        slice(max(part.start + part.start % 2, 2), min(part.stop, size - 2), 2)
        for part, size in zip(box, grid.shape, strict=True)
    )
    voxels = np.mgrid[tuple(ranges)].reshape(3, -1).T
    near, feet = locator.nearest(grid.world(voxels), bands.max() + view.spacing)
    voxels = voxels[near]
    if spread_mm.max() < NARROW * view.spacing:
        voxels = np.concatenate([voxels, voxels + 1])
        feet = np.concatenate([feet, locator.nearest(grid.world(voxels[len(feet) :]))[1]])
    points = grid.world(voxels)
    asked = (np.abs(locator.heights(points, feet)) < bands[feet]) & view.field_of_view.contains(points)
    return voxels[asked], feet[asked]


def _one_piece(odds: Array, inside: Array) -> Array | None:
    """Keep the pieces that overlap the model well, and fill their cavities."""
    pieces, count = ndimage.label(odds > 0)
    overlaps = np.bincount(pieces[inside], minlength=count + 1)
    overlaps[0] = 0
    if overlaps.max() < 4:
        return None
    kept = (overlaps > 0.2 * overlaps.max())[pieces]
    gaps = ndimage.label(~kept)[0]
    kept |= gaps != np.bincount(gaps[~kept], minlength=1).argmax()
    return np.where(kept == (odds > 0), odds, np.where(kept, 0.3, -0.3))
