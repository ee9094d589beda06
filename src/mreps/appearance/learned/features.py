"""The inputs of a level's network: the image round a voxel, and where the organs are thought to be so far."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array, freeze, unit
from mreps.imaging.depths import moments
from mreps.imaging.volume import Volume
from mreps.learning.stencil import CUBE, GRAIN, SHARP, SHELL, SOFT, SOFTER, STAR, Filtered, Stencil

_FLAT = SHELL[SHELL[:, 2] == 0]
_DIAGONALS = _FLAT[np.abs(_FLAT).sum(axis=1) == 2]


@dataclass(frozen=True, eq=False)
class Inputs:
    """Says what each input is. It is stored with the network, which so runs unchanged in later versions."""

    stencil: Stencil
    normal: Array  # (n, 2): a filter, and a signed distance in voxels along the estimate's normal
    radial: Array  # (n, 2): likewise, away from the estimate's centre
    waves: Array  # (3, n): frequencies over the place in the organ, in radians for each radius

    def __post_init__(self) -> None:
        freeze(self, "normal", "radial", "waves", dtype=np.float32)

    @classmethod
    def usual(cls) -> "Inputs":
        stencil = Stencil.of(
            np.concatenate([CUBE, 2 * STAR, 2 * _DIAGONALS]),
            (SOFT, 3 * CUBE),
            (GRAIN, np.vstack([(0, 0, 0), 2.5 * STAR])),
            (SOFTER, 6 * SHELL),
            (SOFTER, 11.5 * np.vstack([STAR, 0.8 * _DIAGONALS])),
        )
        normal = [(SHARP, k) for k in (-3, -2, -1, 1, 2, 3)] + [(SOFT, k) for k in (-7, -4.5, 4.5, 7)]
        radial = [(SOFT, k) for k in (-12, -9, -6, -3, 3, 6)]
        return cls(
            stencil,
            np.array(normal),
            np.array(radial),
            2.2 * np.hstack([np.eye(3), unit(SHELL[[0, 2, 6, 8]]).T]),
        )

    @cached_property
    def columns(self) -> Array:
        """The filter of each value that `image` gives for a channel."""
        return np.concatenate([self.stencil.columns, self.normal[:, 0], self.radial[:, 0], [SOFT]]).astype(
            int
        )

    @property
    def distances(self) -> Array:
        """How far each of those values lies from the voxel, in voxels."""
        return np.abs(np.concatenate([self.stencil.distances, self.normal[:, 1], self.radial[:, 1], [0]]))

    def image(
        self, image: Filtered, voxels: Array, place: "Place", inside: Array, offsets: Array | None = None
    ) -> Array:
        """Return (n, channels, columns). `inside` is each channel's median in the organ's estimate."""
        cells, parts = (voxels @ image.strides)[:, None], [self.stencil.read(image, voxels, offsets)]
        for ray, directions in (self.normal, place.normals), (self.radial, unit(place.where)):
            parts.append(
                image.read(cells + image.steps(directions[:, None] * ray[:, 1:]), ray[:, 0].astype(int))
            )
        parts.append(np.broadcast_to(inside[..., None], (len(voxels), len(image.values), 1)))
        return np.concatenate(parts, axis=2, dtype=np.float32)

    def joined(self, values: Array, place: "Place", organ: int, organs: int) -> Array:
        """Return (n, inputs): a constant, which organ is meant, the place, and the image."""
        phases, kinds = place.where @ self.waves, np.eye(organs + 1, dtype=np.float32)[organ + 1]
        kinds[0] = 1
        parts = (
            np.broadcast_to(kinds, (len(values), organs + 1)),
            place.where.clip(-3, 3),
            0.7 * np.sin(phases),
            0.7 * np.cos(phases),
        )
        return np.concatenate(
            [*parts, place.normals, place.depths, values.reshape(len(values), -1)], axis=1, dtype=np.float32
        )


@dataclass(frozen=True, eq=False)
class Place:
    """Where some points lie among the estimated organs."""

    where: Array  # (n, 3) from the organ's centre, in its radii
    normals: Array  # (n, 3) outward, shorter where the estimate has no one nearest wall
    depths: (
        Array  # (n, 5) in the organ near and far, its curvature, and in any other organ here and further out
    )

    @classmethod
    def of(
        cls,
        points: Array,
        name: str,
        depths: Mapping[str, Volume],
        scale_mm: float,
        swelling: Array | float = 0.0,
        among: Array | None = None,
    ) -> "Place":
        """`scale_mm` is about how far off the estimates may be.

        Training adds a `swelling` to the organ's depth, and may put the points elsewhere `among` the others.
        """
        own, step = depths[name], 0.75 * scale_mm
        centre, radius = moments(own)
        depth, star = own.sample(points), own.sample(points + step * STAR[:, None])
        normals = ((star[3:] - star[:3]) / np.float32(2 * step)).T
        others = np.full((2, len(points)), -2 * scale_mm, np.float32)
        among = points if among is None else among
        ahead = np.stack([among, among + 1.5 * scale_mm * normals])
        for other in (other for key, other in depths.items() if key != name):
            near = np.flatnonzero(other.grid.contains(among))
            others[:, near] = np.maximum(others[:, near], other.sample(ahead[:, near]))
        columns = [
            2 * np.tanh((depth + swelling) / (1.5 * scale_mm)),
            np.clip((depth + swelling) / (2 * scale_mm), -2, 2),
            np.clip(4 * (star.mean(axis=0) - depth) / step, -2, 2),
            *(np.minimum(others / scale_mm, 1) / 1.5 + 4 / 3),
        ]
        return cls(((points - centre) / radius).astype(np.float32), normals, np.column_stack(columns))


def inside_values(image: Filtered, depth: Volume) -> Array:
    """Return each channel's median over the inner half of an estimate."""
    inner = (
        np.flatnonzero(depth.array >= 0.25 * depth.array.max()) if depth.array.max() > 0 else np.zeros(1, int)
    )
    points = depth.grid.world(
        np.column_stack(np.unravel_index(inner[:: len(inner) // 500 + 1], depth.grid.shape))
    )
    voxels = np.rint(image.grid.index(points)).astype(int).clip(0, np.array(image.grid.shape) - 1)
    return np.median(image.read((voxels @ image.strides)[:, None], SOFT), axis=0)[:, 0]
