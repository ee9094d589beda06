"""One figure's part of the objective, and its normal equations."""

from functools import reduce
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.medial.mesh import Mesh
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

_FIRST, _SECOND = np.triu_indices(3)
_PAIR = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])  # the place of each pair of axes among those

Planes = tuple[Array, Array, Array, Array]
"""Vertices (k,), directions (k, 3), residuals (k,) and weights (k,), as `System.add_planes` takes them."""


class FigureSystem:
    """The terms on one figure alone. A *handle* is a tip or a hub, as in `model.handles`."""

    def __init__(self, chart: Chart, model: MRep, share: float) -> None:
        self.chart, self.model, self.cost = chart, model, 0.0
        self.share = share  # by which a mean over this figure counts in a mean over all
        self._rows: list[tuple[Array, Array, Array]] = []
        self._spreads: list[tuple[Array, Array]] = []

    def add_rows(
        self,
        points: Array,
        slopes: Array,
        residuals: Array,
        weights: Array | float,
        cost: float | None = None,
    ) -> None:
        """Add Σ weight · residual², where each residual (k,) depends on a few points.

        `points` (k, m) are rows of `mesh.by_handles`, of which the first are the vertices. `slopes`
        (k, m, 3) are the residuals' derivatives by them. A term that is not quadratic gives its true `cost`.
        """
        if len(residuals):
            roots = np.sqrt(weights) * np.ones(len(residuals))
            self.cost += float(np.sum((roots * residuals) ** 2)) if cost is None else cost
            self._rows.append((points, (slopes * roots[:, None, None]).astype(np.float32), roots * residuals))

    def add_spread(self, stiffness: Array, motion: Array) -> None:
        """Add x' K x for each axis x of the handles' motion (handles, 3), where K is `stiffness`."""
        forces = stiffness @ motion
        self.cost += float(np.vdot(motion, forces))
        self._spreads.append((stiffness, forces))

    def normal_equations(
        self, planes: Planes, damping: Array | None, basis: Array | None
    ) -> tuple[Array, Array]:
        """Return half the Gauss-Newton Hessian (float32) and half the gradient, of these terms and planes.

        They are by the chart's coordinates, or by the coefficients of the rows of `basis`. `damping` is a
        stiffness, as in `add_spread`, that resists the step alone.
        """
        stiffnesses = [each for each, _ in self._spreads] + ([] if damping is None else [damping])
        stiffness = reduce(np.add, stiffnesses).astype(np.float32) if stiffnesses else None
        back = self.chart.jacobian(self.model).T
        back = (back.tocsr() if basis is None else (back.T @ basis.T).T).astype(np.float32)
        forces = sum((each for _, each in self._spreads), np.zeros(self.model.handles.shape)).T.copy()
        mesh, moments = _moments(self.model.mesh, *planes)
        forces[:, : len(mesh.unblend)] += (moments[6:] @ mesh.blend) @ mesh.unblend
        hessian = (_in_full if basis is None else _in_basis)(mesh, moments[:6], stiffness, back)
        gradient = back @ forces.ravel()
        if self._rows:
            by_handles = self.model.mesh.by_handles
            rows = np.concatenate([slopes.mT @ by_handles[points] for points, slopes, _ in self._rows])
            rows = back @ rows.reshape(len(rows), -1).T
            hessian += rows @ rows.T
            gradient += rows @ np.concatenate([each for _, _, each in self._rows], dtype=np.float32)
        return hessian, gradient


def _moments(
    mesh: Mesh, vertices: Array, directions: Array, residuals: Array, weights: Array
) -> tuple[Mesh, Array]:
    """Return the least mesh that holds the planes, and (9, vertices) their Σ w n n' and Σ w r n."""
    mesh = mesh.coarse if vertices.max(initial=0) < mesh.coarse.blend.shape[0] else mesh
    weighted = directions.T * weights
    products = (*(weighted[_FIRST] * directions.T[_SECOND]), *(weighted * residuals))
    return mesh, np.array([np.bincount(vertices, each, mesh.blend.shape[0]) for each in products], float)


def _in_full(mesh: Mesh, moments: Array, stiffness: Array | None, back: Any) -> Array:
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
