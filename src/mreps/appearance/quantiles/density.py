"""Gaussians on quantile functions and on the shares of gas and bone (Pizer et al., 3.2 and 3.3)."""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, dot, freeze

LEAST_SHARE_SD = 0.05


@dataclass(frozen=True, eq=False)
class Density:
    """One Gaussian for each region, on its quantiles and then its shares of gas and bone."""

    mean: Array  # (regions, quantiles + 2)
    modes: Array  # (regions, quantiles, modes), orthonormal
    variances: Array  # (regions, modes + 3): of each mode, the residual, gas and bone

    def __post_init__(self) -> None:
        freeze(self, "mean", "modes", "variances", dtype=np.float32)

    @classmethod
    def of(cls, mean: Array, corrected: Array, actual: Array, count: int) -> "Density":
        """Take `count` modes from the covariance of label-corrected regions, and rescale their variances.

        The mean squared Mahalanobis distance under the `actual` covariance, of the regions as the fits have
        them, is then `count + 1`.
        """
        modes = np.linalg.eigh(corrected[:, :-2, :-2])[1][..., : -count - 1 : -1]
        along = (modes * (actual[:, :-2, :-2] @ modes)).sum(axis=1)
        diagonal = np.diagonal(actual, axis1=1, axis2=2)
        residual = diagonal[:, :-2].sum(axis=1) - along.sum(axis=1)
        return cls(
            mean, modes, np.column_stack([along, residual, np.maximum(diagonal[:, -2:], LEAST_SHARE_SD**2)])
        )

    @property
    def covariance(self) -> Array:
        """(regions, quantiles + 2, quantiles + 2), with the residual spread evenly."""
        (regions, quantiles, count), rows = self.modes.shape, self.modes.swapaxes(1, 2)
        residual = self.variances[:, count, None, None] / (quantiles - count)
        found = np.zeros((regions, quantiles + 2, quantiles + 2))
        found[:, :-2, :-2] = (self.modes * (self.variances[:, None, :count] - residual)) @ rows
        found[:, :-2, :-2] += residual * np.eye(quantiles)
        found[:, [-2, -1], [-2, -1]] = self.variances[:, -2:]
        return found

    @property
    def freedom(self) -> Array:
        """The degrees of freedom of the three terms: the quantiles', gas's and bone's."""
        return np.array([self.modes.shape[-1] + 1, 1, 1])

    def products(self, first: Array, second: Array) -> Array:
        """Return each term's Mahalanobis inner product of two changes (regions, ..., quantiles + 2), over the
        standard deviation of its χ²."""
        scores = first[..., :-2] @ self.modes, second[..., :-2] @ self.modes
        # Projected first: a difference of squares can round to far below nought beside a tiny variance.
        left = first[..., :-2] - scores[0] @ self.modes.mT, second[..., :-2] - scores[1] @ self.modes.mT
        residual = dot(*left)
        parts = np.concatenate(
            [scores[0] * scores[1], residual[..., None], first[..., -2:] * second[..., -2:]], -1
        )
        return (
            (parts / self.variances[:, None]) @ np.eye(3).repeat(self.freedom, 0) / np.sqrt(2 * self.freedom)
        )
