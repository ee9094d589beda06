"""What an image match says, and the interface that both matches share."""

from dataclasses import dataclass
from typing import Protocol

from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.imaging.boundary import Boundary
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep


@dataclass(frozen=True, eq=False)
class Evidence:
    """Where the image puts an organ's boundary, and how far each piece of it is trusted."""

    boundary: Boundary
    odds: Volume | None = None  # the log odds of being inside, from a match that has them


class Match(Protocol):
    def look(self, view: View, model: MRep, spread_mm: Array, *, rough: bool = False) -> Evidence | None:
        """Search near a model whose vertices may be off by about `spread_mm`; None if nothing is seen.

        A `rough` look is sure to be followed by another, so it may skimp.
        """
