"""How far off each vertex of a boundary is likely to be, and why."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mreps.base.arrays import Array, freeze
from mreps.fitting.drawing import Drawing
from mreps.imaging.surface import Surface

REASONS = (
    "the image shows no clear edge here",
    "the image suggests a boundary that the shape could not follow",
    "the boundary turns sharply here, where it is often wrong",
    "the shape varies here more than the image can settle",
    "the grey values here are unlike those in training",
    "held-out training cases were often wrong here",
    "the organ runs off the image here",
)
UNLIKE, OFF_IMAGE = 4, 6
FLAG_FROM = (0.03, 0.35)  # the least and the most doubt that it takes


@dataclass(frozen=True, eq=False)
class Risk:
    """A log-logistic distribution of the error at each vertex."""

    median_mm: Array
    sharpness: float
    reasons: Array  # for each vertex, an index into REASONS
    notable_mm: float | None = None  # a median error that stands out among the prior's own trials

    def __post_init__(self) -> None:
        freeze(self, "median_mm", dtype=float)
        freeze(self, "reasons", dtype=np.uint8)

    def beyond(self, tolerance_mm: float) -> Array:
        return special.expit(self.sharpness * np.log(self.median_mm / tolerance_mm))

    def flag_from(self, tolerance_mm: float) -> float:
        """Return the doubt from which a vertex is flagged. It is set by training, never by this result."""
        if self.notable_mm is None:
            return FLAG_FROM[1]
        return float(
            np.clip(special.expit(self.sharpness * np.log(self.notable_mm / tolerance_mm)), *FLAG_FROM)
        )

    def given(self, drawing: Drawing, surface: Surface, reach_mm: float) -> "Risk":
        """Return the risk once the boundary is known to pass through a drawing."""
        apart = drawing.tree.query(surface.vertices)[0]
        return replace(self, median_mm=self.median_mm * (0.9 - 0.5 * np.exp(-0.5 * (apart / reach_mm) ** 2)))
