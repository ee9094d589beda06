"""Rigid and similarity registration on a few thousand points of a template.

Each Gauss-Newton step is one linear regression of the image's values on the template's values and on
their derivatives by the motion (the inverse compositional form). Gain, offset and linear shading are
terms of the same regression, and Cauchy weights leave out what only one of the two images shows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array, dot, freeze, norm
from mreps.imaging.registration.images import values_at
from mreps.imaging.transforms import about, affine, apply
from mreps.imaging.volume import Grid, Volume

_FEWEST_POINTS = 40


@dataclass(frozen=True, eq=False)
class Probes:
    """Points of a template whose detail is that of voxels of `spacing` mm."""

    spacing: float
    points: Array  # (n, 3)
    values: Array  # (n,)
    gradients: Array  # (n, 3), per mm

    def __post_init__(self) -> None:
        freeze(self, "points", "values", "gradients", dtype=np.float32)

    @cached_property
    def centre(self) -> Array:
        return self.points.mean(axis=0, dtype=float)

    @cached_property
    def radius(self) -> float:
        return float(norm(self.points - self.centre).mean())

    def corners(self, matrix: Array) -> Array:
        """Return the corners of the box that holds the points, as the matrix places it."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        return apply(matrix, Grid.spanning(low, high, self.spacing).corners)

    @cached_property
    def terms(self) -> Array:
        """The regression's columns: value, offset, shading (3), shift (3), turn (3) and growth."""
        arms, slopes = (self.points - self.centre) / self.radius, self.gradients * self.spacing
        ones = np.ones(len(arms))
        return np.column_stack([self.values, ones, arms, slopes, np.cross(arms, slopes), dot(arms, slopes)])


@dataclass(frozen=True)
class Agreement:
    """How alike a template and an image are where a matrix lays one on the other."""

    correlation: float  # of their gradients: about 0 if unrelated, even when both are bright in the middle
    seen: float  # the share of the probes at which the image is known

    @property
    def score(self) -> float:
        """The correlation, discounted as chance correlations grow when less is seen."""
        return float(self.correlation * self.seen**0.5)


def choose_probes(template: Volume, count: int, weights: Array | float = 1.0) -> Probes | None:
    """Pick voxels of an axis-aligned grid of cubes by their weight and slope; None if too few have any."""
    spacing, inner = float(template.grid.spacing[0]), (slice(1, -1),) * 3
    gradients = np.full((3, *template.grid.shape), np.nan, np.float32)
    gradients[:, *inner] = np.array(np.gradient(template.array, spacing))[:, *inner]
    chances = np.nan_to_num(np.sqrt((gradients**2).sum(axis=0)) * weights + 0 * template.array)
    running = np.cumsum(chances, dtype=float)
    flat = np.unique(np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1]))
    if len(flat) < 2 * _FEWEST_POINTS:
        return None
    index = np.unravel_index(flat, chances.shape)
    points = template.grid.world(np.stack(index, axis=1))
    return Probes(spacing, points, template.array[index], np.moveaxis(gradients, 0, -1)[index])


def register(probes: Probes, image: Volume, start: Array, *, scale: bool, steps: int = 30) -> Array:
    """Improve a matrix from the template's world to the image's, by a rigid motion or a similarity."""
    terms, matrix = probes.terms if scale else probes.terms[:, :-1], start
    trust = np.ones(len(terms))
    for _ in range(steps):
        values = values_at(image, matrix, probes.points)
        known = ~np.isnan(values)
        if known.sum() < _FEWEST_POINTS:
            break
        values[~known] = 0
        weighted = terms.T * (trust * known)
        normal = weighted @ terms
        factors = np.linalg.solve(normal + np.diag(1e-4 * np.diag(normal) + 1e-9), weighted @ values)
        if factors[0] <= 0:
            break
        residuals = np.abs(values - terms @ factors)
        trust = 1 / (1 + (residuals / (3.5 * np.median(residuals[known]) + 1e-9)) ** 2)
        motion = -factors[5:] / factors[0]
        size = float(norm(motion))
        matrix = matrix @ _small_motion(probes, motion * probes.spacing / max(size, 1))
        if size < 0.01:
            break
    return matrix


def agreement(probes: Probes, image: Volume, matrix: Array) -> Agreement:
    ahead, behind = (
        np.array([values_at(image, matrix @ affine(shift=step), probes.points) for step in steps]).T
        for steps in (np.eye(3) * probes.spacing, np.eye(3) * -probes.spacing)
    )
    known = ~np.isnan(ahead - behind).any(axis=1)
    if known.sum() < _FEWEST_POINTS:
        return Agreement(0.0, float(known.mean()))
    own, found = probes.gradients[known].ravel(), (ahead - behind)[known].ravel()
    return Agreement(float(own @ found / (norm(own) * norm(found) + 1e-12)), float(known.mean()))


def _small_motion(probes: Probes, motion: Array) -> Array:
    """Return the matrix of a shift, a turn and perhaps a growth, each in mm at the probes' radius."""
    turn = Rotation.from_rotvec(motion[3:6] / probes.radius).as_matrix()
    return about(np.exp(motion[6:].sum() / probes.radius) * turn, probes.centre, probes.centre + motion[:3])
