"""Taking a boundary through new marks, with the image evidence taken up again round them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array, norm, unit
from mreps.fitting.drawing import Drawing, Misses
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.detail import shifts_to
from mreps.segmentation.boundary.influence import TURN, distances_to, influence, spread
from mreps.segmentation.boundary.reshaping import reshaped
from mreps.segmentation.boundary.trimming import voxel_across
from mreps.segmentation.editing.tips import overlong_tip
from mreps.segmentation.result import OrganResult

Look = Callable[[MRep, Array], Evidence | None]
"""Asks the image again about some points of an m-rep, in the scan's world."""

REACH = 2.0  # a pull reaches so many times its own length,
LEAST_REACH = 0.4  # and this share of the organ's size
TIP_TURN = 0.2  # a tip takes its walls with it
PINNED = 0.15  # of the organ's size: within this of a mark, the image has little say
INERTIA = 0.5  # the trust in the boundary as pulled, against the image's
ROUNDS = 6
MOST_PULLS = 250
CLOSE = 0.25  # of a voxel


@dataclass(frozen=True, eq=False)
class Pull:
    """One edit's marks, and the earlier ones that still hold."""

    new: Drawing
    earlier: Array  # (n, 3)
    grid: Grid

    def applied(self, organ: OrganResult, look: Look | None) -> tuple[OrganResult, Array]:
        """Return the mended organ, and for each vertex how far the edit bears on it, from 0 to 1."""
        least, voxel = LEAST_REACH * organ.model.size_mm, self.grid.spacing.min()
        tip = overlong_tip(organ, self.new.points[0], voxel) if len(self.new.points) == 1 else None
        if tip is None:
            organ, window = self._round(organ, self._misses(organ), least, TURN)
        else:
            organ, window = self._cut_back(organ, tip, least)
        if look and window.any():
            organ = self._with_evidence(organ, look, window)
        for count in range(2, ROUNDS + 1):
            misses = self._misses(organ)
            if (np.abs(misses.sizes) < CLOSE * voxel_across(misses.directions, self.grid)).all():
                break
            organ, more = self._round(organ, misses, least / count, TURN)
            window = np.maximum(window, more)
        return organ, window

    def _cut_back(self, organ: OrganResult, tip: int, least_mm: float) -> tuple[OrganResult, Array]:
        window = np.zeros(len(organ.offsets))
        for _ in range(3):
            away = organ.surface.vertices[[tip]] - self.new.points
            if norm(away)[0] > self.grid.spacing.min():
                organ, more = self._round(
                    organ, Misses(np.array([tip]), unit(away), norm(away)), least_mm, TIP_TURN
                )
                window = np.maximum(window, more)
        return organ, window

    def _round(
        self, organ: OrganResult, misses: Misses, least_mm: float, turn: float
    ) -> tuple[OrganResult, Array]:
        surface, (vertices, directions, sizes) = organ.untrimmed, misses
        weights = influence(surface, vertices, REACH * np.abs(sizes) + least_mm, turn)
        shifts, held = spread(weights, vertices, -sizes[:, None] * directions), self._held(surface)
        if len(held):
            to_held, to_moved = (distances_to(surface, at) ** 2 for at in (held, vertices))
            shifts *= ((to_held + 1e-9) / (to_held + to_moved + 1e-9))[:, None]
        return reshaped(organ, shifts, self.grid, np.union1d(vertices, held)), weights.max(axis=1)

    def _misses(self, organ: OrganResult) -> Misses:
        columns = self.new.misses(organ.untrimmed, organ.model.mesh)
        return Misses(*(column[:: len(column) // MOST_PULLS + 1] for column in columns))

    def _with_evidence(self, organ: OrganResult, look: Look, window: Array) -> OrganResult:
        """Follow the image where it is clear, between the marks and the edge of the edit's reach."""
        surface, mesh = organ.untrimmed, organ.model.mesh
        share = np.clip(5 * window - 0.1, 0, 1)
        shifts, trust = shifts_to(look(organ.model, surface.vertices[share > 0]), organ.model)
        pulls = mesh.smoothed(trust * (shifts - organ.offsets), 3) / (mesh.smoothed(trust, 3) + INERTIA)
        pinned = np.union1d(self._held(surface), surface.tree.query(self.new.points)[1])
        share *= 1 - np.exp(-((distances_to(surface, pinned) / (PINNED * organ.model.size_mm)) ** 2))
        return reshaped(organ, (share * pulls)[:, None] * surface.normals, self.grid, pinned)

    def _held(self, surface: Surface) -> Array:
        return np.unique(surface.tree.query(self.earlier)[1])
