"""Where a series' slices cut a closed surface of any topology."""

from collections.abc import Iterator

import numpy as np

from mreps.base.arrays import Array, runs
from mreps.imaging.sections import cut
from mreps.imaging.surface import Surface
from mreps.io.dicom.series import Series

_IN_PLANE_MM = 1e-4  # a mesh made on the voxels has vertices in the slices' planes, but for rounding


def loops_by_slice(surface: Surface, series: Series) -> Iterator[tuple[int, list[Array]]]:
    """Yield the place of each slice that cuts the surface, and its loops as (n, 2) columns and rows."""
    to_slices = np.linalg.inv(np.r_[series.steps, [series.normal]])
    vertices, corners = surface.vertices @ to_slices, series.positions @ to_slices
    levels = corners[:, 2]
    nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, vertices[:, 2])]
    vertices[:, 2] = np.where(np.abs(vertices[:, 2] - nearest) < _IN_PLANE_MM, nearest, vertices[:, 2])
    first_above = np.searchsorted(levels, vertices[:, 2])[surface.triangles.T]
    triangles, slices = runs(first_above.min(axis=0), first_above.max(axis=0))
    order = np.argsort(slices, kind="stable")
    cutting, starts = np.unique(slices[order], return_index=True)
    for k, own in zip(cutting.tolist(), np.split(triangles[order], starts[1:]), strict=False):
        used, local = np.unique(surface.triangles[own], return_inverse=True)
        contours = cut(Surface(vertices[used], local.reshape(-1, 3)), corners[k], np.array([0, 0, 1.0]))
        yield k, [contour.points[:, :2] - corners[k, :2] for contour in contours]
