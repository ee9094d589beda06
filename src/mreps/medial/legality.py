"""Damon's condition that spokes do not cross, and the guarantee built on it.

The radial flow `hub + t * spoke` must keep a positive Jacobian for t in (0, 1]. Over a cell of four
spokes that Jacobian is a quadratic in t, so its least value is known exactly.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from mreps.base.arrays import Array, cross, dot, unit
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart


@dataclass(frozen=True, eq=False)
class Flow:
    """The radial flow over each cell of spokes."""

    inner: Array  # (cells, 2, 3): the cell's diagonals between its hubs
    outer: Array  # and between its tips
    heading: Array  # (cells, 3): the mean of its unit spokes

    @staticmethod
    @lru_cache(maxsize=2)
    def of(model: MRep) -> "Flow":
        cells = model.figure.wiring.cells
        inner, outer = (ends[cells[:, 2:]] - ends[cells[:, :2]] for ends in (model.spoke_hubs, model.tips))
        return Flow(inner, outer, model.spoke_directions[cells].mean(axis=1))

    @cached_property
    def bernstein(self) -> Array:
        """(3, cells): b such that the Jacobian is b0 (1 - t)² + 2 b1 t (1 - t) + b2 t²."""
        diagonals = np.stack([self.inner, self.outer])
        volumes = dot(diagonals[:, None, :, 0], cross(diagonals[:, :, 1], self.heading))
        return np.stack([volumes[0, 0], (volumes[0, 1] + volumes[1, 0]) / 2, volumes[1, 1]])

    @property
    def folded(self) -> Array:
        start, middle, end = self.bernstein
        return (start < -1e-9) | (end <= 0) | (middle < -np.sqrt(np.abs(start * end)) - 1e-9)


def facing(model: MRep) -> tuple[Array, Array]:
    """Return each coarse triangle's area as seen along the spokes there (mm²), and that direction."""
    surface = model.coarse
    first, second, third = (model.mesh.coarse.blend @ model.spoke_directions).take(
        surface.triangles.T, axis=0
    )
    heading = unit(first + second + third)
    return dot(surface.area_vectors, heading), heading


def is_legal(model: MRep) -> bool:
    """Whether, in each figure, no spokes cross and the boundary nowhere passes through itself."""
    return not any(Flow.of(part).folded.any() or len(part.crossings) for part in model.parts)


def faulty_spokes(model: MRep) -> Array:
    """Return which spokes (spokes,) lie where the m-rep is illegal."""
    return np.concatenate([_faulty(part) for part in model.parts])


def _faulty(model: MRep) -> Array:
    faulty, mesh = np.zeros(model.figure.spokes, bool), model.mesh
    faulty[model.figure.wiring.cells[Flow.of(model).folded]] = True
    faulty[mesh.nearest_spoke[mesh.triangles[model.crossings]]] = True
    return faulty


def nearest_legal(wanted: MRep, legal: MRep) -> MRep:
    """Return `wanted` if it is legal. Else each illegal figure goes only as far from `legal` as is legal."""
    if wanted.figure.subfigures:
        return MRep.joined(list(map(nearest_legal, wanted.parts, legal.parts)))
    if is_legal(wanted):
        return wanted
    chart = Chart(legal)
    way, reached = chart.log(wanted), 0.0
    for stride in (1 / 2, 1 / 4, 1 / 8, 1 / 16):
        if is_legal(further := chart.exp((reached + stride) * way)):
            reached, legal = reached + stride, further
    return legal
