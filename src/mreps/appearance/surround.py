"""An organ's grey values as a whole: inside it, and across its boundary on each side."""

from dataclasses import dataclass

import numpy as np

from mreps.appearance.view import Source
from mreps.base.arrays import Array, freeze, known_median, unit
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import moments
from mreps.imaging.volume import Volume
from mreps.learning.stencil import SHELL

GAS_HU = -200
SIDES = unit(SHELL[np.abs(SHELL).sum(axis=1) != 2])  # fourteen directions in the prior's frame
HEIGHTS = np.array([-2.5, -1.0, 1.0, 2.5])  # over the boundary, in tenths of the radius or in voxels


@dataclass(frozen=True, eq=False)
class Surround:
    profiles: Array  # (sides, heights): mean values on the networks' scale; NaN on a side that is not seen
    inside: float  # the median there, on the same scale

    def __post_init__(self) -> None:
        freeze(self, "profiles", dtype=np.float32)

    @classmethod
    def of(cls, source: Source, depth: Volume) -> "Surround":
        """Measure the first channel round a solid in the prior's frame."""
        image, radius = source.scan.image, moments(depth)[1]
        boundary, step = Boundary.of_field(depth).thinned(1500), max(radius / 10, image.grid.spacing.min())
        rays = boundary.points + step * HEIGHTS[:, None, None] * boundary.normals
        inner = np.argwhere(depth.array >= 0.3 * depth.array.max())
        within, across = image.sample(depth.grid.world(inner[:: len(inner) // 1000 + 1])), image.sample(rays)
        if source.hounsfield and (within > GAS_HU).any():  # gas comes and goes
            within = within[within > GAS_HU]
            across[:, across[:3].min(axis=0) < GAS_HU] = np.nan
        values = source.squashed(across[None])[0].T
        weights = (
            np.maximum(SIDES @ boundary.normals.T, 0) ** 6
            * boundary.areas
            * source.shows(rays[-1])
            * np.isfinite(values[:, 0])
        )
        totals = weights.sum(axis=1, keepdims=True)
        profiles = (
            weights @ np.nan_to_num(values) / np.where(totals > 0.005 * boundary.areas.sum(), totals, np.nan)
        )
        return cls(profiles, float(np.median(source.squashed(within[None]))))

    @property
    def edge(self) -> float:
        """The step in value across the boundary: the median over the sides that are seen, or 0."""
        steps = np.abs(self.profiles[:, 1] - self.profiles[:, 2])
        return float(np.median(steps[np.isfinite(steps)])) if np.isfinite(steps).any() else 0.0

    def resemblance(self, usual: Array) -> float:
        """Return the correlation with usual profiles, over the sides that both have; 1 if too few."""
        both = np.isfinite(self.profiles + usual).all(axis=1)
        if both.sum() < 3:
            return 1.0
        own, other = (unit((each[both] - each[both].mean()).ravel()) for each in (self.profiles, usual))
        return float(own @ other)


def usual_profiles(surrounds: list[Surround]) -> Array:
    return known_median([one.profiles for one in surrounds])
