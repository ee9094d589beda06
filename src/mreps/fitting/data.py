"""The data terms: a whole boundary (Merck et al., 2.2), and the voxels beside it."""

import numpy as np
from scipy import special

from mreps.base.arrays import Array, dot, unit
from mreps.fitting.system import System, Term
from mreps.imaging.boundary import Boundary
from mreps.imaging.volume import Volume

SAMPLES = 1000  # of the target's points
TURN = 0.04  # of the target's size: how far apart two points count whose normals differ by a radian
CACHED = 100_000  # products at once
VOXELS = 4000  # at most
SOFT, SOFT_SHARE = 0.2, 0.01  # the logistic step's least width: of a voxel, and of the organ's size


def on_boundary(
    target: Boundary, *, weight: float = 1.0, reach_mm: float = np.inf, fine: bool = False
) -> Term:
    """The mean squared distance between the two boundaries, both ways (Merck et al., 2.2).

    Points pair with the nearest in position and normal together, so never with the opposite wall (the
    paper's Θ). Each pair counts as its target point is trusted; beyond `reach_mm` its cost grows only
    linearly. `fine` takes four times the vertices and twice the points.
    """
    some = target.thinned(SAMPLES * (1 + fine))
    centre = some.points.mean(axis=0)
    turn_mm = TURN * np.sqrt(some.points.var(axis=0).sum())
    goals = _lifted(some.points - centre, turn_mm * some.normals)
    shares = weight / 2 * some.areas / some.areas.sum() * some.trust

    def term(system: System) -> None:
        surface = system.model.implied if fine else system.model.coarse
        own = _lifted(surface.vertices - centre, turn_mm * surface.normals)
        there, back = _nearest(own, goals), _nearest(goals, own)
        vertices = np.concatenate([np.arange(len(own)), back])
        points = np.concatenate([there, np.arange(len(goals))])
        directions = unit(surface.normals.take(vertices, 0) + 0.95 * some.normals.take(points, 0))
        residuals = dot(directions, surface.vertices.take(vertices, 0) - some.points.take(points, 0))
        weights = np.concatenate(
            [weight / 2 * surface.areas / surface.areas.sum() * some.trust[there], shares]
        )
        system.add_distances(vertices, directions, residuals, weights, reach_mm)

    return term


def _lifted(*columns: Array) -> Array:
    """Return float32 points with one more coordinate: minus half their squared length."""
    points = np.hstack(columns, dtype=np.float32)
    return np.column_stack([points, dot(points, points) / -2])


def _nearest(queries: Array, points: Array) -> Array:
    """Return the nearest of the `_lifted` points to each query. At these sizes a product beats a tree."""
    queries, points = queries.copy(), points.T.copy()
    queries[:, -1] = 1
    rows = max(CACHED // points.shape[1], 1)
    return np.concatenate(
        [(queries[at : at + rows] @ points).argmax(axis=1) for at in range(0, len(queries), rows)]
    )


def between_voxels(mask: Volume, weight: float) -> Term:
    """A logistic cost for the voxels beside a mask's boundary whose centres are on the wrong side.

    This is all that a label says. Boundary points say more, and so shave off thin and convex parts.
    """
    beside = np.zeros_like(mask.array)
    for axis in range(3):
        along = np.moveaxis(beside, axis, 0)
        faces = np.diff(np.moveaxis(mask.array, axis, 0), axis=0)
        along[:-1] |= faces
        along[1:] |= faces
    index = np.argwhere(beside)
    index = index[np.sort(np.random.default_rng(0).permutation(len(index))[:VOXELS])]
    centres, sides = mask.grid.world(index), np.where(mask.array[tuple(index.T)], 1, -1)
    soft = max(SOFT * mask.grid.spacing.min(), SOFT_SHARE * np.sqrt(centres.var(axis=0).sum()))

    def term(system: System) -> None:
        surface = system.model.implied
        vertices = surface.tree.query(centres)[1]
        directions = sides[:, None] * surface.normals.take(vertices, axis=0)
        margins = dot(directions, surface.vertices.take(vertices, axis=0) - centres) / soft
        short = np.logaddexp(1, -margins)  # how far one step asks it to go
        cost = 2 * weight * soft**2 * float(np.logaddexp(0, -margins).mean())
        weights = weight / len(sides) * special.expit(-margins) / short
        system.add_planes(vertices, directions, -soft * short, weights, cost)

    return term
