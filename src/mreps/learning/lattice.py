"""The voxels on which a network reads a scan: along the prior's axes, with thick slices kept whole."""

from itertools import permutations

import numpy as np

from mreps.base.arrays import Array, bounds, unit
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Grid

THICK = 1.4  # times the wanted spacing, and the scan's other two
ALIGNED = np.cos(np.radians(13))  # a scan's axes are used as they are if none is turned further
ALIKE = (0.8, 1.25)  # and its voxels too, if they are within these shares of the wanted spacing


def lattice(scan: Grid, spacing_mm: float, points: Array, margin_mm: float = 0.0) -> Grid:
    """Return a grid round points, for a scan that is given in the prior's frame.

    Its axes run as nearly along x, y and z as is possible without cutting through thick slices.
    """
    axes = unit(scan.index_to_world[:3, :3].T)
    order = list(max(permutations(range(3)), key=lambda order: np.abs(axes[list(order)].diagonal()).sum()))
    axes, own = axes[order] * np.sign(axes[order].diagonal())[:, None], scan.spacing[order]
    thick = own > THICK * max(spacing_mm, np.median(own))
    if axes.diagonal().min() > ALIGNED:
        kept = thick | ((own > ALIKE[0] * spacing_mm) & (own < ALIKE[1] * spacing_mm))
    else:
        axes, kept = _upright(axes, thick), thick
    matrix = affine(axes.T * np.where(kept, own, spacing_mm), scan.index_to_world[:3, 3])
    return around(Grid((1, 1, 1), matrix), points, margin_mm)


def around(grid: Grid, points: Array, margin_mm: float = 0.0) -> Grid:
    """Return the box of a grid's lattice, on the grid or off it, that holds the points and a margin."""
    low, high = bounds(apply(grid.world_to_index, points))
    start, stop = (
        np.floor(low - margin_mm / grid.spacing + 1e-6),
        np.ceil(high + margin_mm / grid.spacing - 1e-6),
    )
    return grid.cropped(tuple(map(slice, start.astype(int), stop.astype(int) + 1)))


def within(grid: Grid, scan: Grid, room: int = 1) -> tuple[slice, ...]:
    """Return the index ranges of a lattice that cover a scan, and `room` more voxels."""
    low, high = bounds(grid.index(scan.corners))
    start, stop = (np.ceil(low) - room).clip(0, grid.shape), (np.floor(high) + room + 1).clip(0, grid.shape)
    return tuple(map(slice, start.astype(int).tolist(), np.maximum(start, stop).astype(int).tolist()))


def _upright(axes: Array, thick: Array) -> Array:
    if not thick.any():
        return np.eye(3)
    third = int(thick.argmax())
    first, second = (third + 1) % 3, (third + 2) % 3
    turned = axes.copy()
    turned[first] = unit(np.eye(3)[first] - axes[third, first] * axes[third])
    turned[second] = np.cross(turned[third], turned[first])
    return turned
