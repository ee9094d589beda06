"""Weighing the uncertainty features, as calibrated on held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mreps.base.arrays import Array, freeze
from mreps.uncertainty.features import REASON_OF
from mreps.uncertainty.risk import Risk

# One regression for all organs, on cross-validation over the real sets of docs/figures.md.
USUAL_WEIGHTS = np.array([0.95, 0.38, 0.68, 0.0, 0.2, 0.68, 0.54, 0.07, -0.7, 0.33, 0.95, -1.5, -1.5])
USUAL_SHARPNESS = 2.0
SECTIONS_WEIGHTS = np.array([1.03, 0, 0, 0, 0.2, 0.54, 1.3, -0.2, 0, 0, 0, -1.22, -0.15])
SECTIONS_SHARPNESS, SECTIONS_NOTABLE = 2.2, 1.1
FIRMNESS = np.array([*[3.0] * 8, *[30.0] * 3, 30.0, 0.3])  # how firmly calibration holds to them
NOTABLE = 0.85  # the quantile of the trials' expected errors from which one stands out
MOST_VOXELS = 12.0  # no error is expected to be larger
TRIAL_VERTICES = 500


@dataclass(frozen=True, eq=False)
class Trial:
    """An organ that was segmented by a prior that had not learned its scan."""

    digest: str  # of the scan
    features: Array  # (n, features) at vertices that stand for equal areas
    errors: Array  # (n,) there, in voxels of the finest evidence
    flatness: float  # the boundary's area times that voxel, over twice the volume
    dice: float
    surprise: float = 0.0  # see `Norms.surprise`

    def __post_init__(self) -> None:
        freeze(self, "features", "errors", dtype=np.float32)


@dataclass(frozen=True, eq=False)
class DoubtModel:
    """The log of the median error, in voxels of the finest evidence, is linear in the features."""

    weights: Array
    sharpness: float
    notable: float | None = None  # a median error that stands out among the trials

    @classmethod
    def usual(cls) -> "DoubtModel":
        return cls(USUAL_WEIGHTS, USUAL_SHARPNESS)

    @classmethod
    def of_sections(cls) -> "DoubtModel":
        """For an organ that is known by a few contours alone."""
        return cls(SECTIONS_WEIGHTS, SECTIONS_SHARPNESS, SECTIONS_NOTABLE)

    @classmethod
    def calibrated(
        cls, trials: Sequence[Trial], tolerance: float, firmness: Array = FIRMNESS
    ) -> "DoubtModel":
        """Fit whether errors pass several levels, the usual `tolerance` (in voxels) most of all."""
        if not trials:
            return cls.usual()
        columns, errors = (
            np.concatenate(each) for each in zip(*((t.features, t.errors) for t in trials), strict=True)
        )
        levels = np.array([tolerance, tolerance, *np.quantile(errors, [0.75, 0.9, 0.97])]).clip(0.3)
        rows = np.concatenate([np.column_stack([columns, np.full(len(columns), -np.log(k))]) for k in levels])
        wrong, each = (errors > levels[:, None]).ravel(), len(trials) / len(rows) * 40
        usual, firm = np.append(USUAL_WEIGHTS, 1) * USUAL_SHARPNESS, np.append(firmness, 0.5)
        found = usual.copy()
        for _ in range(12):
            chances = special.expit(rows @ found)
            curvature = each * (rows.T * (chances * (1 - chances) + 1e-3)) @ rows + np.diag(firm)
            step = np.linalg.solve(curvature, each * rows.T @ (chances - wrong) + firm * (found - usual))
            found -= step / max(np.abs(step).max(), 1)
        sharpness = max(float(found[-1]), 1.0)
        weights = found[:-1] / sharpness
        return cls(weights, sharpness, float(np.exp(np.quantile(columns @ weights, NOTABLE))))

    def medians(self, features: Array) -> Array:
        return np.minimum(np.exp(features @ self.weights), MOST_VOXELS)

    def risk(self, features: Array, spacing_mm: float) -> Risk:
        """With no trials, a result's own errors say what stands out."""
        terms, medians = (features * self.weights)[:, : len(REASON_OF)], self.medians(features)
        reasons = np.take(REASON_OF, (terms - terms.mean(axis=0)).argmax(axis=1))
        notable = self.notable or float(np.quantile(medians, NOTABLE))
        return Risk(spacing_mm * medians, self.sharpness, reasons, spacing_mm * notable)
