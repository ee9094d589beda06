"""What one feature looks like on one side of the boundary, and what that says of each patch's place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.appearance.quantiles.density import Density
from mreps.base.arrays import Array, freeze

USUAL_CASES = 3  # what the variation that is guessed, or borrowed, counts for beside the cases' own
SLIDING = 0.3  # the guess: this share of the squared differences between neighbouring patches
FLOOR = 0.15  # the least variation of a region's level, as a share of the usual spread within a region
FIRST_FLOOR = 0.5  # and more from one case, which shows no variation between days
TAILS = 2.0  # terms above this grow only as their logarithm, so that no odd patch pulls far
PLAIN = 0.2  # the share of the cost that is the terms themselves


@dataclass(frozen=True, eq=False)
class Side:
    """Has one region for each patch, or one that all the patches share."""

    density: Density
    change: Array  # (regions, quantiles + 2): how the mean changes when a patch is one step too far out

    def __post_init__(self) -> None:
        freeze(self, "change", dtype=np.float32)

    @classmethod
    def learn(
        cls, corrected: Array, actual: Array, links: Array, lent: Sequence[Array], *, local: bool, modes: int
    ) -> "Side":
        """Learn from label-corrected descriptions (cases, patches, n), and actual ones at three shifts.

        `links` are the pairs of neighbouring patches, and `lent` are other patients' covariances.
        """
        cases = corrected, actual[:, :, 1]
        mean, change = cases[1].mean(axis=0), (actual[:, :, 2] - actual[:, :, 0]).mean(axis=0) / 2
        usual = np.mean([_sliding(mean, links), *lent], axis=0)
        covariances = [covariance_of(each, usual) for each in cases]
        if not local:
            between = _scatter(mean[:, None] - mean.mean(axis=0)) / len(mean)
            covariances = [each.mean(axis=0) + between for each in covariances]
            mean, change = mean.mean(axis=0, keepdims=True), change.mean(axis=0, keepdims=True)
        return cls(Density.of(mean, covariances[0], covariances[1], modes), change)

    def costs(self, descriptions: Array) -> Array:
        """Return (patches, shifts), up to a constant for each patch.

        The terms alone favour any shift that makes a region plainer than usual, which shrinks the organ. So
        most of the cost is the running sum of their slopes, taken along the training mean's change.
        """
        away = descriptions - self.density.mean[:, None]
        excess = 1 + self.density.products(away, away) / TAILS
        slopes = (2 * self.density.products(away, self.change[:, None]) / excess).sum(axis=-1)
        return PLAIN * TAILS * np.log(excess).sum(axis=-1) + (1 - PLAIN) * (
            slopes.cumsum(axis=1) - slopes / 2
        )

    @property
    def curvature(self) -> Array:
        """(regions,): the cost's usual second derivative by the shift, in steps."""
        change = self.change[:, None]
        return 2 * self.density.products(change, change).sum(axis=(1, 2))


def covariance_of(cases: Array, usual: Array) -> Array:
    """Return (regions, n, n) for a new case, from (cases, regions, n). `usual` gives way to them."""
    mean, columns = cases.mean(axis=0), np.r_[np.ones(cases.shape[-1] - 2), 0, 0]
    least = max((FLOOR + FIRST_FLOOR / len(cases) ** 2) * np.median(mean[:, :-2].std(axis=1)), 1e-3)
    floor = least**2 * (np.outer(columns, columns) + 0.1 * np.diag(columns))
    count = len(cases)
    return (_scatter(cases - mean) + USUAL_CASES * usual) / (count - 1 + USUAL_CASES) * (
        1 + 1 / count
    ) + floor


def _scatter(deviations: Array) -> Array:
    return deviations.transpose(1, 2, 0) @ deviations.transpose(1, 0, 2)


def _sliding(mean: Array, links: Array) -> Array:
    """Return the covariance that comes of each patch lying a little towards its neighbours."""
    steps = mean[links[:, 0]] - mean[links[:, 1]]
    touches = (links == np.arange(len(mean))[:, None, None]).any(axis=2)
    return SLIDING * np.tensordot(touches / touches.sum(axis=1, keepdims=True), _scatter(steps[None]), 1)
