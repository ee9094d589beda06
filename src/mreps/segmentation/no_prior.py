"""With no trained prior, an organ's contours make one: their loft as its mean, and their own image match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.alignment.frame import Placement
from mreps.appearance.matches import drawn_passes
from mreps.appearance.sections.match import SectionsMatch
from mreps.appearance.view import Source
from mreps.base.progress import Progress
from mreps.fitting.rough import model_of
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Scan
from mreps.segmentation.drawn import dab_notes, missed_notes, without_dabs, without_tunnel
from mreps.segmentation.ends import FlatEnds
from mreps.segmentation.finishing import Setting
from mreps.segmentation.judging import judged
from mreps.segmentation.options import Options
from mreps.segmentation.prior import OrganPrior
from mreps.segmentation.result import OrganResult
from mreps.segmentation.segmenter import Segmenter
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space
from mreps.uncertainty.model import DoubtModel
from mreps.uncertainty.norms import Norms


def from_contours(
    scan: Scan, name: str, contours: Sequence[Contour], options: Options, progress: Progress
) -> OrganResult:
    """Segment one organ. The frame of its prior is the scan's own world."""
    contours, dabs = without_dabs(contours, None)
    contours, notes = without_tunnel(contours)
    match = SectionsMatch.of(scan, contours)
    shape = ShapePrior.learn([mean := model_of(match.lofted)])
    space, residues, doubt = Space.of(shape), Residues.learn([mean], shape), DoubtModel.of_sections()
    priors = {name: OrganPrior(space, residues, 0.0, doubt, Norms.of_sections(), (), {}, FlatEnds(), ())}
    setting = Setting.of(Source(scan, False), np.eye(4), scan.grid, match.spacing_mm, options)
    segmenter = Segmenter(priors, drawn_passes(match), options, None, setting, trained=False)
    found = segmenter.found([name], {name: mean}, {name: contours}, progress)
    organ = judged(found, priors, Placement(np.eye(4), 1.0, True))[name]
    return replace(organ, notes=notes + dab_notes(dabs) + missed_notes(organ.surface, contours, scan.grid))
