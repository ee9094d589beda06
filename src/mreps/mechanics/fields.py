"""Displacement fields (3, i, j, k) on a lattice of cubes: in cells, trilinear, and zero at its faces."""

from collections.abc import Iterator
from functools import reduce
from itertools import count, product

import numpy as np
from scipy import ndimage, sparse

from mreps.base.arrays import Array

LEAST_JACOBIAN = 0.05
INNER = (..., *(slice(1, -1),) * 3)
_SIDES = slice(None, -1), slice(1, None)
_PATIENCE = 30  # rounds of local smoothing, after which the whole field shrinks too
_EXACT, _MOST_STEPS = 1e-2, 60  # the length of Newton's last step, in cells


def sampled(field: Array, index: Array) -> Array:
    """Return the vectors at places (3, n), and zero off the lattice."""
    places = interpolation(field.shape[1:], index.T)
    return np.stack([places @ component.ravel() for component in field])


def interpolation(shape: tuple[int, ...], index: Array) -> sparse.csr_array:
    """Return the matrix (places, nodes) that interpolates at places (n, 3)."""
    nodes, beyond = _cells_of(shape, index.T)
    x, y, z = np.stack([1 - beyond, beyond], axis=1)
    weights = (x[:, None, None] * y[:, None] * z).reshape(8, -1)
    rows = np.arange(0, nodes.size + 1, 8, dtype=np.int32)
    return sparse.csr_array((weights.T.ravel(), nodes.T.ravel(), rows), (len(index), int(np.prod(shape))))


def _cells_of(shape: tuple[int, ...], index: Array) -> tuple[Array, Array]:
    """Return the nodes (8, n) of the cells that hold places (3, n), and how far into those each lies."""
    low = index.clip(0, np.array(shape, np.float32)[:, None] - 2).astype(np.int32)
    corners = np.ravel_multi_index(tuple(np.indices((2, 2, 2)).reshape(3, -1, 1)), shape).astype(np.int32)
    firsts = (low[0] * shape[1] + low[1]) * shape[2] + low[2]
    return corners + firsts.astype(np.int32), (index - low).clip(0, 1).astype(np.float32)


def refined(field: Array) -> Array:
    """Return the same map on cells of half the size."""
    for axis in 1, 2, 3:
        rows = np.moveaxis(field, axis, 0)
        finer = np.empty((2 * len(rows) - 1, *rows.shape[1:]), np.float32)
        finer[::2], finer[1::2] = rows, (rows[1:] + rows[:-1]) / 2
        field = np.moveaxis(finer, 0, axis)
    return np.ascontiguousarray(2 * field)


def corner_jacobians(field: Array) -> Iterator[Array]:
    """Yield the cells' ratios of volumes at each of their eight corners in turn."""
    edges = [np.diff(field, axis=axis) for axis in (1, 2, 3)]
    for axis, edge in enumerate(edges):
        edge[axis] += 1
    for i, j, k in product(_SIDES, repeat=3):
        a, b, c = edges[0][:, :, j, k], edges[1][:, i, :, k], edges[2][:, i, j, :]
        yield (a * _cross(b, c)).sum(axis=0)


def jacobians(field: Array) -> Array:
    """Return each cell's least ratio of volumes."""
    return reduce(np.minimum, corner_jacobians(field))


def _at_nodes(cells: Array) -> Array:
    """Return for each node the greatest value of the cells round it."""
    nodes = np.pad(cells, 1)
    for axis in range(3):
        rows = np.moveaxis(nodes, axis, 0)
        nodes = np.moveaxis(np.maximum(rows[1:], rows[:-1]), 0, axis)
    return nodes


def unfolded(field: Array) -> Array:
    """Return the field, smoothed round any cell that it crushes until it crushes none."""
    field, crushed = field.copy(), np.zeros(field.shape[1:], bool)
    for attempt in count():
        if not (cells := jacobians(field) < LEAST_JACOBIAN).any():
            break
        crushed |= _at_nodes(cells)
        smooth = ndimage.uniform_filter(field, (1, 3, 3, 3))
        np.copyto(field[INNER], smooth[INNER], where=crushed[INNER])
        if attempt > _PATIENCE:
            field *= 0.95
    return field


def sources(field: Array, index: Array) -> Array:
    """Return the places that the field takes to these (3, n), by Newton's method with short steps."""
    last = np.array(field.shape[1:], np.float32)[:, None] - 1
    found, unsettled = index.copy(), np.flatnonzero(((index > 0) & (index < last)).all(axis=0))
    here = wanted = index[:, unsettled].astype(np.float32)
    for number in range(_MOST_STEPS):
        shifts, *slopes = _with_slopes(field, here)
        a, b, c = (
            slope + own[:, None] for slope, own in zip(slopes, np.eye(3, dtype=np.float32), strict=True)
        )
        adjugate = np.array([_cross(b, c), _cross(c, a), _cross(a, b)])
        steps = (adjugate * (wanted - here - shifts)).sum(axis=1) / (a * adjugate[0]).sum(axis=0).clip(0.01)
        lengths = np.abs(steps).max(axis=0)
        here = (here + steps / np.maximum(lengths * (1 + number / 8), 1)).clip(0, last)
        found[:, unsettled] = here
        if not (far := lengths > _EXACT).any():
            break
        unsettled, here, wanted = unsettled[far], here[:, far], wanted[:, far]
    return found


def _with_slopes(field: Array, index: Array) -> list[Array]:
    """Return the vectors at places (3, n) on the lattice, and their slopes along each axis."""
    nodes, beyond = _cells_of(field.shape[1:], index)
    parts = [field.reshape(3, -1).take(nodes, axis=1).reshape(3, 2, 2, 2, -1)]
    for share in beyond:
        rises = [part[:, 1] - part[:, 0] for part in parts]
        parts = [*(part[:, 0] + share * rise for part, rise in zip(parts, rises, strict=True)), rises[0]]
    return parts


def _cross(a: Array, b: Array) -> Array:
    return np.array([a[n - 2] * b[n - 1] - a[n - 1] * b[n - 2] for n in range(3)])
