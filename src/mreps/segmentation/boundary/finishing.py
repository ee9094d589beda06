"""Turning a legal m-rep, its offsets and its risk into a result in the scan's world."""

from collections.abc import Mapping

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.transforms import scale_of
from mreps.imaging.volume import Grid
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.reshaping import with_boundary
from mreps.segmentation.doubt.risk import OFF_IMAGE, Risk
from mreps.segmentation.result import OrganResult


def in_world(
    model: MRep,
    offsets: Array,
    risk: Risk,
    placement: Array,
    grid: Grid,
    *,
    start: str,
    stages: Mapping[str, MRep],
    tolerance_mm: float,
) -> OrganResult:
    """Carry all by `placement` onto a scan with this grid, and clip what runs off it."""
    scale, model = scale_of(placement), model.transformed(placement)
    reasons = np.where(grid.contains(model.surface.vertices), risk.reasons, OFF_IMAGE)
    notable = risk.notable_mm and risk.notable_mm * scale
    risk = Risk(risk.median_mm * scale, risk.sharpness, reasons, notable)
    stages = {name: stage.transformed(placement) for name, stage in stages.items()}
    organ = OrganResult(model, np.zeros_like(offsets), risk, tolerance_mm, start, stages)
    return with_boundary(organ, model, offsets * scale, grid)
