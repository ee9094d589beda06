"""Quantile functions of the image on each side of each spoke's patch of boundary (Pizer et al., 3.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mreps.appearance.quantiles.features import BONE_HU, GAS_HU, Feature
from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep

QUANTILES = 12
BINS = 24
STEP = 0.6  # between the samples on a ray, and between the shifts tried, in voxels of the view
WIDTH = 2.0  # the standard deviation of the Gaussian weights, in steps
DEPTH = 4  # samples on each side of the boundary


@dataclass(frozen=True, eq=False)
class Rays:
    """Samples along a model's normals, far enough to try each patch `reach` steps inwards and outwards."""

    view: View
    model: MRep
    reach: int = 0

    @property
    def step_mm(self) -> float:
        return STEP * self.view.spacing

    @property
    def shifts(self) -> Array:
        return np.arange(-self.reach, self.reach + 1)

    @property
    def heights(self) -> Array:
        return np.arange(-self.reach - DEPTH, self.reach + DEPTH) + 0.5

    @cached_property
    def points(self) -> Array:
        """(vertices, heights, 3)"""
        surface = self.model.implied
        return surface.vertices[:, None] + self.step_mm * self.heights[:, None] * surface.normals[:, None]

    @cached_property
    def weights(self) -> Array:
        """(vertices, heights): the area that each sample stands for, or none if it is off the scan."""
        areas, field = self.model.implied.areas[:, None], self.view.field_of_view
        if field.contains(self.points[:, [0, -1]]).all():
            return np.broadcast_to(areas, self.points.shape[:2])
        return areas * field.contains(self.points)

    @cached_property
    def seen(self) -> Array:
        """(patches, shifts): the share of the samples on its worse side that lie on the scan."""
        whole = np.broadcast_to(self.model.implied.areas[:, None], self.weights.shape)
        sums = [
            self._sides @ np.bincount(self._cells.ravel(), each.ravel()).reshape(-1, len(self.heights)).T
            for each in (self.weights, whole)
        ]
        return (sums[0] / sums[1]).min(axis=0).T

    def labelled(self, mask: Volume) -> Array:
        """Return weights that all but drop the samples whose label disagrees with their side of the model."""
        return self.weights * (((mask.sample(self.points) > 0.5) == (self.heights < 0)) + 1e-4)

    def histograms(self, feature: Feature, *weightings: Array) -> list[Array]:
        """For each weighting return (2, sides, patches, shifts, bins): each bin's weight, and weighted sum.

        The first and last bins hold gas and bone, and are empty except in CT. The rest fill about equally.
        """
        low, high = (GAS_HU, BONE_HU) if feature.hounsfield else (-np.inf, np.inf)
        values = feature.image.sample(self.points).clip(low, high)
        some = np.sort(values.ravel()[::17])
        inner = some[np.arange(1, BINS - 2) * len(some) // (BINS - 2)]
        bins = np.where(values > low, np.searchsorted([low, *inner, high], values, "right"), 0)
        cells, shape = (
            (self._cells * BINS + bins).ravel(),
            (self.model.figure.spokes, len(self.heights), BINS),
        )
        sums = [
            [np.bincount(cells, each.ravel(), np.prod(shape)) for each in (weights, weights * values)]
            for weights in weightings
        ]
        return list(self._sides[:, None] @ np.reshape(sums, (-1, 2, 1, *shape)))

    @cached_property
    def _cells(self) -> Array:
        return self.model.mesh.nearest_spoke[:, None] * len(self.heights) + np.arange(len(self.heights))

    @property
    def _sides(self) -> Array:
        """(2, shifts, heights): what each sample weighs inside and outside the shifted boundary."""
        beyond = self.heights - self.shifts[:, None]
        return np.exp(-0.5 * (beyond / WIDTH) ** 2) * (np.abs(beyond) < DEPTH) * [beyond < 0, beyond > 0]


def described(histograms: Array) -> Array:
    """Return (..., QUANTILES + 2): the mean value in each quantile, and then the shares of gas and of bone.

    Gas and bone count for nearly nothing in the quantiles; a region of nothing else has the threshold there.
    """
    extremes = histograms[0][..., [0, -1]] / np.maximum(histograms[0].sum(axis=-1, keepdims=True), 1e-12)
    accumulate = np.tri(BINS + 1, BINS, -1) * np.r_[1e-4, np.ones(BINS - 2), 1e-4]
    running = histograms.reshape(2, -1, BINS) @ accumulate.T
    shares, sums = running / np.maximum(running[0, :, -1:], 1e-30)
    shares[:, -1] = 1
    rows = 2.0 * np.arange(len(shares))[:, None]  # keeps the rows apart, so that one call interpolates all
    integrals = np.interp(rows + np.linspace(0, 1, QUANTILES + 1), (rows + shares).ravel(), sums.ravel())
    quantiles = QUANTILES * np.diff(integrals).reshape(*extremes.shape[:-1], QUANTILES)
    return np.concatenate([quantiles, extremes], axis=-1)
