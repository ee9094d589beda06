"""The objective at one m-rep, and the normal equations of a Gauss-Newton step from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from mreps.base.arrays import Array
from mreps.medial.mesh import Mesh
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

_FIRST, _SECOND = np.triu_indices(3)
_PAIR = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # the place of each pair of axes among those


@dataclass(eq=False)
class Gaussian:
    """A weighted precision in the chart, which keeps its last projection. A 1-D one is a diagonal."""

    precision: Array
    weight: float
    _kept: tuple[Array | None, Array] | None = None  # a basis, and the Hessian in it

    def force(self, away: Array) -> Array:
        return self.weight * (self.precision * away if self.precision.ndim == 1 else self.precision @ away)

    def add_to(self, hessian: Array, basis: Array | None) -> None:
        if self._kept is None or self._kept[0] is not basis:
            own = np.multiply(self.precision, self.weight, dtype=np.float32)
            if basis is not None:
                own = (basis * own if own.ndim == 1 else basis @ own) @ basis.T
            self._kept = basis, own
        own = self._kept[1]
        hessian[np.diag_indices(len(own)) if own.ndim == 1 else ...] += own


class System:
    """The sum of the terms at `model`. Adding a term adds to `cost`; derivatives wait until asked for.

    Costs are in mm², on the scale of a mean over the boundary. A *vertex* is one of `model.implied`, of
    which the first are the tips. A *handle* is a tip or a hub, as in `model.handles`.
    """

    def __init__(self, chart: Chart, model: MRep) -> None:
        self.chart, self.model, self.cost = chart, model, 0.0
        self._planes: list[tuple[Array, ...]] = []
        self._rows: list[tuple[Array, ...]] = []
        self._spreads: list[tuple[Array, Array]] = []
        self._gaussians: list[tuple[Gaussian, Array]] = []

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
        self.cost += float(weights @ residuals**2) if cost is None else cost
        self._planes.append((vertices, directions, residuals, weights))

    def add_distances(
        self, vertices: Array, directions: Array, residuals: Array, weights: Array, reach_mm: float
    ) -> None:
        """Like `add_planes`, but beyond `reach_mm` the cost grows only linearly (the pseudo-Huber loss)."""
        excess = np.sqrt(1 + (residuals / reach_mm) ** 2)
        cost = float(weights @ (2 * residuals**2 / (1 + excess)))
        self.add_planes(vertices, directions, residuals, weights / excess, cost)

    def add_rows(self, points: Array, slopes: Array, residuals: Array, weights: Array | float) -> None:
        """Add Σ weight · residual², where each residual (k,) depends on a few points of one figure.

        `points` (k, m) are rows of `mesh.by_handles`, of which the first are the vertices. `slopes`
        (k, m, 3) are the residuals' derivatives by them.
        """
        if len(residuals):
            roots = np.sqrt(weights) * np.ones(len(residuals))
            self.cost += float(np.sum((roots * residuals) ** 2))
            self._rows.append((points, (slopes * roots[:, None, None]).astype(np.float32), roots * residuals))

    def add_spread(self, stiffness: Array, motion: Array) -> None:
        """Add x' K x for each axis x of the handles' motion (handles, 3), where K is `stiffness`."""
        forces = stiffness @ motion
        self.cost += float(np.vdot(motion, forces))
        self._spreads.append((stiffness, forces))

    def add_gaussian(self, gaussian: Gaussian, centre: Array | float) -> None:
        """Add the tangent vector's squared Mahalanobis distance from a centre."""
        away = self.vector - centre
        force = gaussian.force(away)
        self.cost += float(away @ force)
        self._gaussians.append((gaussian, force))

    def normal_equations(
        self, damping: Array | None = None, basis: Array | None = None
    ) -> tuple[Array, Array]:
        """Return half the Gauss-Newton Hessian (float32) and half the gradient of the cost.

        They are by the chart's coordinates, or by the coefficients of the rows of `basis`. `damping` is a
        stiffness, as in `add_spread`, that resists the step alone.
        """
        count = len(self.model.handles)
        stiffnesses = [each for each, _ in self._spreads] + ([] if damping is None else [damping])
        stiffness = reduce(np.add, stiffnesses).astype(np.float32) if stiffnesses else None
        forces = sum((each for _, each in self._spreads), np.zeros((count, 3))).T.copy()
        mesh, moments = self._moments()
        forces[:, : len(mesh.unblend)] += (moments[6:] @ mesh.blend) @ mesh.unblend
        rows = np.zeros((0, 3 * count), np.float32)
        if self._rows:
            by_handles = self.model.mesh.by_handles
            rows = np.concatenate([slopes.mT @ by_handles[points] for points, slopes, _ in self._rows])
            rows = rows.reshape(len(rows), -1)
            forces += (np.concatenate([each[2] for each in self._rows], dtype=np.float32) @ rows).reshape(
                3, -1
            )
        back = self.chart.jacobian(self.model).T
        gradient = sum((force for _, force in self._gaussians), back @ forces.ravel())
        if basis is None:
            back = back.tocsr().astype(np.float32)
            hessian = _in_full(mesh, moments[:6], stiffness, back)
        else:
            back, gradient = (back.T @ basis.T).T.astype(np.float32), basis @ gradient
            hessian = _in_basis(mesh, moments[:6], stiffness, back)
        if len(rows):
            rows = back @ rows.T
            hessian += rows @ rows.T
        for gaussian, _ in self._gaussians:
            gaussian.add_to(hessian, basis)
        return hessian, gradient

    def _moments(self) -> tuple[Mesh, Array]:
        """Return the least mesh that holds the planes, and (9, vertices) their Σ w n n' and Σ w r n."""
        none = np.zeros(0, int), np.zeros((0, 3)), np.zeros(0), np.zeros(0)
        vertices, directions, residuals, weights = map(np.concatenate, zip(none, *self._planes, strict=True))
        mesh, weighted = self.model.mesh, directions.T * weights
        mesh = mesh.coarse if vertices.max(initial=0) < mesh.coarse.blend.shape[0] else mesh
        products = (*(weighted[_FIRST] * directions.T[_SECOND]), *(weighted * residuals))
        return mesh, np.array([np.bincount(vertices, each, mesh.blend.shape[0]) for each in products], float)


