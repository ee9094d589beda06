"""A labelled organ, as every image match learns from it."""

from dataclasses import dataclass

from mreps.appearance.view import Source
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled organ in the prior's frame."""

    source: Source
    mask: Volume
    model: MRep
    mean: MRep | None = None  # what its atoms correspond to, if that is not the prior's mean
