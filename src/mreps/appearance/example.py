"""A labelled scan, as every image match learns from it."""

from dataclasses import dataclass, replace

from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep


@dataclass(frozen=True, eq=False)
class Example:
    """One labelled organ in the prior's frame."""

    source: Source
    mask: Volume
    model: MRep


@dataclass(frozen=True, eq=False)
class Labelled:
    """One scan and all the organs that are labelled in it, in the prior's frame."""

    source: Source
    masks: dict[str, Volume]

    def transformed(self, matrix: Array) -> "Labelled":
        masks = {name: mask.transformed(matrix) for name, mask in self.masks.items()}
        return Labelled(replace(self.source, scan=self.source.scan.transformed(matrix)), masks)
