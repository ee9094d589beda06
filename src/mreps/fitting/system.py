"""The objective at one m-rep, and the normal equations of a Gauss-Newton step from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mreps.base.arrays import Array
from mreps.fitting.equations import FigureSystem, Planes
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart


@dataclass(eq=False)
class Gaussian:
    """A weighted precision in the chart, which keeps its last projection. A 1-D one is a diagonal."""

    precision: Array
    weight: float
    _kept: tuple[Array | None, Array] | None = None  # a basis, and the Hessian in it

    def force(self, away: Array) -> Array:
        return self.weight * (self.precision * away if self.precision.ndim == 1 else self.precision @ away)

    def hessian(self, basis: Array | None) -> Array:
        if self._kept is None or self._kept[0] is not basis:
            own = np.multiply(self.precision, self.weight, dtype=np.float32)
            if basis is not None:
                own = (basis * own if own.ndim == 1 else basis @ own) @ basis.T
            self._kept = basis, own
        return self._kept[1]


class Block(NamedTuple):
    """Half the Gauss-Newton Hessian (float32) and half the gradient, by unknowns that no others touch."""

    unknowns: Array | slice
    hessian: Array
    gradient: Array


class System:
    """The sum of the terms at `model`. Adding a term adds to `cost`; derivatives wait until asked for.

    Costs are in mm², on the scale of a mean over the boundary. A *vertex* is one of `model.implied`, of
    which the first are the tips. A term on one figure's own geometry adds to one of `parts`.
    """

    def __init__(self, chart: Chart, model: MRep) -> None:
        self.chart, self.model, self._cost = chart, model, 0.0
        self.parts = list(map(FigureSystem, chart.parts, model.parts, chart.shares))
        self._planes: list[Planes] = [(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0), np.zeros(0))]
        self._gaussians: list[tuple[Gaussian, Array]] = []

    @property
    def cost(self) -> float:
        return self._cost + sum(part.cost for part in self.parts)

    @cached_property
    def vector(self) -> Array:
        """The model's coordinates in the chart."""
        return self.chart.log(self.model)

    def add_planes(
        self, vertices: Array, directions: Array, residuals: Array, weights: Array, cost: float | None = None
    ) -> None:
        """Add Σ weight · residual², where each residual (k,) grows as its vertex moves along its direction.

        A term that is not quadratic gives its reweighted residuals, and its true `cost`.
        """
        self._cost += float(weights @ residuals**2) if cost is None else cost
        self._planes.append((vertices, directions, residuals, weights))

    def add_distances(
        self, vertices: Array, directions: Array, residuals: Array, weights: Array, reach_mm: float
    ) -> None:
        """Like `add_planes`, but beyond `reach_mm` the cost grows only linearly."""
        self.add_planes(vertices, directions, residuals, *robust(residuals**2, weights, reach_mm))

    def add_gaussian(self, gaussian: Gaussian, centre: Array | float) -> None:
        """Add the tangent vector's squared Mahalanobis distance from a centre."""
        away = self.vector - centre
        force = gaussian.force(away)
        self._cost += float(away @ force)
        self._gaussians.append((gaussian, force))

    def normal_equations(self, dampings: Sequence[Array] = (), basis: Array | None = None) -> list[Block]:
        """Return the equations by the chart's coordinates, or by the coefficients of the rows of `basis`.

        Each figure has a block of its own, unless a basis or a prior joins them. `dampings` are each
        figure's stiffness against the step alone.
        """
        several, blocks = len(self.parts) > 1, []
        for number, (part, planes) in enumerate(zip(self.parts, self._planes_by_figure(), strict=True)):
            columns = self.chart.columns[number] if several else slice(None)
            damping, rows = (
                dampings[number] if dampings else None,
                None if basis is None else basis[:, columns],
            )
            blocks.append(Block(columns, *part.normal_equations(planes, damping, rows)))
        if basis is not None:
            _, hessians, gradients = zip(*blocks, strict=True)
            blocks = [Block(slice(None), sum(hessians[1:], hessians[0]), sum(gradients[1:], gradients[0]))]
        elif several and any(gaussian.precision.ndim == 2 for gaussian, _ in self._gaussians):
            blocks = [_merged(blocks, self.chart.dimension)]
        for gaussian, force in self._gaussians:
            own, force = gaussian.hessian(basis), force if basis is None else basis @ force
            for unknowns, hessian, gradient in blocks:
                hessian[np.diag_indices(len(hessian)) if own.ndim == 1 else ...] += own[unknowns]
                gradient += force[unknowns]
        return blocks

    def _planes_by_figure(self) -> list[Planes]:
        vertices, directions, residuals, weights = map(np.concatenate, zip(*self._planes, strict=True))
        if len(self.parts) == 1:
            return [(vertices, directions, residuals, weights)]
        owners, vertices = (each[vertices] for each in self.model.mesh.owners)
        chosen = (owners == number for number in range(len(self.parts)))
        return [(vertices[own], directions[own], residuals[own], weights[own]) for own in chosen]


Term = Callable[[System], None]
"""One part of the objective. It adds its cost at `system.model`, and what linearises it there."""


def robust(squares: Array, weights: Array, reach: float) -> tuple[Array, float]:
    """Return the reweighted weights and the cost of the pseudo-Huber loss, which is linear past the reach."""
    excess = np.sqrt(1 + squares / reach**2)
    return weights / excess, float(weights @ (2 * squares / (1 + excess)))


def _merged(blocks: Sequence[Block], dimension: int) -> Block:
    whole = Block(slice(None), np.zeros((dimension, dimension), np.float32), np.zeros(dimension))
    for columns, hessian, gradient in blocks:
        whole.hessian[np.arange(dimension)[columns, None], columns], whole.gradient[columns] = (
            hessian,
            gradient,
        )
    return whole
