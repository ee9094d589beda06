"""Principal geodesic analysis, with smooth local variation beside the learned modes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array, freeze
from mreps.medial.legality import nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart
from mreps.shape.following import following
from mreps.shape.local import inverse, smooth_covariance
from mreps.shape.mean import frechet_mean

LOCAL_SCALES = ((0.12, 4.0), (0.06, 0.8), (0.03, 0.3))  # (SD, reach), as shares of the organ's size
LOOSE = 0.006
SHARE = 0.9  # of the variance; the later modes mostly repeat each case's own noise


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """A Gaussian in the tangent space at the mean or, if it has groups, a mixture with the same moments."""

    mean: MRep
    modes: Array  # (k, dimension), orthonormal
    variances: Array  # (k,) in mm², descending
    centres: Array = field(default_factory=lambda: np.empty((0, 0)))  # (groups, k) each group's scores
    shares: Array = field(default_factory=lambda: np.empty(0))  # (groups,) of the cases

    def __post_init__(self) -> None:
        freeze(self, "modes", "variances", "centres", "shares", dtype=float)

    @classmethod
    def learn(cls, models: Sequence[MRep], groups: Array | None = None) -> "ShapePrior":
        """Analyse aligned m-reps of one figure. One alone gives no modes, only local variation.

        `groups` numbers each case's group from 0. The groups have their own means, and one covariance.
        """
        chart = Chart(frechet_mean(models))
        vectors, root = np.array([chart.log(model) for model in models]), np.sqrt(max(len(models) - 1, 1))
        if groups is None:
            return cls.spanning(chart.origin, _by_figure(chart, vectors / root))
        counts = np.bincount(groups)
        means, shares = np.eye(len(counts))[groups].T @ vectors / counts[:, None], counts / len(models)
        within = _by_figure(chart, (vectors - means[groups]) / root)
        whole = cls.spanning(chart.origin, np.concatenate([within, np.sqrt(shares)[:, None] * means]))
        return replace(whole, centres=means @ whole.modes.T / np.sqrt(whole.variances), shares=shares)

    @classmethod
    def spanning(cls, mean: MRep, factors: Array) -> "ShapePrior":
        """Return the prior whose learned covariance is `factors.T @ factors`."""
        _, singular, modes = np.linalg.svd(factors, full_matrices=False)
        kept = singular > 1e-3 * mean.size_mm
        modes = modes[kept] * np.sign(modes[kept].sum(axis=1, keepdims=True))
        return cls(mean, modes, singular[kept] ** 2)

    def leading(self, share: float = SHARE) -> "ShapePrior":
        """Return the prior with only the first modes, which hold this share of the variance."""
        count = np.searchsorted(np.cumsum(self.variances), share * self.variances.sum()) + 1
        return ShapePrior(self.mean, self.modes[:count], self.variances[:count])

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.mean)

    @property
    def factors(self) -> Array:
        """(k, dimension): each mode at one standard deviation."""
        return self.modes * np.sqrt(self.variances)[:, None]

    @cached_property
    def tip_motions(self) -> Array:
        """(k, spokes, 3): how far each mode moves the tips at one standard deviation, to first order."""
        return self.chart.tip_motions(self.factors)

    @cached_property
    def covariance(self) -> Array:
        return self.covariance_with(1.0)

    def covariance_with(self, local: float) -> Array:
        """Return the covariance of the learned modes and this share of the local variation."""
        size = self.mean.parts[0].size_mm
        scales = [(local * spread * size, reach * size) for spread, reach in LOCAL_SCALES]
        return self.factors.T @ self.factors + smooth_covariance(self.chart, scales, LOOSE * size)

    @cached_property
    def precision(self) -> Array:
        return inverse(self.covariance)

    def scores(self, model: MRep) -> Array:
        """Return an aligned m-rep's place along each learned mode, in standard deviations."""
        return self.modes @ self.chart.log(model) / np.sqrt(self.variances)

    def along(self, scores: Array) -> MRep:
        """Return the shape at these scores on the first modes, drawn towards the mean if it would fold."""
        return nearest_legal(self.chart.exp(scores @ self.factors[: len(scores)]), self.mean)

    @cached_property
    def group_means(self) -> tuple[MRep, ...]:
        return tuple(map(self.along, self.centres))

    def sample(self, rng: np.random.Generator) -> MRep:
        """Return a random legal shape from the learned modes, or the local variation if there are none."""
        if len(self.shares):
            spreads, axes = np.linalg.eigh(
                np.eye(len(self.variances)) - (self.centres.T * self.shares) @ self.centres
            )
            root = (axes * np.sqrt(spreads.clip(0))) @ axes.T  # symmetric: most axes share one eigenvalue
            return self.along(rng.choice(self.centres, p=self.shares) + root @ rng.standard_normal(len(root)))
        if len(self.variances):
            return self.along(rng.standard_normal(len(self.variances)))
        vector = np.linalg.cholesky(self.covariance) @ rng.standard_normal(self.chart.dimension)
        return nearest_legal(self.chart.exp(vector), self.mean)


def _by_figure(chart: Chart, vectors: Array) -> Array:
    """Return factors in which subfigures follow their host, and what is left of each varies on its own.

    From few cases, that spans far more shapes than one analysis of the whole (Pizer et al., 5.4).
    """
    if not chart.origin.figure.subfigures:
        return vectors
    (host, *others), factors = chart.parts, np.zeros((len(chart.parts), *vectors.shape))
    factors[0][:, chart.columns[0]] = of_host = vectors[:, chart.columns[0]]
    motions = host.tip_motions(of_host)
    for residues, other, columns in zip(factors[1:], others, chart.columns[1:], strict=True):
        followed = following(host.origin, other.origin.handles) @ motions
        factors[0][:, columns] = np.tensordot(followed, other.pull, ((1, 2), (2, 1)))
        residues[:, columns] = vectors[:, columns] - factors[0][:, columns]
    return np.concatenate(factors)
