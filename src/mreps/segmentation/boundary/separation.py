"""Drawing neighbours apart where their boundaries overlap (Pizer et al., 5.2)."""

from collections.abc import Collection
from itertools import combinations

import numpy as np

from mreps.base.arrays import Array, bounds, dot, norm
from mreps.fitting.drawing import points_along
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.segmentation.boundary.influence import distances_to, influence, spread
from mreps.segmentation.boundary.reshaping import reshaped
from mreps.segmentation.boundary.trimming import voxel_across
from mreps.segmentation.result import NESTED, OrganResult

ALLOWED = 0.3  # of a voxel
ROUNDS = 8
MOST_PUSHES = 300


def separated(
    organs: dict[str, OrganResult], grid: Grid, *, fixed: Collection[str] = ()
) -> dict[str, OrganResult]:
    """Return the organs with no overlap deeper than half a voxel.

    The less sure side gives way. Organs in `fixed` and places that were drawn or edited do not, so an
    overlap between two such stays. Nested organs are left alone.
    """
    organs, unsettled = dict(organs), set(organs)
    pairs = [pair for pair in combinations(organs, 2) if not set(pair) <= set(fixed)]
    for _ in range(ROUNDS):
        before = dict(organs)
        for a, b in filter(unsettled.intersection, pairs):
            organs[a], organs[b] = _parted(organs[a], organs[b], (a not in fixed, b not in fixed), grid)
        unsettled = {name for name in organs if organs[name] is not before[name]}
    return organs


def overlap_mm(first: Surface, second: Surface, grid: Grid) -> float:
    """Return the depth of two neighbours' overlap if it is over half a voxel, and otherwise zero."""
    _, _, depths, normals = _overlap(first, second)
    deep = depths[depths > voxel_across(normals, grid) / 2]
    return float(deep.max()) if len(deep) and not _nested(first, second) else 0.0


def _parted(
    first: OrganResult, second: OrganResult, free: tuple[bool, bool], grid: Grid
) -> tuple[OrganResult, OrganResult]:
    ours, theirs, depths, normals = _overlap(first.surface, second.surface)
    deep = depths > ALLOWED * voxel_across(normals, grid)
    if not deep.any() or _nested(first.surface, second.surface):
        return first, second
    loose = [may * _freedom(organ, grid) for may, organ in zip(free, (first, second), strict=True)]
    give, take = (loose[0] * first.risk.median_mm**2)[ours], (loose[1] * second.risk.median_mm**2)[theirs]
    if not (give + take)[deep].any():
        return first, second
    between = first.surface.normals[ours] - second.surface.normals[theirs] + 0.2 * normals
    pushes = (
        between * (depths / np.maximum(dot(between, normals), 0.7) / np.maximum(give + take, 1e-12))[:, None]
    )
    return (
        _pushed(first, ours, -give[:, None] * pushes, loose[0], grid),
        _pushed(second, theirs, take[:, None] * pushes, loose[1], grid),
    )


def _overlap(first: Surface, second: Surface) -> tuple[Array, Array, Array, Array]:
    """Return pairs of vertices that have passed each other, by how far, and the first's normal there."""
    ours, under, depths = _sunk(first, second)
    theirs, over, more = _sunk(second, first)
    normals = np.concatenate([-second.normals[under], first.normals[over]])
    return np.append(ours, over), np.append(under, theirs), np.append(depths, more), normals


def _sunk(surface: Surface, other: Surface) -> tuple[Array, Array, Array]:
    """Return the vertices that lie inside another surface, its vertices nearest to them, and their depths."""
    low, high = bounds(other.vertices)
    near = np.flatnonzero(((surface.vertices > low) & (surface.vertices < high)).all(axis=1))
    if not len(near):
        return near, near, np.empty(0)
    heights, nearest = other.heights(surface.vertices[near])
    return near[heights < 0], nearest[heights < 0], -heights[heights < 0]


def _nested(first: Surface, second: Surface) -> bool:
    small, large = sorted((first, second), key=lambda surface: surface.volume_mm3)
    grid = Grid.spanning(*bounds(small.vertices), np.cbrt(small.volume_mm3) / 8)
    inside = small.fill(grid).array
    return bool(np.sum(inside & large.fill(grid).array) >= NESTED * inside.sum())


def _freedom(organ: OrganResult, grid: Grid) -> Array:
    """Return for each vertex 0 at the user's marks and beside them, and 1 from three vertices away."""
    held, smoothing = np.zeros(len(organ.offsets)), organ.model.mesh.smoothing
    for mark in organ.marks:
        held[organ.surface.tree.query(points_along(mark, grid.spacing.min()))[1]] = 1
    held = smoothing @ held > 0
    return np.where(held, 0, np.where(smoothing @ held > 0, 0.5, 1))


def _pushed(organ: OrganResult, vertices: Array, pushes: Array, freedom: Array, grid: Grid) -> OrganResult:
    sizes = norm(pushes)
    order = np.argsort(-sizes)[: np.count_nonzero(sizes > 0.02 * grid.spacing.min())]
    if not len(order):
        return organ
    deepest = order[np.unique(vertices[order], return_index=True)[1]]
    some = deepest[:: len(deepest) // MOST_PUSHES + 1]
    surface, sources = organ.surface, vertices[some]
    weights = influence(surface, sources, 2 * sizes[some] + 3 * np.sqrt(surface.areas[sources]))
    shifts = spread(weights, sources, pushes[some]) * freedom[:, None]
    if (freedom == 0).any():
        apart = distances_to(surface, freedom == 0)
        shifts *= np.minimum(apart / (norm(shifts) + 1e-9), 1)[:, None]  # no cliff beside a mark
    return reshaped(organ, shifts, grid, np.union1d(sources, np.flatnonzero(freedom == 0)))
