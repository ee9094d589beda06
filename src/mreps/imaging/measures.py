"""How far a mask or a surface is from the truth.

A mask's boundary is the centres of the voxel faces between inside and outside. Where the edge of the
image cuts an organ there is no boundary.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from mreps.base.arrays import Array, dot, norm
from mreps.base.choices import USUAL_TOLERANCE_MM
from mreps.base.errors import InputError
from mreps.imaging.masks import slice_areas, tight
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume


@dataclass(frozen=True)
class Measures:
    """The distances are NaN when the mask is empty."""

    dice: float
    surface_dice: float  # the share of both boundaries' area that is within the tolerance of the other
    mean_mm: float  # the mean of the two directed means
    p95_mm: float  # the larger of the two directed 95th percentiles
    hausdorff_mm: float
    volume_ml: float
    true_volume_ml: float
    centroid_shift_mm: float


@dataclass(frozen=True, eq=False)
class Comparison:
    measures: Measures
    worst: Array  # the voxel of either boundary that is furthest from the other; else the truth's middle
    extent: Array  # (n, 3) points that span both masks


def compare_masks(mask: Volume, truth: Volume, tolerance_mm: float = USUAL_TOLERANCE_MM) -> Measures:
    """Score `mask` on the voxels of `truth`, whose grid is extended where the mask reaches past it."""
    return comparison(mask, truth, tolerance_mm).measures


def comparison(mask: Volume, truth: Volume, tolerance_mm: float = USUAL_TOLERANCE_MM) -> Comparison:
    """As `compare_masks`, with where to look."""
    true_part, part = _true_part(truth), tight(mask)
    true_ml = _millilitres(true_part)
    missed = Measures(0.0, 0.0, np.nan, np.nan, np.nan, 0.0, true_ml, np.nan)
    if part is None:
        return Comparison(missed, true_part.grid.centre, true_part.grid.corners)
    a, b = (_moved_to(one, _covering(truth.grid, one.grid.corners)) for one in (part, true_part))
    (x, x_areas), (y, y_areas) = (_faces(one, (mask.grid, truth.grid)) for one in (a, b))
    extent = np.concatenate([part.grid.corners, true_part.grid.corners])
    if not (len(x) and len(y)):
        return Comparison(missed, true_part.grid.centre, extent)
    there, back = _distances(x, y), _distances(y, x)
    near = x_areas @ (there <= tolerance_mm + 1e-6) + y_areas @ (back <= tolerance_mm + 1e-6)
    counts = [np.count_nonzero(one) for one in (a.array, b.array, _moved_to(a, b.grid).array & b.array)]
    measures = Measures(
        dice=float(2 * counts[2] / (counts[0] + counts[1])),
        surface_dice=float(near / (x_areas.sum() + y_areas.sum())),
        mean_mm=float(there.mean() + back.mean()) / 2,
        p95_mm=float(max(np.percentile(there, 95), np.percentile(back, 95))),
        hausdorff_mm=float(max(there.max(), back.max())),
        volume_ml=_millilitres(part),
        true_volume_ml=true_ml,
        centroid_shift_mm=float(norm(_centroid(a) - _centroid(b))),
    )
    worst = _within(a, x[there.argmax()]) if there.max() > back.max() else _within(b, y[back.argmax()])
    return Comparison(measures, worst, extent)


def vertex_errors(surface: Surface, truth: Volume) -> Array:
    """Return each vertex's distance to the truth in mm, raised where it is nearest to a missed part.

    A label does not say where its boundary runs within a thick slice, so nothing counts within one.
    """
    part = _true_part(truth)
    boundary = _faces(_moved_to(part, _covering(truth.grid, part.grid.corners)), (truth.grid,))[0]
    spacing, axes = truth.grid.spacing, truth.index_to_world[:3, :3] / truth.grid.spacing

    def shortened(offsets: Array) -> Array:
        along = offsets @ axes
        return (along - along.clip(-(spacing - spacing.min()) / 2, (spacing - spacing.min()) / 2)) @ axes.T

    near = KDTree(boundary).query(surface.vertices, [*range(1, min(len(boundary), 4) + 1)])[1]
    errors = norm(shortened(boundary[near] - surface.vertices[:, None])).min(axis=1)
    nearest = KDTree(surface.vertices).query(boundary)[1]
    # Each vertex stands for a disc of the surface, so that a coarse mesh is not taken for a wrong one.
    offsets = shortened(boundary - surface.vertices[nearest])
    above = dot(offsets, surface.normals[nearest])
    aside = norm(offsets - above[:, None] * surface.normals[nearest]) - np.sqrt(surface.areas[nearest])
    np.maximum.at(errors, nearest, np.hypot(above, np.maximum(aside, 0)))
    return errors


def _true_part(truth: Volume) -> Volume:
    if part := tight(truth):
        return part
    raise InputError("The reference label is empty, so there is nothing to compare with.")


def _millilitres(mask: Volume) -> float:
    return float(np.count_nonzero(mask.array) * mask.grid.voxel_mm3 / 1000)


def _covering(grid: Grid, points: Array) -> Grid:
    """Return the box of `grid`'s lattice, on the grid or off it, that holds the points with room to spare."""
    index = grid.index(points)
    low, high = np.floor(index.min(axis=0)).astype(int), np.ceil(index.max(axis=0)).astype(int)
    return grid.cropped(tuple(slice(a - 1, b + 2) for a, b in zip(low, high, strict=True)))


def _moved_to(mask: Volume, grid: Grid) -> Volume:
    between = mask.grid.world_to_index @ grid.index_to_world
    start = between[:3, 3].round().astype(int)
    if not np.allclose(between, affine(shift=start), atol=1e-4):
        return Volume(mask.resampled(grid, order=0, outside=0).array > 0, grid.index_to_world)
    low, high = np.clip([start, start + grid.shape], 0, mask.array.shape)
    array = np.zeros(grid.shape, bool, order="F")
    if (low < high).all():
        array[tuple(map(slice, low - start, high - start))] = mask.array[tuple(map(slice, low, high))]
    return Volume(array, grid.index_to_world)


def _within(mask: Volume, face: Array) -> Array:
    """Return the centre of the mask's voxel that has this face."""
    sides = np.rint(mask.grid.index(face) + [[-0.25], [0.25]]).astype(int)
    return mask.grid.world(sides[int(mask.array[tuple(sides[1])])])


def _centroid(mask: Volume) -> Array:
    areas = [slice_areas(mask.array, axis) for axis in range(3)]
    return mask.grid.world(np.array([np.average(np.arange(len(own)), weights=own) for own in areas]))


def _distances(points: Array, others: Array) -> Array:
    return KDTree(others, 32, compact_nodes=False, balanced_tree=False).query(points)[0]


def _faces(mask: Volume, seen: tuple[Grid, ...]) -> tuple[Array, Array]:
    """Return the centres and areas of the boundary's faces whose two sides lie on one of the grids `seen`."""
    centres, areas = [], []
    is_whole = any(grid.contains(mask.grid.corners).all() for grid in seen)
    for axis, step in enumerate(np.eye(3)):
        changes = np.diff(mask.array, axis=axis).T
        before = np.column_stack(np.unravel_index(np.flatnonzero(changes), changes.shape)[::-1])
        if not is_whole:
            sides = mask.grid.world(np.stack([before, before + step]))
            before = before[np.any([grid.contains(sides).all(axis=0) for grid in seen], axis=0)]
        centres.append(mask.grid.world(before + step / 2))
        areas.append(np.full(len(before), mask.grid.voxel_mm3 / mask.grid.spacing[axis]))
    return np.concatenate(centres), np.concatenate(areas)
