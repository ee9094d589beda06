"""What a user draws or places on an image."""

from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array, freeze
from mreps.imaging.transforms import apply, scale_of

UNNAMED = ""
"""Among {organ: contours}, the key of a drawing that does not say which of several organs it is of."""


@dataclass(frozen=True, eq=False)
class Contour:
    """A polyline on an organ's boundary. A closed one is planar and does not repeat its first point.

    The closed contours of one plane give the organ's whole section there, by the even-odd rule.
    An open one is part of a contour.
    """

    points: Array  # (n, 3)
    closed: bool = True

    def __post_init__(self) -> None:
        freeze(self, "points", dtype=float)

    @property
    def normal(self) -> Array:
        """The unit normal of the plane nearest to the points; its sign means nothing."""
        centred = self.points - self.points.mean(axis=0)
        return np.linalg.eigh(centred.T @ centred)[1][:, 0]

    def transformed(self, matrix: Array) -> "Contour":
        return replace(self, points=apply(matrix, self.points))


def landmark_key(name: str) -> str:
    """Return what two landmarks' names must share to mean one point."""
    return name.strip().casefold()


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Named points, each with the distance within which it is trusted."""

    names: tuple[str, ...]
    points: Array  # (n, 3)
    tolerances_mm: Array  # (n,)

    def __post_init__(self) -> None:
        freeze(self, "points", "tolerances_mm", dtype=float)

    def transformed(self, matrix: Array) -> "Landmarks":
        return Landmarks(self.names, apply(matrix, self.points), self.tolerances_mm * scale_of(matrix))
