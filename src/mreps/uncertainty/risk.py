"""How far off each vertex of a boundary is likely to be, and why."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mreps.base.arrays import Array, freeze

REASONS = (
    "the image shows no clear edge here",
    "the image suggests a boundary that is unusual for this organ",
    "the boundary turns sharply here, where it is often wrong",
    "the coarse and the fine view of the image disagree here",
    "the grey values here are unlike those in training",
    "held-out training cases were often wrong here",
    "the organ runs off the image here",
    "the slices are thick here",
    "the image puts the boundary elsewhere",
)
"""Stored results hold places in this tuple, so it only grows."""
NO_EDGE, UNUSUAL, SHARP_TURN, DISAGREEING, UNLIKE, OFTEN_WRONG, OFF_IMAGE, THICK, ELSEWHERE = range(
    len(REASONS)
)
VOUCHED_MM = 0.05  # the likely error where the user has vouched for the boundary


@dataclass(frozen=True, eq=False)
class Risk:
    """A log-logistic distribution of the error at each vertex."""

    median_mm: Array
    sharpness: float
    reasons: Array  # for each vertex, an index into REASONS
    notable_mm: float  # a median error that stands out among the prior's own trials

    def __post_init__(self) -> None:
        freeze(self, "median_mm", dtype=np.float32)
        freeze(self, "reasons", dtype=np.uint8)

    def beyond(self, tolerance_mm: float) -> Array:
        return special.expit(self.sharpness * np.log(self.median_mm.astype(float) / tolerance_mm))

    def at(self, vertices: Array) -> "Risk":
        """Return the risk of another mesh, given this one's vertex for each of its own."""
        return replace(self, median_mm=self.median_mm[vertices], reasons=self.reasons[vertices])

    def settled(self, sure: Array, error_mm: float = VOUCHED_MM) -> "Risk":
        """Return the risk with each vertex's likely error brought down to `error_mm`, by a share `sure`."""
        return replace(self, median_mm=self.median_mm - sure * np.maximum(self.median_mm - error_mm, 0))
