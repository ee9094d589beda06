"""Landmarks tied to spoke ends (Merck et al., 2.2)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.fitting.system import System
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Landmarks, landmark_key
from mreps.imaging.transforms import apply, procrustes, scale_of
from mreps.medial.mrep import MRep

Ties = Mapping[str, int]
"""For each landmark's name, in lower case, the spoke at whose end it lies."""

WEIGHT = 0.05  # mm² for a miss of one tolerance
REACH = 0.1  # of the organ's size: landmarks further than this and their tolerance belong to other organs
LEAST_TOLERANCE_MM = 0.1


def ties_of(models: Sequence[MRep], landmarks: Sequence[Landmarks | None]) -> dict[str, int]:
    """Tie each landmark that lies on the organ to the spoke whose end is nearest to it across the cases."""
    gaps: dict[str, list[Array]] = {}
    on_organ: dict[str, list[bool]] = {}
    for model, marks in zip(models, landmarks, strict=True):
        for name, (point, tolerance) in _by_name(marks).items():
            gaps.setdefault(name, []).append(norm(model.tips - point) / model.size_mm)
            away = norm(model.surface.vertices - point).min()
            on_organ.setdefault(name, []).append(away < tolerance + REACH * model.size_mm)
    ties: dict[str, int] = {}
    for name, each in gaps.items():
        mean = np.mean(each, axis=0)
        mean[list(ties.values())] = np.inf
        if np.mean(on_organ[name]) >= 0.5 and np.isfinite(mean).any():
            ties[name] = int(mean.argmin())
    return ties


@dataclass(frozen=True, eq=False)
class Pins:
    """One case's landmarks with their spokes. As a term: the squared gaps between them, in tolerances."""

    names: tuple[str, ...]
    spokes: Array
    points: Array
    tolerances_mm: Array
    notes: tuple[str, ...]

    @classmethod
    def of(cls, target: Target, ties: Ties, reference: MRep) -> "Pins":
        """Match by name, leaving out what would deform the fit: points off the organ, or a mirrored set."""
        return cls.named(target.landmarks, ties, reference, target.boundary)

    @classmethod
    def named(
        cls, landmarks: Landmarks | None, ties: Ties, reference: MRep, boundary: Boundary | None = None
    ) -> "Pins":
        """The same for an organ whose boundary may not be known yet."""
        given, notes = _by_name(landmarks), []
        if missing := [name for name in ties if name not in given]:
            notes.append(f"Fitted without the missing landmarks {', '.join(missing)}.")
        names = [name for name in ties if name in given]
        for name in tuple(names):
            point, tolerance = given[name]
            if (
                boundary
                and (away := boundary.distances(point[None])[0]) > 2 * tolerance + REACH * reference.size_mm
            ):
                names.remove(name)
                notes.append(f"The landmark {name} is {away:.0f} mm off the organ and was not used.")
        if _mirrored(reference.tips[[ties[name] for name in names]], np.array([given[n][0] for n in names])):
            names = []
            notes.append(
                "The landmarks mirror the other cases' and were not used. Are left and right swapped?"
            )
        return cls(
            tuple(names),
            np.array([ties[name] for name in names], int),
            np.reshape([given[name][0] for name in names], (-1, 3)),
            np.array([given[name][1] for name in names]),
            tuple(notes),
        )

    def transformed(self, matrix: Array) -> "Pins":
        return replace(
            self, points=apply(matrix, self.points), tolerances_mm=self.tolerances_mm * scale_of(matrix)
        )

    def __call__(self, system: System) -> None:
        if self.names:
            away = (system.model.tips[self.spokes] - self.points).ravel()
            axes, weights = np.tile(np.eye(3), (len(self.names), 1)), WEIGHT / self.tolerances_mm**2
            system.add_planes(np.repeat(self.spokes, 3), axes, away, np.repeat(weights, 3))

    def missed(self, model: MRep) -> tuple[str, ...]:
        """Return a note for each landmark that the fit could not honour."""
        gaps = norm(model.tips[self.spokes] - self.points)
        return tuple(
            f"The landmark {name} is {gap:.0f} mm from its place on the fit. Check its name and position."
            for name, gap, tolerance in zip(self.names, gaps, self.tolerances_mm, strict=True)
            if gap > 2 * tolerance
        )


def _by_name(landmarks: Landmarks | None) -> dict[str, tuple[Array, float]]:
    if landmarks is None:
        return {}
    tolerances = np.maximum(landmarks.tolerances_mm, LEAST_TOLERANCE_MM)
    return {
        landmark_key(name): (point, tolerance)
        for name, point, tolerance in zip(landmarks.names, landmarks.points, tolerances, strict=True)
    }


def _mirrored(source: Array, target: Array) -> bool:
    if len(source) < 4:
        return False
    direct, mirror = (norm(apply(procrustes(x, target), x) - target).mean() for x in (source, -source))
    return bool(direct > 2 * mirror + 0.1 * norm(target - target.mean(axis=0)).mean())
