"""What hints, at each vertex of a result, that its boundary may be wrong there. `model` weighs the hints."""

from collections.abc import Sequence

import numpy as np

from mreps.appearance.evidence import Evidence
from mreps.base.arrays import Array
from mreps.fitting.drawing import Drawing
from mreps.imaging.depths import extent_along
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.learning.stencil import STAR
from mreps.uncertainty.risk import DISAGREEING, NO_EDGE, SHARP_TURN, THICK, UNUSUAL

REASON_OF = (NO_EDGE, NO_EDGE, DISAGREEING, DISAGREEING, UNUSUAL, SHARP_TURN, SHARP_TURN, THICK)
"""The reason that each of the first features gives. The rest speak of the whole organ, or of a drawing."""


def features_of(
    surface: Surface,
    depth: Volume,
    evidence: Sequence[Evidence],
    shape: Volume,
    drawing: Drawing | None,
    scan: Grid,
    spacing_mm: float,
) -> Array:
    """Return (vertices, features), in which the log of the median error is linear.

    `evidence` is that of each pass, and `shape` the depth in the object stage's m-rep. The features are: the
    finest and the coarsest evidence's SD; how far the last two and the first pass lie from the boundary; how
    far that m-rep does; the boundary's bulge and its hollow; a voxel's extent across it; the organ's means of
    the first, second and fifth; the nearness of a drawing; and a constant.
    """
    vertices, first, last = surface.vertices, evidence[0], evidence[-1]
    bend = depth.sample(vertices + 2.5 * spacing_mm * STAR[:, None]).mean(axis=0) / spacing_mm

    bend = bend.clip(-1.5, 1.5)

    def apart(other: Volume) -> Array:
        return np.log1p(np.abs(other.sample(vertices)) / spacing_mm)

    local = [
        np.log(last.sd_at(vertices) / spacing_mm),
        np.log(first.sd_at(vertices) / first.depth.grid.spacing.min()),
        apart(evidence[-2:][0].depth),
        apart(first.depth),
        apart(shape),
        np.maximum(-bend, 0),
        np.maximum(bend, 0),
        np.log(np.maximum(extent_along(surface.normals, scan) / spacing_mm, 1)),
    ]
    whole = [np.full(len(vertices), np.average(local[k], weights=surface.areas)) for k in (0, 1, 4)]
    drawn = np.exp(-drawing.tree.query(vertices, eps=0.3)[0] / (3 * spacing_mm)) if drawing else 0 * bend
    return np.column_stack([*local, *whole, drawn, np.ones(len(vertices))]).astype(np.float32)
