"""Normalising values on no fixed scale, as in MR, by three tissue classes (Pizer et al., 4.2).

Only the brightest class sets the gain. The darkest is no anchor: in a young brain it is mostly partial
volume, and in an old one pure fluid.
"""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, freeze

FLOOR, HIGH = 0.002, 0.85  # quantiles
USUAL_FLOOR = 0.15
FLOOR_VARIES = 0.12  # between scans whose zero is true


@dataclass(frozen=True, eq=False)
class Classes:
    """The standard scale of one channel, on which its brightest class is 1."""

    starts: Array  # the usual class means, when the quantile FLOOR is 0 and HIGH is 1
    floor: float | None  # the usual quantile FLOOR; None if the training scans' zero means nothing

    def __post_init__(self) -> None:
        freeze(self, "starts", dtype=float)

    @classmethod
    def learn(cls, scans: Array) -> "Classes":
        """Learn from values (scans, points), which are NaN off a scan."""
        starts, floors = [], []
        for values in filter(len, map(_tissue, scans)):
            floor, high = np.quantile(values, [FLOOR, HIGH])
            means = _class_means(values, np.quantile(values, [0.02, 0.4, HIGH]))
            starts.append((means - floor) / (high - floor))
            floors.append(floor / means[-1] if 0 <= floor < 0.5 * means[-1] else np.inf)
        if not starts:
            return cls(np.linspace(0, 1, 3), None)
        return cls(np.median(starts, axis=0), float(usual) if (usual := np.median(floors)) < 1 else None)

    def line(self, values: Array) -> tuple[float, float]:
        """Return a scan's gain and offset. It keeps its zero, unless its darkest values belie that."""
        if not len(values := _tissue(values)):
            return 0.0, 1.0
        floor, high = np.quantile(values, [FLOOR, HIGH])
        bright = float(_class_means(values, floor + self.starts * (high - floor))[-1])
        if self.floor is not None and abs(floor - self.floor * bright) < FLOOR_VARIES * bright:
            return 1 / bright, 0.0
        gain = float((1 - (USUAL_FLOOR if self.floor is None else self.floor)) / (bright - floor))
        return gain, 1 - gain * bright


def _tissue(values: Array) -> Array:
    """Return the values in order, less a stripped scan's background; none if they hardly vary."""
    values = np.sort(values[np.isfinite(values)])
    values = values[values > values.min(initial=np.inf)]
    return values if len(values) and np.ptp(np.quantile(values, [FLOOR, HIGH])) > 0 else values[:0]


def _class_means(values: Array, means: Array) -> Array:
    """Return the k-means of sorted values from these starts, without those far above, such as vessels."""
    values = values[values <= 2 * means[-1] - values[0]]
    sums = np.concatenate([[0], np.cumsum(values)])
    for _ in range(10):
        ends = np.concatenate([[0], np.searchsorted(values, (means[1:] + means[:-1]) / 2), [len(values)]])
        means = np.where(np.diff(ends) > 0, np.diff(sums[ends]) / np.maximum(np.diff(ends), 1), means)
    return means
