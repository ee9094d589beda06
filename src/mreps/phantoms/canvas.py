"""Paint solids into a volume by their signed distances, each within its own box."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.volume import Grid

Box = tuple[slice, ...]
Solid = tuple[Box, Array]
"""Index ranges, and there the signed distance to a solid in mm, negative inside."""

_CORNERS = np.array(list(product((-1, 1), repeat=3)))


@dataclass(frozen=True, eq=False)
class Canvas:
    """A float32 array that is painted in place. Its grid maps indices to the anatomy's own axes."""

    array: Array
    grid: Grid

    def around(self, centre: Array, reach: Array) -> tuple[Box, Array]:
        """Return the box within `reach` of `centre`, and its voxels' offsets from there, (3, i, j, k)."""
        box = self.grid.box(centre + _CORNERS * reach)
        i, j, k = (np.arange(part.start, part.stop, dtype=np.float32) for part in box)
        rows = self.grid.index_to_world[:3].astype(np.float32)
        offsets = np.empty((3, len(i), len(j), len(k)), np.float32)
        for out, (a, b, c, d), middle in zip(offsets, rows, centre.astype(np.float32), strict=True):
            np.add((a * i)[:, None, None], (b * j)[:, None] + c * k + d - middle, out=out)
        return box, offsets

    def ellipsoid(self, centre: Array, radii: Array, *, turn: float = 0.0, margin: float = 3.0) -> Solid:
        """Return an ellipsoid that is turned by `turn` degrees about z."""
        cos, sin = float(np.cos(np.radians(turn))), float(np.sin(np.radians(turn)))
        reach = np.hypot(radii * [cos, cos, 1], radii[[1, 0, 2]] * [sin, sin, 0])
        box, (x, y, z) = self.around(centre, reach + margin)
        return box, ellipsoid_distance(cos * x + sin * y, cos * y - sin * x, z, radii)

    def rod(self, start: Array, end: Array, margin: float = 3.0) -> Solid:
        """Return the hull of two balls, each given as (x, y, z, radius)."""
        half = (end[:3] - start[:3]) / 2
        box, (x, y, z) = self.around(start[:3] + half, np.abs(half) + max(start[3], end[3]) + margin)
        a, b, c = half.tolist()
        along = np.clip((a * x + b * y + c * z) / float(half @ half + 1e-9), -1, 1)
        radius = float(start[3] + end[3]) / 2 + float(end[3] - start[3]) / 2 * along
        return box, np.sqrt((x - a * along) ** 2 + (y - b * along) ** 2 + (z - c * along) ** 2) - radius

    def cover(self, distance: Array) -> Array:
        """Return the share of each voxel that lies inside."""
        return np.clip(0.5 - distance / (1.2 * float(self.grid.spacing.min())), 0, 1)

    def paint(self, solid: Solid, value: float | Array) -> None:
        box, distance = solid
        self.array[box] += self.cover(distance) * (value - self.array[box])


def ellipsoid_distance(x: Array, y: Array, z: Array, radii: Array) -> Array:
    """Return the signed distance to an ellipsoid about the origin, to first order near its surface."""
    a, b, c = (1 / radii**2).tolist()
    x, y, z = a * x * x, b * y * y, c * z * z
    level = np.sqrt(x + y + z + 1e-9)
    return level * (level - 1) / np.sqrt(a * x + b * y + c * z + 1e-9 * max(a, b, c))


def blend(first: Array, second: Array, width: float) -> Array:
    """Return the distance to the union of two solids, with their crease filled over `width` mm."""
    return np.minimum(first, second) - np.maximum(width - np.abs(first - second), 0) ** 2 / (4 * width)


def ripple(rng: np.random.Generator, points: Array, wavelength: float, waves: int = 5) -> Array:
    """Return a smooth random field of unit variance at points (3, ...)."""
    field = np.zeros(points.shape[1:], np.float32)
    for wave in rng.normal(0, [*[3.6 / wavelength] * 3, 10], (waves, 4)).astype(np.float32):
        field += np.sin(np.tensordot(wave[:3], points, 1) + wave[3])
    return field * (2 / waves) ** 0.5
