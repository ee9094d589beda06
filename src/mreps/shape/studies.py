"""Studying a population of corresponding m-reps: each case's measures, and how good a model they make."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart
from mreps.shape.groups import LEAST_CASES, Groups, two_groups
from mreps.shape.mean import alignments, frechet_mean
from mreps.shape.prior import ShapePrior

MOST_MODES = 20
SAMPLES = 200


@dataclass(frozen=True, eq=False)
class Study:
    """The shapes of one organ, with position and orientation taken out and size kept."""

    models: tuple[MRep, ...]  # aligned
    shape: ShapePrior

    @classmethod
    def of(cls, models: Sequence[MRep]) -> "Study":
        if len({model.figure for model in models}) != 1:
            raise InputError("A study needs m-reps with one figure. Take them from one prior or one fit.")
        motions = alignments(models, scale=False)
        aligned = tuple(model.transformed(motion) for model, motion in zip(models, motions, strict=True))
        chart = Chart(frechet_mean(aligned))
        vectors = np.array([chart.log(model) for model in aligned]) / np.sqrt(max(len(aligned) - 1, 1))
        return cls(aligned, ShapePrior.spanning(chart.origin, vectors))

    @cached_property
    def scores(self) -> Array:
        """(cases, modes) in standard deviations."""
        return np.array([self.shape.scores(model) for model in self.models])

    def case_rows(self, boundaries: Sequence[Surface | None] = ()) -> list[dict[str, float]]:
        """Return each case's volume, thickness and mode scores."""
        return [
            measures(model, boundary)
            | {f"mode_{number}": float(score) for number, score in enumerate(scores, 1)}
            for model, scores, boundary in zip_longest(self.models, self.scores, boundaries)
        ]

    def mode_rows(self) -> list[dict[str, float]]:
        """Return the three measures of the model with one mode, two modes, and so on."""
        if not self._counts:
            return []
        columns = zip(self.compactness(), self.generalisation_mm(), self.specificity_mm(), strict=True)
        return [
            {
                "modes": count,
                "compactness": float(a),
                "generalisation_mm": float(b),
                "specificity_mm": float(c),
            }
            for count, (a, b, c) in enumerate(columns, 1)
        ]

    def compactness(self) -> Array:
        """Return the share of the variance that the first modes hold."""
        return np.cumsum(self.shape.variances)[:MOST_MODES] / self.shape.variances.sum()

    def generalisation_mm(self) -> Array:
        """Return how far a case lies from its best match by the other cases' first modes, on average."""
        places, errors = self.scores * np.sqrt(self.shape.variances), []
        for case, model in enumerate(self.models):
            others = np.delete(places, case, axis=0)
            mean = others.mean(axis=0)
            axes = np.linalg.svd(others - mean, full_matrices=False)[2][: len(others) - 1]
            parts = np.zeros((self._counts + len(axes), len(mean)))
            parts[: len(axes)] = (axes @ (places[case] - mean))[:, None] * axes
            matches = (mean + np.cumsum(parts[: self._counts], axis=0)) @ self.shape.modes
            errors.append([norm(self.shape.chart.exp(match).tips - model.tips).mean() for match in matches])
        return np.mean(errors, axis=0)

    def specificity_mm(self, seed: int = 0) -> Array:
        """Return how far a random shape from the first modes lies from the nearest case, on average."""
        tips, errors = np.array([model.tips for model in self.models]), []
        for scores in np.random.default_rng(seed).standard_normal((SAMPLES, self._counts)):
            vectors = np.cumsum(scores[:, None] * self.shape.factors[: self._counts], axis=0)
            errors.append(
                [norm(tips - self.shape.chart.exp(vector).tips).mean(axis=1).min() for vector in vectors]
            )
        return np.mean(errors, axis=0)

    def groups(self) -> Groups | None:
        """Return the two groups of shapes into which the cases fall, if they plainly do."""
        return two_groups(self.scores * np.sqrt(self.shape.variances))

    @property
    def _counts(self) -> int:
        return min(len(self.shape.variances), MOST_MODES)


def measures(model: MRep, boundary: Surface | None = None) -> dict[str, float]:
    """Return the volume, and the thickness: twice the mean length of all but crest and end spokes."""
    solid = MRep.joined([part for part in model.parts if not part.figure.indentation])
    sides, areas = solid.figure.wiring.sides, solid.mesh.blend.T @ (solid.implied.areas * solid.exposed)
    return {
        "volume_ml": (boundary or model.surface).volume_mm3 / 1000,
        "thickness_mm": float(2 * np.average(solid.spoke_lengths[sides], weights=areas[sides])),
        "greatest_thickness_mm": float(2 * solid.radii.max()),
    }


def mixture(models: Sequence[MRep]) -> ShapePrior:
    """Return the prior of aligned models, which has groups if their shapes plainly fall into two."""
    groups = _groups_of(models)
    return ShapePrior.learn(models, None if groups is None else groups.smaller.astype(int))


def _groups_of(models: Sequence[MRep]) -> Groups | None:
    return Study.of(models).groups() if len(models) >= LEAST_CASES else None


def groups_note(models: Sequence[MRep], organ: str) -> str | None:
    """Return what to tell the user if an organ's shapes fall into two groups."""
    if (groups := _groups_of(models)) is None:
        return None
    return (
        f"The shapes of the {organ} fall into two groups, of {np.sum(~groups.smaller)} and "
        f"{groups.smaller.sum()} cases. A prior keeps both, and segmenting picks one. If you did not "
        "expect two, check for two protocols, or for left and right under one name."
    )
