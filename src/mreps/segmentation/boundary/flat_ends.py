"""Telling from an organ's labels which ends their protocol cuts flat."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mreps.imaging.masks import slice_areas
from mreps.imaging.volume import Volume

FLAT = 0.7  # the last slice's area over that of the ones before it; a rounded end stays under 0.4
LEAST_SLICES = 8


@dataclass(frozen=True)
class FlatEnds:
    inferior: bool = False
    superior: bool = False


def flat_ends(masks: Sequence[Volume]) -> FlatEnds:
    """Tell which ends are flat in most of an organ's masks. Where an image cuts it, a mask has no say."""
    votes: tuple[list[bool], ...] = ([], [])
    for mask in masks:
        rises = mask.matrix[2, :3] / mask.grid.spacing
        axis = int(np.abs(rises).argmax())
        areas = slice_areas(mask.array, axis)[:: int(np.sign(rises[axis]))]
        for vote, inward in zip(votes, (areas, areas[::-1]), strict=True):
            if not inward[0]:
                last = np.trim_zeros(inward)
                vote.append(len(last) >= LEAST_SLICES and last[0] >= FLAT * last[1:4].max())
    return FlatEnds(*(bool(2 * sum(vote) > len(vote)) for vote in votes))
