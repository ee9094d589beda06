"""Displacement fields (3, i, j, k) on a lattice of cubes: in cells, trilinear, and zero at its faces."""

from itertools import count, product

import numpy as np
from scipy import ndimage, sparse

from mreps.base.arrays import Array

LEAST_JACOBIAN = 0.05
INNER = (..., *(slice(1, -1),) * 3)
_SIDES = slice(None, -1), slice(1, None)
_PATIENCE = 30  # rounds of local smoothing, after which the whole field shrinks too
_EXACT = 1e-2  # cells


def sampled(field: Array, index: Array) -> Array:
    """Return the vectors at places (3, ...), and zero off the lattice."""
    return np.stack([ndimage.map_coordinates(component, index, order=1) for component in field])


def interpolation(shape: tuple[int, ...], index: Array) -> sparse.csr_array:
    """Return the matrix (places, nodes) that interpolates at places (n, 3)."""
    low = np.clip(index.astype(np.int32), 0, np.array(shape, np.int32) - 2)
    beyond = np.clip(index - low, 0, 1).astype(np.float32).T
    x, y, z = np.stack([1 - beyond, beyond], axis=1)
    weights = (x[:, None, None] * y[:, None] * z).reshape(8, -1).T
    strides = np.array([shape[1] * shape[2], shape[2], 1], np.int32)
    nodes = (low @ strides)[:, None] + np.array(list(product((0, 1), repeat=3)), np.int32) @ strides
    rows = np.arange(0, nodes.size + 1, 8, dtype=np.int32)
    return sparse.csr_array((weights.ravel(), nodes.ravel(), rows), (len(index), int(np.prod(shape))))


def refined(field: Array) -> Array:
    """Return the same map on cells of half the size."""
    for axis in 1, 2, 3:
        rows = np.moveaxis(field, axis, 0)
        finer = np.empty((2 * len(rows) - 1, *rows.shape[1:]), np.float32)
        finer[::2], finer[1::2] = rows, (rows[1:] + rows[:-1]) / 2
        field = np.moveaxis(finer, 0, axis)
    return np.ascontiguousarray(2 * field)


def jacobians(field: Array) -> Array:
    """Return each cell's least ratio of volumes, over its eight corners."""
    edges = [np.diff(field, axis=axis) for axis in (1, 2, 3)]
    for axis, edge in enumerate(edges):
        edge[axis] += 1
    least = np.full(np.array(field.shape[1:]) - 1, np.inf, np.float32)
    for i, j, k in product(_SIDES, repeat=3):
        a, b, c = edges[0][:, :, j, k], edges[1][:, i, :, k], edges[2][:, i, j, :]
        volume = sum(a[n] * (b[n - 2] * c[n - 1] - b[n - 1] * c[n - 2]) for n in range(3))
        np.minimum(least, volume, out=least)
    return least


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


def _sources(field: Array, index: Array, guess: Array) -> Array:
    """Return the places that the field takes to these (3, n), by Newton's method with short steps."""
    found = guess.copy()
    unsettled = np.arange(index.shape[1])
    for step in range(40):
        here = found[:, unsettled]
        shifts = sampled(field, here)
        misses = index[:, unsettled] - here - shifts
        far = np.abs(misses).max(axis=0) > _EXACT
        found[:, unsettled[~far]] += misses[:, ~far]
        unsettled, here, shifts, misses = unsettled[far], here[:, far], shifts[:, far], misses[:, far]
        if not len(unsettled):
            break
        if step > 1:  # until then, most places settle with no slopes
            nudges = np.float32(0.05) * np.eye(3, dtype=np.float32)[..., None]
            slopes = np.stack([(sampled(field, here + nudge) - shifts).T / 0.05 for nudge in nudges], axis=2)
            misses = np.linalg.solve(slopes + 1.001 * np.eye(3), misses.T[..., None])[..., 0].T
        found[:, unsettled] = here + misses / np.maximum(np.abs(misses).max(axis=0) * (1 + step / 8), 1)
    return found


def inverted(field: Array, tolerance: float) -> tuple[Array, int]:
    """Return the field of the inverse map, and how many of its cells span one of these.

    That is two if on these cells the worst twentieth of it would be off by more than the tolerance.
    """
    inverse = _inverse_at_nodes(field, -field, 1)
    places = (
        np.random.default_rng(0).random((3, 20_000), np.float32) * (np.array(field.shape[1:]) - 1)[:, None]
    )
    shifts = sampled(field, places)
    if np.quantile(np.linalg.norm(shifts + sampled(inverse, places + shifts), axis=0), 0.95) <= tolerance:
        return inverse, 1
    return _inverse_at_nodes(field, refined(inverse), 2), 2


def _inverse_at_nodes(field: Array, guess: Array, finer: int) -> Array:
    nodes = np.indices(guess.shape[1:], np.float32).reshape(3, -1)
    found = finer * _sources(field, nodes / finer, (nodes + guess.reshape(3, -1)) / finer)
    inverse = np.zeros_like(guess)
    inverse[INNER] = (found - nodes).reshape(guess.shape)[INNER]
    return unfolded(inverse)
