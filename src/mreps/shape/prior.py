"""Principal geodesic analysis, with smooth local variation beside the learned modes."""

from collections.abc import Sequence
from dataclasses import dataclass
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
    """A Gaussian in the tangent space at the mean."""

    mean: MRep
    modes: Array  # (k, dimension), orthonormal
    variances: Array  # (k,) in mm², descending

    def __post_init__(self) -> None:
        freeze(self, "modes", "variances", dtype=float)

    @classmethod
    def learn(cls, models: Sequence[MRep]) -> "ShapePrior":
        """Analyse aligned m-reps of one figure. One alone gives no modes, only local variation.

        Subfigures follow their host's modes, and what is left of each has modes of its own (Pizer et al.,
        5.4). From few cases, that spans far more shapes than one analysis of the whole.
        """
        chart = Chart(frechet_mean(models))
        vectors = np.array([chart.log(model) for model in models]) / np.sqrt(max(len(models) - 1, 1))
        if not chart.origin.figure.subfigures:
            return cls.spanning(chart.origin, vectors)
        (host, *others), factors = chart.parts, np.zeros((len(chart.parts), *vectors.shape))
        factors[0][:, chart.columns[0]] = of_host = vectors[:, chart.columns[0]]
        motions = host.tip_motions(of_host)
        for residues, other, columns in zip(factors[1:], others, chart.columns[1:], strict=True):
            followed = following(host.origin, other.origin.handles) @ motions
            factors[0][:, columns] = np.tensordot(followed, other.pull, ((1, 2), (2, 1)))
            residues[:, columns] = vectors[:, columns] - factors[0][:, columns]
        return cls.spanning(chart.origin, np.concatenate(factors))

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

    def sample(self, rng: np.random.Generator) -> MRep:
        """Return a random legal shape from the learned modes, or the local variation if there are none."""
        if len(self.variances):
            return self.along(rng.standard_normal(len(self.variances)))
        vector = np.linalg.cholesky(self.covariance) @ rng.standard_normal(self.chart.dimension)
        return nearest_legal(self.chart.exp(vector), self.mean)
