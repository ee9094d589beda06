"""A voxel array that knows where it lies."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, bounds, freeze
from mreps.imaging.transforms import affine, apply

Modality = Literal["ct", "mr"]
DICOM_MODALITIES: dict[str, Modality] = {"CT": "ct", "MR": "mr"}


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie: `index_to_world` maps (i, j, k) to LPS mm, and may be oblique or mirrored."""

    shape: tuple[int, ...]
    index_to_world: Array

    def __post_init__(self) -> None:
        freeze(self, "index_to_world", dtype=float)
        object.__setattr__(self, "shape", tuple(int(n) for n in self.shape))

    @classmethod
    def spanning(cls, low: Array, high: Array, spacing: float) -> "Grid":
        """Return an axis-aligned grid of cubes that starts at `low` and reaches `high`."""
        return cls(tuple(np.ceil((high - low) / spacing).astype(int) + 1), affine(np.eye(3) * spacing, low))

    @cached_property
    def world_to_index(self) -> Array:
        return np.linalg.inv(self.index_to_world)

    @cached_property
    def spacing(self) -> Array:
        return np.linalg.norm(self.index_to_world[:3, :3], axis=0)

    @property
    def voxel_mm3(self) -> float:
        return float(abs(np.linalg.det(self.index_to_world[:3, :3])))

    @property
    def centre(self) -> Array:
        return self.world((np.array(self.shape) - 1) / 2)

    @property
    def corners(self) -> Array:
        """The eight outer corners, (8, 3)."""
        return self.world(np.array(list(product(*[(-0.5, n - 0.5) for n in self.shape]))))

    def world(self, index: Array) -> Array:
        return apply(self.index_to_world, index)

    def index(self, points: Array) -> Array:
        return apply(self.world_to_index, points)

    def contains(self, points: Array) -> Array:
        index = self.index(points)
        within = (index >= -0.5) & (index <= np.array(self.shape) - 0.5)
        return within[..., 0] & within[..., 1] & within[..., 2]

    def box(self, points: Array, margin_mm: float = 0.0) -> tuple[slice, ...]:
        """Return the index ranges that cover the points and a margin; they are empty off the grid."""
        (least, most), margin = bounds(self.index(points)), margin_mm / self.spacing
        low = np.clip(np.floor(least - margin + 1e-6), 0, self.shape).astype(int)
        high = np.clip(np.ceil(most + margin - 1e-6) + 1, 0, self.shape).astype(int)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))

    def cropped(self, box: tuple[slice, ...]) -> "Grid":
        start = np.array([part.start for part in box])
        return Grid(tuple(part.stop - part.start for part in box), self.index_to_world @ affine(shift=start))

    def transformed(self, matrix: Array) -> "Grid":
        return Grid(self.shape, matrix @ self.index_to_world)


@dataclass(frozen=True, eq=False)
class Volume:
    """An image or a mask (bool), indexed [i, j, k]: the transpose of SimpleITK's array."""

    array: Array
    index_to_world: Array

    def __post_init__(self) -> None:
        freeze(self, "array")
        freeze(self, "index_to_world", dtype=float)
        if self.array.ndim != 3 or self.index_to_world.shape != (4, 4):
            raise ValueError(f"A volume needs 3 axes and a 4 x 4 matrix; got {self.array.shape}.")

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.array.shape, self.index_to_world)

    def with_array(self, array: Array) -> "Volume":
        return Volume(array, self.index_to_world)

    def transformed(self, matrix: Array) -> "Volume":
        """Return the same voxels, moved in the world."""
        return Volume(self.array, matrix @ self.index_to_world)

    def cropped(self, box: tuple[slice, ...]) -> "Volume":
        """Return a copy of these index ranges, which lets the whole array go."""
        return Volume(self.array[box].copy(order="K"), self.grid.cropped(box).index_to_world)

    def sample(self, points: Array, *, order: int = 1) -> Array:
        """Return float32 values at world points (..., 3); the nearest voxel stands in off the grid."""
        index = np.moveaxis(self.grid.index(points), -1, 0)
        return ndimage.map_coordinates(self.array, index, np.float32, order, "nearest")

    def resampled(self, grid: Grid, *, order: int = 1, outside: float | None = None) -> "Volume":
        """Return float32 values on another grid; off this one, `outside` or else the nearest voxel."""
        mode = "nearest" if outside is None else "grid-constant"
        to_index = self.grid.world_to_index @ grid.index_to_world
        values = ndimage.affine_transform(
            self.array, to_index, 0, grid.shape, np.float32, order, mode, outside or 0.0
        )
        return Volume(values, grid.index_to_world)


@dataclass(frozen=True, eq=False)
class Scan:
    """One or more aligned images of a patient. The first gives the grid on which results are written."""

    channels: tuple[Volume, ...]
    modality: Modality | None = None  # as the file states it, if it does
    frame: str | None = None  # `frames.frame_hash` of its DICOM frame of reference, if it has one

    @property
    def image(self) -> Volume:
        return self.channels[0]

    @property
    def grid(self) -> Grid:
        return self.image.grid

    def transformed(self, matrix: Array) -> "Scan":
        return replace(self, channels=tuple(channel.transformed(matrix) for channel in self.channels))

    def around(self, points: Array, margin_mm: float) -> "Scan":
        """Return the part that covers the points and a margin."""
        parts = (channel.cropped(channel.grid.box(points, margin_mm)) for channel in self.channels)
        return replace(self, channels=tuple(parts))
