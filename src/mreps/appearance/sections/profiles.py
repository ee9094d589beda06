"""An organ's appearance, learned from the slices on which it is drawn.

The networks see the image along a line across the boundary. A line has no direction of its own, so what
they learn round the contours also holds at the ends.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, dot, unit
from mreps.fitting.drawing import Drawing
from mreps.imaging.resampling import averaged, finite
from mreps.imaging.sections import enclosed
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.learning.network import Network

PROFILES = ((-2, -1, 0, 1, 2), (-4, -2, 0, 2, 4), (-2, 0, 2))  # voxels along the line, for each level
GREYS = 10  # of a channel's inputs, those that are grey values
PLACES = 3  # the last inputs, which tell the side of the organ
EXAMPLES, BAND = 6000, 3.0  # and their SD from the contours, in voxels
EDGE_VOXELS = 0.6
MEMBERS, HIDDEN, STEPS, BATCH = 2, (32, 16), 150, 256
TURN, NOISE, SHADING, PLACE_NOISE = 0.15, 0.06, 0.1, 0.4  # the SDs by which examples are altered


@dataclass(frozen=True, eq=False)
class ProfileMatch:
    levels: Array  # (channels, 3, i, j, k): the image, the image smoothed, and its roughness
    grid: Grid
    field_of_view: Grid
    middle: float  # of the drawing along z
    reach: float  # its SD along z
    members: tuple[Network, ...] = ()

    @classmethod
    def learn(cls, scan: Scan, drawing: Drawing, first: Volume) -> "ProfileMatch":
        """Learn from the closed contours. `first`, a field through them, gives the normals."""
        rng, heights = np.random.default_rng(0), drawing.points[:, 2]
        points, normals, wanted = _examples(drawing, first, rng)
        images = (averaged(finite(channel), first.grid) for channel in scan.channels)
        levels = np.stack([_levels(image, points, wanted[:, 0] > 0) for image in images])
        match = cls(levels, first.grid, scan.grid, heights.mean(), max(heights.std(), drawing.step_mm))
        inputs = match._inputs(points, unit(normals + rng.normal(0, TURN, normals.shape)))
        noise = np.array([0] + [NOISE] * (inputs.shape[1] - PLACES - 1) + [PLACE_NOISE] * PLACES, np.float32)
        greys = np.kron(np.eye(len(levels)), np.arange(sum(map(len, PROFILES))) < GREYS)
        shading = np.pad(SHADING * greys, ((0, 0), (1, PLACES))).astype(np.float32)

        def batch() -> tuple[Array, Array]:
            some = rng.integers(EXAMPLES, size=BATCH)
            altered = inputs[some] + noise * rng.standard_normal((BATCH, len(noise)), np.float32)
            return altered + rng.standard_normal((BATCH, len(levels)), np.float32) @ shading, wanted[some]

        members = (
            Network.random((len(noise), *HIDDEN, 2), rng).trained(batch, STEPS) for _ in range(MEMBERS)
        )
        return replace(match, members=tuple(members))

    def at(self, points: Array, normals: Array) -> Array:
        """Return (3, n): the log odds of being inside, those of being on the boundary, and the contrast."""
        inputs = self._inputs(points, normals)
        profiles = inputs[:, 1:-PLACES].reshape(len(points), len(self.levels), -1)
        contrast = np.abs(profiles[..., 3] - profiles[..., 1]).max(axis=1)
        return np.vstack([np.mean([member.logits(inputs) for member in self.members], axis=0).T, contrast])

    def _inputs(self, points: Array, normals: Array) -> Array:
        index, columns = self.grid.index(points).T[:, :, None], [np.ones((len(points), 1))]
        for channel in self.levels:
            for level, steps in zip(channel, PROFILES, strict=True):
                line = index + normals.T[:, :, None] * steps
                columns.append(ndimage.map_coordinates(level, line, order=1, mode="nearest"))
        columns += [normals[:, :2], 0.5 * (points[:, 2:] - self.middle) / self.reach]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def _examples(drawing: Drawing, first: Volume, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Return points of the drawn planes, the boundary's normals by them, and whether each is in and on it."""
    spacing = first.grid.spacing[0]
    picks = rng.choice(np.flatnonzero(drawing.section >= 0), EXAMPLES)
    feet, outward, numbers = drawing.points[picks], drawing.outward[picks], drawing.section[picks]
    steps = spacing * np.eye(3)
    normals = unit(first.sample(feet[:, None] - steps) - first.sample(feet[:, None] + steps))
    along = np.cross(np.array([section.normal for section in drawing.sections])[numbers], outward)
    away = outward * rng.normal(0, BAND, (EXAMPLES, 1)) + along * rng.normal(0, 0.4, (EXAMPLES, 1))
    points, inside = feet + spacing * away, np.zeros(EXAMPLES)
    for number, section in enumerate(drawing.sections):
        inside[numbers == number] = enclosed(section.contours, points[numbers == number], section.normal)
    on = np.exp(-0.5 * (dot(away, normals) / EDGE_VOXELS) ** 2)
    return points, normals, np.column_stack([inside, on]).astype(np.float32)


def _levels(image: Volume, points: Array, inside: Array) -> Array:
    """Measure values from the organ's own, against its surroundings. CT and MR then look alike."""
    values = image.sample(points)
    middle = np.median(values[inside] if inside.any() else values)
    scale = np.median(np.abs(values - middle)) + 0.05 * values.std() or 1
    sharp = np.arcsinh((image.array - middle) / scale)
    soft = ndimage.gaussian_filter(sharp, 1, mode="nearest", truncate=2.5)
    rough = ndimage.gaussian_filter(np.abs(sharp - soft), 1, mode="nearest", truncate=2)
    return np.stack([sharp, soft, 3 * rough])
