"""The shape prior as segmenting uses it: tighter as cases accumulate, with the object stage's modes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from mreps.base.arrays import Array, freeze
from mreps.shape.local import inverse
from mreps.shape.prior import ShapePrior

OBJECT_MODES = 80
LEAST_LOCAL = 0.4  # the share of the local variation that stays, however many cases there are


@dataclass(frozen=True, eq=False)
class Space:
    shape: ShapePrior
    local: float  # the share of the smooth local variation that stands beside the learned modes
    basis: Array  # (k, dimension): the leading modes of the two together

    def __post_init__(self) -> None:
        freeze(self, "basis", dtype=np.float32)

    @classmethod
    def of(cls, shape: ShapePrior) -> "Space":
        local = float(np.sqrt(LEAST_LOCAL**2 + (1 - LEAST_LOCAL**2) / (1 + len(shape.variances)) ** 2))
        last = shape.chart.dimension - 1
        leading = linalg.eigh(
            shape.covariance_with(local), subset_by_index=(max(last + 1 - OBJECT_MODES, 0), last)
        )[1]
        return cls(shape, local, leading.T)

    @cached_property
    def covariance(self) -> Array:
        return self.shape.covariance_with(self.local)

    @cached_property
    def precision(self) -> Array:
        return inverse(self.covariance)

    @cached_property
    def _along_normals(self) -> Array:
        """(spokes, spokes): the covariance of the tips' motion along the mean's normals."""
        mean = self.shape.mean
        spokes, jacobian = mean.figure.spokes, self.shape.chart.jacobian(mean)
        slopes = jacobian.toarray().reshape(3, len(mean.handles), -1)[:, :spokes]
        rows = np.einsum("si,isd->sd", mean.implied.normals[:spokes], slopes)
        return rows @ self.covariance @ rows.T

    def spread_given(self, precisions: Array) -> Array:
        """Return the posterior SD of each tip along its normal, once each is measured with this precision."""
        prior = self._along_normals
        return np.sqrt(np.linalg.solve(np.eye(len(prior)) + prior * precisions, prior).diagonal().clip(0))
