"""Carrying a reference onto a boundary before its atoms move: by moments, then by an affine fit."""

from itertools import permutations, product

import numpy as np

from mreps.base.arrays import Array, dot, unit
from mreps.imaging.boundary import Boundary
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import about, affine, apply, procrustes

_SIGNED = np.array(
    [np.eye(3)[list(p)] * s for p in permutations(range(3)) for s in product((1, -1), repeat=3)]
)
CUBE_TURNS = _SIGNED[np.linalg.det(_SIGNED) > 0]
TURN_COST = 2.5  # a large turn multiplies the misfit by one plus this
LARGE_TURN = np.radians(90)
STRETCH_COST = 9.0  # for each unit of variance among the log stretches
FLOOR = 0.001  # of the squared size: misfits below this say little


def pose(surface: Surface, target: Boundary, vertices: Array, points: Array) -> Array:
    """Return an affine map of the surface onto the target, with these vertices near these points.

    Principal axes swap and flip freely in a near-spherical organ, which would break correspondence.
    So the least turn is preferred: a larger one must fit clearly better.
    """
    start = _towards(
        surface.vertices[vertices], points, surface.vertices.mean(axis=0), target.points.mean(axis=0)
    )
    surface = surface.transformed(start)
    own, some = Boundary.of_surface(surface).thinned(200), target.thinned(200)
    centre, spread, axes = _moments(surface.vertices, surface.areas)
    goal, goal_spread, goal_axes = _moments(target.points, target.areas)
    turns = np.concatenate([[np.eye(3)], goal_axes @ CUBE_TURNS @ axes.T])
    outer = _root(goal_spread, 0.25)
    linears = outer @ _root(turns @ spread @ turns.transpose(0, 2, 1), -0.5) @ outer @ turns
    floor = FLOOR * np.trace(goal_spread)

    def cost(matrix: Array) -> float:
        _, _, residuals, weights = _pairs(own, matrix, target, some)
        gaps = apply(matrix, surface.vertices[vertices]) - points
        return float((weights @ residuals**2 + 0.05 * np.sum(gaps**2) + floor) * _oddness(matrix[:3, :3]))

    oddness = _oddness(linears)
    plausible = np.argsort(oddness, kind="stable")[
        : min(13, np.sum(oddness < 2 * (1 + TURN_COST) * oddness.min()))
    ]
    starts = [about(linear, centre, goal) for linear in linears[plausible]]
    costs = np.array([cost(matrix) for matrix in starts])
    best = np.argsort(costs, kind="stable")[: min(4, np.sum(costs < 2 * costs.min()))]
    return min((_refined(own, starts[start], target, some) for start in best), key=cost) @ start


def turn_angles(linears: Array) -> Array:
    """Return the angle, in radians, of the rotation nearest to each linear map (..., 3, 3)."""
    left, _, right = np.linalg.svd(linears)
    return np.arccos(np.clip((np.linalg.trace(left @ right) - 1) / 2, -1, 1))


def _towards(source: Array, target: Array, centre: Array, goal: Array) -> Array:
    """Return the least rigid motion that carries a centre and a few points towards their goals."""
    hints = (0.03 * np.ptp([*source, centre], axis=0).max() + 1e-3) * np.eye(3)
    return procrustes(
        np.vstack([source, centre + hints, centre - hints]),
        np.vstack([target, goal + hints, goal - hints]),
        scale=False,
    )


def _oddness(linears: Array) -> Array:
    """Return the factor, from one up, by which each map's turn and stretch count against it."""
    stretch = np.log(np.linalg.svdvals(linears)).var(axis=-1)
    return (1 + TURN_COST * np.minimum(turn_angles(linears) / LARGE_TURN, 1) ** 2) * (
        1 + STRETCH_COST * stretch
    )


def _moments(points: Array, areas: Array) -> tuple[Array, Array, Array]:
    spread = np.cov(points.T, aweights=areas)
    axes = np.linalg.eigh(spread)[1]
    return np.average(points, axis=0, weights=areas), spread, axes * np.linalg.det(axes)


def _root(spread: Array, power: float) -> Array:
    values, axes = np.linalg.eigh(spread)
    return (axes * np.maximum(values, 1e-4 * values[..., -1:])[..., None, :] ** power) @ axes.mT


def _pairs(own: Boundary, matrix: Array, target: Boundary, some: Boundary) -> tuple[Array, ...]:
    """Return moved points, directions, residuals along them and weights, for matches both ways."""
    moved = own.transformed(matrix)
    there, back = target.tree.query(moved.points)[1], moved.tree.query(some.points)[1]
    points, normals = (np.concatenate([x, x[back]]) for x in (moved.points, moved.normals))
    goals = np.concatenate([target.points[there], some.points])
    facing = np.concatenate([target.normals[there], some.normals])
    directions = unit(facing + np.sign(dot(facing, normals))[:, None] * normals)
    weights = np.concatenate([target.trust[there], some.trust])
    return points, directions, dot(directions, points - goals), weights / weights.sum()


def _refined(own: Boundary, matrix: Array, target: Boundary, some: Boundary) -> Array:
    for _ in range(3):
        points, directions, residuals, weights = _pairs(own, matrix, target, some)
        centre, size = points.mean(axis=0), np.sqrt(points.var(axis=0).sum())
        places = np.column_stack([(points - centre) / size, np.ones(len(points))])
        rows = (directions[:, :, None] * places[:, None]).reshape(-1, 12)
        change = -np.linalg.solve(
            (rows.T * weights) @ rows + 0.01 * np.eye(12), rows.T @ (weights * residuals)
        )
        linear, shift = np.split(change.reshape(3, 4), [3], axis=1)
        matrix = affine(shift=shift[:, 0]) @ about(np.eye(3) + linear / size, centre, centre) @ matrix
    return matrix
