"""Weighing the signs that a boundary may be wrong, as calibrated on held-out cases."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from mreps.base.arrays import Array
from mreps.medial.mesh import Mesh
from mreps.segmentation.doubt.risk import OFF_IMAGE, UNLIKE, Risk

USUAL_WEIGHTS = np.array([0.45, 0.6, 0.17, 0.1, 0.05, 0.25, -0.75])  # a reason each, but the last: a constant
USUAL_SHARPNESS = 4.0
FIRMNESS = np.array([8, 8, 8, 8, 8, 8, 0.016])  # how firmly calibration holds to the usual weights
STRANGE = 3.0  # times the highest ordinary outlier score
NOTABLE = 0.92  # the quantile of the trials' expected errors from which one stands out
MURKY = 0.6  # of the usual clarity


@dataclass(frozen=True, eq=False)
class Signs:
    """Each array has a value for each vertex, near zero where all is ordinary."""

    blur: Array  # of the learned evidence
    gap: Array  # between the evidence and the boundary
    bend: Array  # of the boundary
    spread: Array  # of the posterior
    outlier: Array  # of the quantile functions
    interior: float  # the same for the whole interior
    clarity: float  # of the evidence as a whole
    seen: Array  # whether the vertex lies in the image


@dataclass(frozen=True, eq=False)
class Trial:
    """A case segmented by a prior that did not train on it."""

    signs: Signs
    errors: Array  # at each vertex, in voxels of the view


@dataclass(frozen=True, eq=False)
class DoubtModel:
    """The log of the median error, in voxels of the view, is linear in the signs."""

    weights: Array
    sharpness: float
    history: Array  # for each vertex, the log of the trials' error there over their error everywhere
    notable: float = 0.8  # a median error that stands out
    ordinary_outlier: float = 5.0  # a high score for the trials' patches
    ordinary_interior: float = 5.0

    @classmethod
    def usual(cls, vertices: int) -> "DoubtModel":
        return cls(USUAL_WEIGHTS, USUAL_SHARPNESS, np.zeros(vertices))

    @classmethod
    def calibrated(cls, trials: Sequence[Trial], mesh: Mesh, tolerance: float) -> "DoubtModel":
        """Fit whether errors pass several levels, the usual `tolerance` (in voxels) most of all."""
        errors = np.array([trial.errors for trial in trials])
        columns = np.concatenate(
            [
                _columns(trial.signs, _history(np.delete(errors, case, 0), mesh), mesh)[::3]
                for case, trial in enumerate(trials)
            ]
        )
        sampled = errors[:, ::3].ravel()
        levels = np.array([tolerance, tolerance, *np.quantile(errors, [0.85, 0.95, 0.99])])
        rows = np.concatenate(
            [np.column_stack([columns, np.full(len(columns), -np.log(level))]) for level in levels]
        )
        wrong, each = (sampled > levels[:, None]).ravel(), len(trials) / len(rows) * 100
        usual, firmness = np.append(USUAL_WEIGHTS, 1) * USUAL_SHARPNESS, np.append(FIRMNESS, 0.5)
        found = usual.copy()
        for _ in range(15):
            chances = special.expit(rows @ found)
            curvature = each * (rows.T * (chances * (1 - chances) + 1e-3)) @ rows + np.diag(firmness)
            step = np.linalg.solve(curvature, each * rows.T @ (chances - wrong) + firmness * (found - usual))
            found -= step / max(np.abs(step).max(), 1)
        sharpness = max(float(found[-1]), 1.0)
        return cls(
            found[:-1] / sharpness,
            sharpness,
            _history(errors, mesh),
            float(np.exp(np.quantile(columns @ found[:-1], NOTABLE) / sharpness)),
            max(float(np.quantile([trial.signs.outlier for trial in trials], 0.99)), cls.ordinary_outlier),
            max(*(trial.signs.interior for trial in trials), cls.ordinary_interior),
        )

    def risk(self, signs: Signs, mesh: Mesh, spacing_mm: float, usual_clarity: float) -> Risk:
        """Weigh the signs. Far outside anything that training saw, the error is taken to be large."""
        terms = _columns(signs, self.history, mesh) * self.weights
        reasons = (terms[:, :-1] - terms[:, :-1].mean(axis=0) / 2).argmax(axis=1)
        strange = (
            np.maximum(signs.outlier / self.ordinary_outlier, signs.interior / self.ordinary_interior / 2)
            / STRANGE
        )
        floor = 2 * np.clip(np.maximum(strange, float(self._murky(signs, usual_clarity))), 0, 1) ** 3
        usual = np.exp(terms.sum(axis=1))
        reasons = np.where(signs.seen, np.where(floor > usual, UNLIKE, reasons), OFF_IMAGE)
        return Risk(spacing_mm * np.maximum(usual, floor), self.sharpness, reasons, spacing_mm * self.notable)

    def remarks(self, signs: Signs, usual_clarity: float) -> tuple[str, ...]:
        if self._murky(signs, usual_clarity):
            return (
                "The image shows this organ far less clearly than the training scans do. Check all of it.",
            )
        if signs.interior > 2 * STRANGE * self.ordinary_interior:
            return (
                "The inside of this organ is unlike training, as with contrast or metal. Check all of it.",
            )
        return ()

    @staticmethod
    def _murky(signs: Signs, usual_clarity: float) -> bool:
        return signs.clarity < MURKY * usual_clarity


def _columns(signs: Signs, history: Array, mesh: Mesh) -> Array:
    outlier = np.log1p(np.maximum(signs.outlier, 0))
    local = mesh.smoothed(np.column_stack([signs.blur, signs.gap, signs.bend, signs.spread, outlier]), 5)
    return np.column_stack([local, history, np.ones(len(local))])


def _history(errors: Array, mesh: Mesh) -> Array:
    squares = mesh.smoothed((errors**2).sum(axis=0), 5)
    each = squares.mean() / max(len(errors), 1) + 1e-9
    return np.log((squares + 2 * each) / (squares.mean() + 2 * each)) / 2
