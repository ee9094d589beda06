"""What a network reads round a voxel: the image at four scales, at fixed offsets."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array, freeze, norm
from mreps.imaging.volume import Grid

SHARP, SOFT, SOFTER, GRAIN = range(4)
"""The filters: none; binomial with an SD of 1.2 voxels, and of 2.9; the local mean of |SHARP - its blur|."""

REACH = 14  # voxels: no offset is longer along any axis
CUBE = np.array(list(product((-1, 0, 1), repeat=3)))
SHELL = CUBE[CUBE.any(axis=1)]
STAR = np.concatenate([np.eye(3, dtype=int), -np.eye(3, dtype=int)])
FAR = 6  # voxels: from here on, training's noise is strongest
GROUP = 64  # training samples that share one distortion of the stencil


@dataclass(frozen=True, eq=False)
class Filtered:
    """A scan on a lattice, under each filter."""

    values: Array  # (channels, filters, i, j, k), float32
    grid: Grid
    spacing_mm: float  # the unit of offsets; thick slices lie further apart

    @classmethod
    def of(cls, channels: Array, grid: Grid, spacing_mm: float) -> "Filtered":
        values = np.empty((len(channels), 4, *grid.shape), np.float32)
        once, twice, far = (np.rint(k * spacing_mm / grid.spacing - 0.01).astype(int) for k in (1, 1.6, 3.6))
        for image, planes in zip(channels, values, strict=True):
            planes[SHARP] = image
            blurred = binomial(image, once)
            planes[SOFT] = binomial(blurred, twice)
            planes[SOFTER] = binomial(planes[SOFT], far)
            planes[GRAIN] = 4 * binomial(np.abs(image - blurred), np.maximum(once, twice - 1))
        return cls(values, grid, spacing_mm)

    @cached_property
    def margin(self) -> Array:
        """How many voxels along each axis must lie between a voxel that is read and the lattice's edge."""
        return margin_of(self.grid, self.spacing_mm)

    @cached_property
    def strides(self) -> Array:
        return np.array([self.grid.shape[1] * self.grid.shape[2], self.grid.shape[2], 1], np.int32)

    def steps(self, offsets: Array) -> Array:
        """Return offsets (..., 3), in units of the spacing along the prior's axes, as steps in memory."""
        index = np.rint(
            offsets.astype(np.float32)
            @ (self.spacing_mm * self.grid.world_to_index[:3, :3].T).astype(np.float32)
        )
        return index.clip(-self.margin, self.margin).astype(np.int32) @ self.strides

    def read(self, cells: Array, filters: Array | int) -> Array:
        """Return (n, channels, k): the values at places in memory (n, k), each column under its filter."""
        flat, size = self.values.reshape(len(self.values), -1), self.values[0, 0].size
        return flat.take(cells + np.asarray(filters, np.intp) * size, axis=1).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class Stencil:
    near: Array  # (n, 3) whole voxels of the lattice, read under SHARP
    offsets: Array  # (m, 3) in units of the spacing, along the prior's axes
    filters: Array  # (m,)

    def __post_init__(self) -> None:
        freeze(self, "near", "filters", dtype=np.int32)
        freeze(self, "offsets", dtype=np.float32)

    @classmethod
    def of(cls, near: Array, *parts: tuple[int, Array]) -> "Stencil":
        filters = np.concatenate([np.full(len(offsets), kind) for kind, offsets in parts])
        return cls(near, np.concatenate([offsets for _, offsets in parts]), filters)

    @cached_property
    def columns(self) -> Array:
        """The filter of each value that is read."""
        return np.concatenate([np.full(len(self.near), SHARP), self.filters])

    @property
    def distances(self) -> Array:
        """How far each value that is read lies from the voxel, in voxels."""
        return norm(np.vstack([self.near, self.offsets]))

    def read(self, image: Filtered, voxels: Array, offsets: Array | None = None) -> Array:
        """Return (n, channels, columns) for voxels (n, 3). Each of some `offsets` serves a run of GROUP."""
        far = image.steps(self.offsets[None] if offsets is None else offsets)
        steps = np.concatenate([np.tile(self.near @ image.strides, (len(far), 1)), far], axis=1)
        steps = steps if offsets is None else steps.repeat(GROUP, axis=0)[: len(voxels)]
        return image.read((voxels @ image.strides)[:, None] + steps, self.columns)

    def distorted(self, linear: Array, jitter: float, rng: np.random.Generator) -> Array:
        """Return the offsets under some linear maps (g, 3, 3), each astray by a share of its length."""
        noise = rng.standard_normal((len(linear), *self.offsets.shape)) * norm(self.offsets)[:, None]
        return self.offsets @ linear.swapaxes(1, 2) + jitter * noise


def margin_of(grid: Grid, spacing_mm: float) -> Array:
    return np.maximum(np.ceil(REACH * spacing_mm / grid.spacing - 1e-6), 3).astype(int)


def groups(samples: int) -> int:
    return -(-samples // GROUP)


def random_linear(count: int, turn: float, stretch: float, rng: np.random.Generator) -> Array:
    """Return (count, 3, 3): turns with this SD in radians about each axis, after stretches with this SD."""
    turns = Rotation.from_rotvec(rng.normal(0, turn, (count, 3))).as_matrix()
    return turns * np.exp(
        stretch * (0.7 * rng.standard_normal((count, 1, 3)) + 0.7 * rng.standard_normal((count, 1, 1)))
    )


def relit(values: Array, columns: Array, gain: float, shift: float, rng: np.random.Generator) -> Array:
    """Return samples (n, channels, columns), each under a contrast and a brightness with these SDs."""
    gains, shifts = rng.standard_normal((2, *values.shape[:2], 1), np.float32)
    return values * np.exp(np.float32(gain) * gains) + np.float32(shift) * shifts * (columns != GRAIN)


def noise_sds(distances: Array, channels: int, far_sd: float) -> Array:
    """Return the SD of training's noise on each value. It grows with the distance, in voxels.

    What lies far from a voxel tells a few patients apart, and a network would otherwise learn them by heart.
    """
    return np.tile(far_sd * (distances / FAR).clip(0.1, 1), channels)


def binomial(values: Array, steps: Array | tuple[int, ...]) -> Array:
    """Smooth along each axis with weights 1, 2, 1 that lie so many voxels apart; the edge repeats."""
    for axis, step in enumerate(steps):
        if 0 < step < values.shape[axis]:
            along = np.moveaxis(values, axis, 0)
            sums = np.moveaxis(values := values + values, axis, 0)
            sums[step:] += along[:-step]
            sums[:step] += along[:1]
            sums[:-step] += along[step:]
            sums[-step:] += along[-1:]
            values *= 0.25
    return values
