"""What the network is told about a voxel: patches at several scales, and its place on the model."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import cKDTree

from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.medial.mrep import MRep

CUBE = np.array(list(product((-1, 0, 1), repeat=3)))
STAR = CUBE[np.abs(CUBE).sum(axis=1) <= 1]
ARMS = CUBE[np.abs(CUBE).sum(axis=1) == 1]
PATCHES = ((0, CUBE), (0, 2 * ARMS), (1, 2 * CUBE), (2, 5 * STAR), (3, 2 * STAR))  # (level, offsets)
SHARP_FEATURES = len(CUBE) + len(ARMS)
PROFILE = np.array([-4, -2, -1, 1, 2, 4])  # voxels along the normal, read at the first two levels
REACH = 5
WAVES = 2.5 * np.random.default_rng(0).standard_normal((3, 12)).astype(np.float32)  # radians per organ size
PLACE_FEATURES = 11 + 2 * WAVES.shape[1]


def neighbours(voxels: Array, shape: tuple[int, ...]) -> Array:
    """Return (n, 27): the flat indices of each voxel's 3 x 3 x 3 block."""
    strides = [shape[1] * shape[2], shape[2], 1]
    return (voxels @ strides)[:, None] + CUBE @ strides


def levels_of(view: View) -> Array:
    """Return (levels, i, j, k), padded by `REACH`: each channel at three scales, then its local contrast."""
    if "levels" not in view.memo:
        levels = []
        for number, values in enumerate(view.values):
            ct = view.hounsfield and number == 0
            sharp = _arcsinh((values - 20) / 60) if ct else np.clip(4 * values - 3, -4, 4)
            soft = binomial(sharp, 1)
            softer = binomial(binomial(soft, 2), 2)
            levels += [sharp, soft, softer, 4 * binomial(binomial(np.abs(sharp - soft), 1), 1)]
        view.memo["levels"] = np.pad(np.stack(levels), [(0, 0)] + [(REACH, REACH)] * 3, "edge")
    return view.memo["levels"]


def patches(view: View, voxels: Array, normals: Array) -> Array:
    """Return the image round each voxel (n, 3), and along the model's normal through it."""
    levels = levels_of(view)
    plane, *strides = np.array(levels.strides) // levels.itemsize
    offsets = np.concatenate([level * plane + offsets @ strides for level, offsets in PATCHES])
    offsets = (offsets + 4 * plane * np.arange(len(view.values))[:, None]).ravel()
    centres = ((voxels + REACH) @ strides)[:, None]
    along = sum(
        np.rint(each[:, None] * PROFILE) * stride for each, stride in zip(normals.T, strides, strict=True)
    )
    at = centres + np.pad(offsets, (0, 2 * len(PROFILE)))
    at[:, len(offsets) :] += np.hstack([along, along + plane]).astype(int)
    return levels.take(at, mode="clip")


def _arcsinh(values: Array) -> Array:
    """NumPy's own is five times slower on most processors."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(values * values + 1)), values)


def binomial(values: Array, step: int) -> Array:
    """Smooth with weights 1, 2, 1 that lie `step` voxels apart."""
    values = np.pad(values, step, "edge")
    values = values[: -2 * step] + 2 * values[step:-step] + values[2 * step :]
    values = values[:, : -2 * step] + 2 * values[:, step:-step] + values[:, 2 * step :]
    return (values[:, :, : -2 * step] + 2 * values[:, :, step:-step] + values[:, :, 2 * step :]) / 64


@dataclass(frozen=True, eq=False)
class Locator:
    """Places points relative to a model, and through it on the mean shape."""

    model: MRep
    mean: MRep

    @cached_property
    def _tree(self) -> cKDTree:
        vertices = self.model.surface.vertices
        return cKDTree(vertices[: len(vertices) // 4], balanced_tree=False)  # those of one subdivision

    def nearest(self, points: Array, within_mm: float = np.inf) -> tuple[Array, Array]:
        """Return which points lie within reach of the boundary, and the vertex nearest to each of those."""
        gaps, vertices = self._tree.query(points, distance_upper_bound=within_mm, eps=0.1)
        return gaps < within_mm, vertices[gaps < within_mm]

    def heights(self, points: Array, vertices: Array) -> Array:
        """Return the signed distances from the boundary, negative inside."""
        return self.model.surface.heights_over(points, vertices, 2)

    def features(self, points: Array, vertices: Array, spreads_mm: Array, spacing: float) -> Array:
        """Describe each point's place, given how far off the model may be there."""
        surface, mean = self.model.surface, self.mean
        heights = self.heights(points, vertices)
        places = (
            mean.surface.vertices[vertices] + points - surface.vertices[vertices] - mean.tips.mean(axis=0)
        )
        places = (places / mean.size_mm).astype(np.float32)
        phases, widths = places @ WAVES, (spreads_mm / mean.size_mm).astype(np.float32)
        blur = np.exp(-0.5 * widths[:, None] ** 2 * (WAVES**2).sum(axis=0))
        columns = [
            np.ones(len(points)),
            np.log(spreads_mm / spacing),
            np.clip(heights / spreads_mm / 2, -3, 3),
            np.tanh(heights / spreads_mm),
            np.tanh(heights / (3 * spacing)),
            places,
            surface.normals[vertices],
            np.sin(phases) * blur,
            np.cos(phases) * blur,
        ]
        return np.concatenate(
            [column.reshape(len(points), -1) for column in columns], axis=1, dtype=np.float32
        )
