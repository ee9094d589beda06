"""What one feature looks like on one side of the boundary, and what that says of each patch's place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mreps.appearance.quantiles.density import Density
from mreps.base.arrays import Array, freeze

USUAL_CASES = 3  # what the variation that is guessed, or borrowed, counts for beside the cases' own
GUESS = 0.3  # the guess: this share of the squared differences between neighbouring patches
FLOOR = 0.15  # the least variation of a region's level, as a share of the usual spread within a region
FIRST_FLOOR = 0.5  # and more from one case, which shows no variation between days
TAILS = 2.0  # terms above this grow only as their logarithm, so that no odd patch pulls far
PLAIN = 0.2  # the share of the cost that is the terms themselves
CLUSTERS = 12

Regions = Literal["global", "clustered", "local"]
"""One region for a whole side, for each mixture of tissues (Pizer et al., 5.4), or for each patch."""


@dataclass(frozen=True, eq=False)
class Side:
    """Holds each patch's region, which those of a cluster repeat, or one region that all share."""

    density: Density
    change: Array  # (regions, quantiles + 2): how the mean changes when a patch is one step too far out

    def __post_init__(self) -> None:
        freeze(self, "change", dtype=np.float32)

    @classmethod
    def learn(
        cls,
        corrected: Array,
        actual: Array,
        links: Array,
        lent: Sequence[Array],
        *,
        regions: Regions,
        modes: int,
    ) -> "Side":
        """Learn from label-corrected descriptions (cases, patches, n), and from actual ones.

        Those are (cases, patches, 3, n): one step in, as fitted, and one step out. `links` (k, 2) are the
        pairs of neighbouring patches, and `lent` are other patients' covariances.
        """
        cases = corrected, actual[:, :, 1]
        mean, change = cases[1].mean(axis=0), (actual[:, :, 2] - actual[:, :, 0]).mean(axis=0) / 2
        usual = np.mean([_guess(mean, links), *lent], axis=0)
        covariances = [covariance_of(each, usual) for each in cases]
        if regions == "local":
            return cls(Density.of(mean, covariances[0], covariances[1], modes), change)
        labels = np.zeros(len(mean), int) if regions == "global" else _clusters(mean, covariances[1])
        pooling = np.eye(labels.max() + 1)[:, labels] / np.bincount(labels)[:, None]  # (regions, patches)
        between = _scatter((mean - (pooling @ mean)[labels])[None])
        ideal, fitted = (np.tensordot(pooling, each + between, 1) for each in covariances)
        side = cls(Density.of(pooling @ mean, ideal, fitted, modes), pooling @ change)
        return side if regions == "global" else side.at(labels)

    def at(self, regions: Array) -> "Side":
        """Return the side whose patches have these of its regions, (patches,)."""
        own = self.density
        arrays = own.mean, own.modes, own.variances, self.change
        mean, modes, variances, change = (each.take(regions, axis=0, mode="clip") for each in arrays)
        return Side(Density(mean, modes, variances), change)

    def costs(self, descriptions: Array) -> tuple[Array, Array]:
        """Return the terms and the cost of descriptions (patches, shifts, n); each is (patches, shifts).

        The terms are the paper's, and compare regions. They favour any shift that makes a region plainer than
        usual, which shrinks the organ. So most of the cost is the running sum of their slopes, taken along
        the training mean's change; it compares only the shifts of one patch.
        """
        away = descriptions - self.density.mean[:, None]
        excess = 1 + self.density.products(away, away) / TAILS
        slopes = (2 * self.density.products(away, self.change[:, None]) / excess).sum(axis=-1)
        terms = TAILS * np.log(excess).sum(axis=-1)
        return terms, PLAIN * terms + (1 - PLAIN) * (slopes.cumsum(axis=1) - slopes / 2)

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


def _clusters(mean: Array, covariances: Array) -> Array:
    """Number the patches from 0 by the mixture of tissues in their mean descriptions, by Ward's method."""
    from scipy.cluster import hierarchy

    tree = hierarchy.ward(mean / np.sqrt(covariances.mean(axis=0).diagonal() + 1e-3))
    return hierarchy.fcluster(tree, CLUSTERS, "maxclust") - 1


def _guess(mean: Array, links: Array) -> Array:
    """Return the covariance that comes of each patch lying a little towards its neighbours."""
    steps = mean[links[:, 0]] - mean[links[:, 1]]
    touches = (links == np.arange(len(mean))[:, None, None]).any(axis=2)
    return GUESS * np.tensordot(touches / touches.sum(axis=1, keepdims=True), _scatter(steps[None]), 1)
