"""Cutting an organ flat across z, as contouring protocols do for the rectum (Pizer et al., 4.2)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, freeze, norm, unit
from mreps.base.errors import InputError
from mreps.imaging.depths import depth_of, heights_along
from mreps.imaging.masks import slice_areas
from mreps.imaging.volume import Grid, Volume

Z = np.array([0.0, 0.0, 1.0])
FLAT = 0.7  # the last slice's area over that of the ones before it; a rounded end stays under 0.4
LEAST_SLICES = 8
FULL = 0.8  # of the area of the sections before it: a section that is no rounding of the end


@dataclass(frozen=True)
class FlatEnds:
    inferior: bool = False
    superior: bool = False

    @property
    def normals(self) -> list[Array]:
        return [normal for normal, flat in ((-Z, self.inferior), (Z, self.superior)) if flat]


@dataclass(frozen=True, eq=False)
class Plane:
    normal: Array  # towards the side that is cut away
    height: float
    flat_end: bool = False  # a protocol's, rather than a face of the image

    def __post_init__(self) -> None:
        freeze(self, "normal", dtype=float)

    def beyond(self, points: Array) -> Array:
        return points @ self.normal - self.height


def flat_ends(masks: Sequence[Volume]) -> FlatEnds:
    """Tell which ends are flat in most of an organ's masks. Where an image cuts it, a mask has no say."""
    votes: tuple[list[bool], ...] = ([], [])
    for mask in masks:
        rises = mask.index_to_world[2, :3] / mask.grid.spacing
        axis = int(np.abs(rises).argmax())
        areas = slice_areas(mask.array, axis)[:: int(np.sign(rises[axis]))]
        for vote, inward in zip(votes, (areas, areas[::-1]), strict=True):
            if not inward[0]:
                last = np.trim_zeros(inward)
                vote.append(len(last) >= LEAST_SLICES and last[0] >= FLAT * last[1:4].max())
    return FlatEnds(*(bool(2 * sum(vote) > len(vote)) for vote in votes))


def trimmed(depth: Volume, planes: Sequence[Plane]) -> Volume:
    values = depth.array
    for plane in planes:
        values = np.minimum(values, np.float32(plane.height) - heights_along(depth.grid, plane.normal))
    return depth.with_array(values)


def faces_cutting(grid: Grid, depth: Volume) -> tuple[Plane, ...]:
    """Return the faces of an image beyond which a solid reaches."""
    normals = unit(np.concatenate([grid.world_to_index[:3, :3], -grid.world_to_index[:3, :3]]))
    faces = (Plane(normal, float((grid.corners @ normal).max())) for normal in normals)
    return tuple(
        face
        for face in faces
        if face.beyond(depth.grid.corners).max() > 0
        and (
            np.minimum(depth.array, heights_along(depth.grid, face.normal) - np.float32(face.height)) > 0
        ).any()
    )


def given_ends(depth: Volume, planes_z: tuple[float, float], grid: Grid) -> tuple[Plane, Plane]:
    """Return the planes at two heights that the user gave, or refuse them."""
    (low, high), heights = sorted(planes_z), _inside(depth)[:, 2]
    if not np.isfinite(planes_z).all() or high - low < slice_mm(grid):
        raise InputError(f"The ends at z = {low:g} and {high:g} mm must lie at least a slice apart.")
    if low >= heights.max() or high <= heights.min():
        raise InputError(
            f"The ends at z = {low:g} and {high:g} mm miss the organ, which was found between "
            f"{heights.min():.0f} and {heights.max():.0f} mm. Give LPS heights on this image."
        )
    return Plane(-Z, -low, True), Plane(Z, high, True)


def own_end(depth: Volume, up: Array, drawn: Array, grid: Grid) -> Plane:
    """Return the plane that leaves a solid its volume, and all the drawn points."""
    points = _inside(depth)
    shoulder, step = _shoulder(points @ up, slice_mm(depth.grid), drawn @ up)
    ring = points[np.abs(points @ up - shoulder) <= step / 2]
    level = shoulder + step * (0.5 + np.sum(points @ up > shoulder + step / 2) / max(len(ring), 1))
    last = ring.mean(axis=0) + (level - shoulder - slice_mm(grid) / 2) * up
    return between_slices(np.vstack([last, drawn]), up, grid)


def between_slices(points: Array, up: Array, grid: Grid) -> Plane:
    """Return the plane just beyond the slice of the outermost point."""
    outermost = points[(points @ up).argmax()] - 1e-3 * up
    centre = grid.world(np.rint(grid.index(outermost)))
    return Plane(up, float(centre @ up + slice_mm(grid) / 2), True)


def prolonged(depth: Volume, plane: Plane, drawn: Array) -> Volume:
    """Return a solid whose last full section runs on past a plane, in place of its rounded end."""
    up, points = plane.normal, _inside(depth)
    shoulder, step = _shoulder(points @ up, slice_mm(depth.grid), drawn @ up)
    if shoulder > plane.height:
        return depth
    ring, before = (points[np.abs(points @ up - at) <= step / 2] for at in (shoulder, shoulder - 3 * step))
    drift = (ring.mean(axis=0) - (before if len(before) else ring).mean(axis=0)) / (3 * step) * [1, 1, 0]
    heading = up + 0.7 * drift / max(norm(drift), 1)  # at 35 degrees at most
    depth = depth_of(depth, 2 * step, ring + (plane.height - shoulder + step) * heading)
    over = np.maximum(heights_along(depth.grid, up) - np.float32(shoulder), 0)
    index = np.indices(depth.grid.shape, np.float32) - np.multiply.outer(
        depth.grid.world_to_index[:3, :3] @ heading, over
    )
    values = ndimage.map_coordinates(depth.array, index, order=1, mode="nearest")
    return depth.with_array(
        np.minimum(values, np.float32(plane.height + step) - heights_along(depth.grid, up))
    )


def slice_mm(grid: Grid) -> float:
    """Return a voxel's size along z."""
    return float(1 / norm(grid.world_to_index[:3, 2]))


def _inside(depth: Volume) -> Array:
    return depth.grid.world(np.argwhere(depth.array > 0))


def _shoulder(heights: Array, step: float, drawn: Array) -> tuple[float, float]:
    """Return the greatest height at which a section is full or drawn, and the step between sections."""
    areas = np.bincount(np.rint((heights.max() - heights) / step).astype(int))
    ahead = max(round(5 / step), 2)
    full = next(at for at in range(len(areas)) if areas[at] >= FULL * areas[at : at + ahead + 1].max())
    if len(drawn):
        full = min(full, max(round((heights.max() - drawn.max()) / step), 0))
    return float(heights.max() - full * step), step
