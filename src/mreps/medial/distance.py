"""Distances from a closed mesh, and nearest points."""

import numpy as np

from mreps.base.arrays import Array, bounds, dot, norm
from mreps.imaging.masks import nearest_seeds
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume

CACHED = 100_000  # products at once


def signed_distance(surface: Surface, grid: Grid, reach_mm: float) -> Volume:
    """Return float32 distances in mm, positive inside, clipped to the reach. The grid's axes are square.

    Signs are exact. Each voxel measures to a disc in the plane of a near triangle, which a distance
    transform finds, so the time grows with the voxels of the surface's box alone.
    """
    values, box = np.full(grid.shape, -reach_mm, np.float32), grid.box(surface.vertices, reach_mm)
    a, b, c = surface.vertices.take(surface.triangles.T, axis=0)
    centres, areas = (a + b + c) / 3, norm(surface.area_vectors)
    places, margin = grid.index(centres), np.ceil(reach_mm / grid.spacing).astype(int) + 1
    cells, (start, stop) = np.rint(places).astype(int), np.array([(part.start, part.stop) for part in box]).T
    if (start >= stop).any():
        return Volume(values, grid.index_to_world)
    least, most = bounds(cells)  # triangles just off the grid count too
    low, high = least.clip(start - margin, start), (most + 1).clip(stop, stop + margin)
    wanted = grid.cropped(tuple(map(slice, low, high)))
    order = np.argsort(-norm((places - cells) * grid.spacing))  # a voxel keeps its nearest triangle
    order = order[np.all((cells[order] >= low) & (cells[order] < high), axis=1)]
    seeds = np.full(wanted.shape, -1, np.int32)
    seeds[tuple((cells[order] - low).T)] = order
    feet = nearest_seeds(seeds >= 0, grid)
    offsets = (feet - np.indices(wanted.shape, np.int32)).astype(np.float32)
    squares = np.tensordot(grid.spacing.astype(np.float32) ** 2, offsets**2, 1)
    radii = 1.5 * np.sqrt(areas) + grid.spacing.min()
    band = np.flatnonzero(squares < np.hypot(reach_mm + grid.spacing.max() / 2, radii.mean()) ** 2)
    discs = seeds[tuple(feet.reshape(3, -1).take(band, axis=1))]
    away = wanted.world(np.column_stack(np.unravel_index(band, wanted.shape))) - centres.take(discs, axis=0)
    heights = dot(away, surface.area_vectors.take(discs, axis=0)) / (areas[discs] + 1e-12)
    aside = np.maximum(np.sqrt(np.abs(dot(away, away) - heights**2)) - radii[discs], 0)
    found = np.full(wanted.shape, reach_mm, np.float32)
    found.flat[band] = np.sqrt(heights**2 + aside**2).clip(1e-4, reach_mm)
    found = found[tuple(map(slice, start - low, stop - low))] if len(order) else values[box] * -1
    values[box] = np.where(surface.fill(grid.cropped(box)).array, found, -found)
    return Volume(values, grid.index_to_world)


def nearest(queries: Array, points: Array) -> Array:
    """Return the number of the point (m, d) nearest to each query (n, d).

    Up to a few thousand of each, one product of matrices beats a tree, in any dimension.
    """
    centre = points[0]
    points = (points - centre).astype(np.float32)
    lifted = np.vstack([points.T, dot(points, points) / -2])
    queries = np.hstack([queries - centre, np.ones((len(queries), 1))], dtype=np.float32)
    rows = max(CACHED // len(points), 1)
    return np.concatenate(
        [(queries[at : at + rows] @ lifted).argmax(axis=1) for at in range(0, len(queries) + 1, rows)]
    )
