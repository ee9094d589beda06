"""A click, and what lies round it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.imaging.depths import ball_radius
from mreps.imaging.volume import Volume
from mreps.segmentation.result import OrganResult

VERTICES = 2000


@dataclass(frozen=True, eq=False)
class Click:
    """A point of the true boundary, beside an organ as it stands."""

    point: Array
    organ: OrganResult
    image: Volume
    held: Array  # (n, 3) earlier marks, which stay on the boundary

    @cached_property
    def radius_mm(self) -> float:
        return ball_radius(self.organ.surface.volume_mm3)

    @cached_property
    def voxel_mm(self) -> float:
        return float(np.cbrt(self.organ.depth.grid.voxel_mm3))

    @cached_property
    def doubts(self) -> Array:
        """The log of each vertex's likely error, over the organ's usual one."""
        return np.log(self.organ.risk.median_mm / np.median(self.organ.risk.median_mm)).clip(-1.5, 1.5)

    @cached_property
    def some(self) -> Array:
        """The vertices that stand for the boundary."""
        return np.random.default_rng(0).permutation(len(self.organ.surface.vertices))[:VERTICES]

    @cached_property
    def _grey(self) -> tuple[float, float]:
        """The organ's usual value under its boundary, and how far from that the values on both sides lie."""
        surface = self.organ.surface
        steps = self.radius_mm * np.array([-0.2, 0.15])[:, None, None] * surface.normals[self.some]
        values = np.nan_to_num(self.image.sample(surface.vertices[self.some] + steps))
        usual = float(np.median(values[0]))
        return usual, float(np.median(np.abs(values - usual), axis=1).sum()) + 1e-6

    def contrast(self, values: Array) -> Array:
        """Return how far grey values are from the organ's usual one, in its usual contrasts."""
        usual, spread = self._grey
        return (np.nan_to_num(values) - usual) / spread

    @cached_property
    def nearest(self) -> tuple[float, int]:
        """The click's height over the boundary, and the vertex under it."""
        (height,), (vertex,) = self.organ.surface.heights(self.point[None])
        return float(height), int(vertex)

    @cached_property
    def across(self) -> Array:
        """The normal of thick slices, up to 1 long as the click lies off its slice's middle.

        Organs are outlined slice by slice. So a click within a slice moves the wall there, and one between
        two slices, which is made on another view, says that the organ ends.
        """
        scan = self.image.grid
        axis = int(scan.spacing.argmax())
        index, thick = (
            scan.index(self.point)[axis],
            min(np.log(scan.spacing[axis] / np.median(scan.spacing)), 1),
        )
        return unit(scan.world_to_index[axis, :3]) * thick * 2 * abs(index - round(index))