def _in_full(mesh: Mesh, moments: Array, stiffness: Array | None, back: sparse.csr_array) -> Array:
    """Return the Hessian of the planes and the stiffness, given the handles' transposed Jacobian."""
    count, tips, blocks = back.shape[1] // 3, slice(len(mesh.unblend)), mesh.gram(moments.T)
    on_handles = np.zeros((3, count, 3, count), np.float32)
    for first, second in np.ndindex(3, 3):
        on_handles[first, tips, second, tips] = blocks[_PAIR[first, second]]
        if first == second and stiffness is not None:
            on_handles[first, :, first] += stiffness
    return back @ (back @ on_handles.reshape(3 * count, -1)).T


def _in_basis(mesh: Mesh, moments: Array, stiffness: Array | None, back: Array) -> Array:
    """The same for a few motions of the handles, (k, 3 x handles), by following each to the vertices."""
    motions = back.T.reshape(3, -1, len(back)).transpose(1, 0, 2)  # (handles, 3, k)
    flat = motions.reshape(len(motions), -1)
    moved = mesh.spread(flat[: len(mesh.unblend)]).reshape(-1, 3, len(back))
    pressed = moments.T[:, _PAIR].astype(np.float32) @ moved
    hessian = moved.reshape(-1, len(back)).T @ pressed.reshape(-1, len(back))
    if stiffness is not None:
        hessian += flat.reshape(-1, len(back)).T @ (stiffness @ flat).reshape(-1, len(back))
    return hessian


Term = Callable[[System], None]
"""One part of the objective. It adds its cost at `system.model`, and what linearises it there."""
