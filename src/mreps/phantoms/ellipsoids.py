"""Bent, twisted and magnified ellipsoids, the phantoms of Merck et al., with their analytic surface."""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.imaging.volume import Grid, Volume


@dataclass(frozen=True)
class Ellipsoid:
    """An ellipsoid about the origin that is magnified, then twisted, then bent along its x axis."""

    bend_degrees: float = 0.0  # from end to end, towards +z
    twist_degrees: float = 0.0  # from end to end
    taper: float = 0.0  # the section grows by this share at the +x end, and shrinks by it at the other
    radii: tuple[float, float, float] = (8.0, 5.0, 3.0)

    def surface_points(self, count: int = 2000) -> Array:
        """Return points on the surface; each is the same material point on every ellipsoid."""
        steps = np.arange(count) + 0.5
        x, around = 1 - 2 * steps / count, np.pi * (1 + 5**0.5) * steps
        section = np.sqrt(1 - x**2) * (self.radii[1] * np.cos(around) + 1j * self.radii[2] * np.sin(around))
        section *= self._magnify_and_twist(x)
        x, z, curvature = x * self.radii[0], section.imag, self._curvature
        turned = 1j * (z - 1 / curvature) * np.exp(1j * curvature * x)
        return np.stack([turned.real, section.real, turned.imag + 1 / curvature], axis=-1)

    def distance(self, points: Array) -> Array:
        """Return the signed distance in mm, negative inside, for points (..., 3) near the surface."""
        nearest = points
        for _ in range(8):
            gradient = np.stack(
                [self._level(nearest + e) - self._level(nearest - e) for e in np.eye(3) * 1e-3]
            )
            gradient = np.moveaxis(gradient, 0, -1) / 2e-3
            length = norm(gradient)
            distance = (self._level(nearest) + (gradient * (points - nearest)).sum(axis=-1)) / length
            nearest = points - (distance / length)[..., None] * gradient
        return distance

    def mask(self, spacing: float = 0.2) -> Volume:
        """Return the voxels whose centres lie inside."""
        points = self.surface_points()
        grid = Grid.spanning(points.min(axis=0) - 4 * spacing, points.max(axis=0) + 4 * spacing, spacing)
        return self.fill(grid)

    def fill(self, grid: Grid) -> Volume:
        """Return the mask on a given grid."""
        return Volume(
            self._level(grid.world(np.moveaxis(np.indices(grid.shape), 0, -1))) < 0, grid.index_to_world
        )

    @property
    def _curvature(self) -> float:
        return float(np.radians(self.bend_degrees)) / (2 * self.radii[0]) or 1e-7

    def _magnify_and_twist(self, along: Array) -> Array:
        """Return the factor on y + iz at these places, which run from -1 to 1 along the axis."""
        return (1 + self.taper * np.clip(along, -1.5, 1.5)) * np.exp(
            0.5j * np.radians(self.twist_degrees) * along
        )

    def _level(self, points: Array) -> Array:
        """Undo the deformation, and return a function that is 0 on the surface and -1 at the centre."""
        x, y, z = np.moveaxis(points, -1, 0)
        curvature = self._curvature
        turned = 1 - curvature * z + 1j * curvature * x
        along = np.angle(turned) / curvature / self.radii[0]
        section = (y + 1j * (1 - np.abs(turned)) / curvature) / self._magnify_and_twist(along)
        return (
            np.sqrt(along**2 + (section.real / self.radii[1]) ** 2 + (section.imag / self.radii[2]) ** 2) - 1
        )


def random_ellipsoids(count: int, *, seed: int = 0) -> list[Ellipsoid]:
    """Return a population with up to 60° of bend, 60° of twist and 30% of taper, each either way."""
    draws = np.random.default_rng(seed).uniform(-1, 1, (count, 3)) * [60, 60, 0.3]
    return [Ellipsoid(bend, twist, taper) for bend, twist, taper in draws.tolist()]
