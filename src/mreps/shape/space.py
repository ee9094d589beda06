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
