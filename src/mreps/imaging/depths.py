"""A solid as its depth: the signed distance to its boundary in mm, positive inside, on a box round it."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, bounds, norm
from mreps.imaging.isosurface import zero_level
from mreps.imaging.masks import nearest_seeds, occupied_box, padded
from mreps.imaging.resampling import averaged
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume

LEAST = 0.02  # of a voxel: no voxel's centre lies nearer to the boundary, so no triangle degenerates
LOBE = 1.4  # times as thick as its neck
LEAST_PIECE = 0.3  # of the largest: a smaller piece is an island


def depth_of(field: Volume, margin_mm: float, including: Array | None = None) -> Volume:
    """Return the depth in the part where a field is positive, which must not be empty.

    The boundary stays where the field changes sign, to a share of a voxel. The solid ends with the field.
    The result is on the field's lattice, and reaches `margin_mm` beyond the solid and any points `including`.
    """
    grid, box = field.grid, occupied_box(field.array > 0)
    low, high = np.array([(part.start, part.stop - 1) for part in box], float).T
    if including is not None:
        low, high = bounds(np.vstack([low, high, grid.index(including)]))
    room = np.maximum(np.ceil(margin_mm / grid.spacing), 1)
    field = on_box(field, np.floor(low - room).astype(int), np.ceil(high + room).astype(int) + 1)
    values, inside = field.array.ravel(), field.array > 0
    squares, strides = np.zeros(values.shape, np.float32), np.array(inside.strides)
    for axis, step_mm in enumerate(grid.spacing):
        changes = np.diff(inside, axis=axis)
        before = np.ravel_multi_index(np.unravel_index(np.flatnonzero(changes), changes.shape), inside.shape)
        after = before + strides[axis]
        share = (values[before] / (values[before] - values[after])).clip(LEAST, 1 - LEAST)
        nearness = np.zeros_like(squares)
        nearness[before] = 1 / (share * step_mm)
        nearness[after] = np.maximum(nearness[after], 1 / ((1 - share) * step_mm))
        squares += nearness * nearness
    # A voxel beside the boundary measures to the plane through its crossings; any other, to such a voxel.
    beside = np.flatnonzero(squares)
    own = np.zeros_like(squares)
    own[beside] = squares[beside] ** -0.5
    seeds = (own > 0) & (own < 1.01 * np.median(grid.spacing))
    seeds = (seeds if seeds.any() else own > 0).reshape(inside.shape)
    nearest = nearest_seeds(seeds, grid)
    apart = np.zeros(inside.shape, np.float32)
    for index, at, step_mm in zip(
        nearest, np.indices(inside.shape, np.int32, True), grid.spacing, strict=True
    ):
        apart += np.square((index - at).astype(np.float32) * np.float32(step_mm))
    signs = np.where(inside.ravel(), np.float32(1), np.float32(-1))
    feet = (nearest[0] * np.int32(strides[0]) + nearest[1] * np.int32(strides[1]) + nearest[2]).ravel()
    sizes = np.sqrt(apart.ravel()) + signs * (signs * own).take(feet)
    sizes[beside] = np.minimum(np.abs(sizes[beside]), own[beside])
    sizes = np.maximum(sizes, np.float32(LEAST * grid.spacing.min()))
    return field.with_array((signs * sizes).reshape(inside.shape))


def on_box(field: Volume, start: Array, stop: Array) -> Volume:
    """Return a field on other index ranges of its lattice. Beyond its own it is negative."""
    shape = np.array(field.grid.shape)
    part = field.cropped(tuple(map(slice, start.clip(0), np.minimum(stop, shape))))
    grown = padded(part, np.column_stack([(-start).clip(0), (stop - shape).clip(0)]), extend=True)
    values = -np.abs(grown.array, dtype=np.float32, order="C") - np.float32(1e-6)
    values[tuple(map(slice, (-start).clip(0), (-start).clip(0) + part.grid.shape))] = part.array
    return grown.with_array(values)


def solid(field: Volume, *, near: Array | None = None, most: int | None = None) -> Volume | None:
    """Return the field without islands or cavities; None if next to nothing is positive.

    A piece counts by its voxels or, if that mask is given, by those that are `near`. The `most` are kept.
    """
    box = occupied_box(field.array > 0)
    part = field.array[box]
    if not part.size:
        return None
    pieces, count = ndimage.label(part > 0)
    sizes = np.bincount(pieces[(part > 0) & (True if near is None else near[box])], minlength=count + 1)
    if sizes.max() < 4:
        return None
    kept = (sizes >= max(LEAST_PIECE * sizes.max(), np.sort(sizes)[-min(most or count, count)])).take(pieces)
    filled = ndimage.label(np.pad(~kept, 1, constant_values=True))[0][1:-1, 1:-1, 1:-1] != 1
    values = field.array.copy()
    values[box] = np.where(filled == (part > 0), part, np.where(filled, 1e-3, 0) - part)
    return field.with_array(values)


def lobes_of(depth: Volume, neck_mm: float) -> tuple[Array, int]:
    """Number the parts of a solid that necks of this radius join, and count them. A thin part is no lobe."""
    cores, count = ndimage.label(depth.array > neck_mm, np.ones((3, 3, 3)))
    thick = np.bincount(cores[depth.array > LOBE * neck_mm], minlength=count + 1) > 0
    return (np.cumsum(thick) * thick).take(cores) if thick.sum() > 1 else cores, int(thick.sum())


def without_lobes(depth: Volume, lobes: Array, kept: Array) -> Volume:
    """Return a field that is positive where a solid is nearest to the `kept` of its lobes."""
    nearest = nearest_seeds(lobes > 0, depth.grid)
    gone = ~np.isin(lobes[*nearest], kept) & (depth.array > 0)
    return depth.with_array(np.where(gone, -depth.array, depth.array))


def surface_of(depth: Volume) -> Surface:
    """Return the closed boundary, by marching cubes."""
    start, stop = np.array([(part.start - 1, part.stop + 1) for part in occupied_box(depth.array > 0)]).T
    depth, least = on_box(depth, start, stop), np.float32(LEAST * depth.grid.spacing.min())
    values = np.where(depth.array > 0, np.maximum(depth.array, least), np.minimum(depth.array, -least))
    return zero_level(depth.with_array(values))


def depth_on(depth: Volume, grid: Grid) -> Array:
    """Return a depth at another grid's voxels. Beyond its box it goes on falling."""
    to_index, values = depth.grid.world_to_index @ grid.index_to_world, averaged(depth, grid).array
    index = np.indices(grid.shape, np.float32, True)
    for row, size, step_mm in zip(to_index[:3], depth.grid.shape, depth.grid.spacing, strict=True):
        places = sum(
            (np.float32(k) * at for k, at in zip(row, index, strict=False) if abs(k) > 1e-6),
            np.float32(row[3]),
        )
        beyond = np.maximum(np.maximum(-places, places - np.float32(size - 1)), 0)
        if beyond.any():
            values = values - np.float32(step_mm) * beyond
    return values


def heights_along(grid: Grid, direction: Array) -> Array:
    """Return each voxel's height along a direction, as an array that broadcasts to the grid."""
    row, index = (
        (direction @ grid.index_to_world[:3]).astype(np.float32),
        np.indices(grid.shape, np.float32, True),
    )
    return sum(
        (k * at for k, at in zip(row, index, strict=False) if abs(k) > 1e-6), np.full((1, 1, 1), row[3])
    )


def moments(depth: Volume) -> tuple[Array, float]:
    """Return the solid's centroid, and the radius of the ball with its volume."""
    inside = depth.array > 0
    counts = [inside.sum(axis=tuple({0, 1, 2} - {axis})) for axis in range(3)]
    centre = np.array([np.arange(len(own)) @ own for own in counts]) / max(counts[0].sum(), 1)
    return depth.grid.world(centre), ball_radius(max(counts[0].sum(), 1) * depth.grid.voxel_mm3)


def ball_radius(volume_mm3: float) -> float:
    return float(np.cbrt(0.75 * volume_mm3 / np.pi))


def extent_along(directions: Array, grid: Grid) -> Array:
    """Return how far a voxel reaches in each direction."""
    return norm(directions @ grid.index_to_world[:3, :3])
