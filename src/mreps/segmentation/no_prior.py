"""With no prior, an organ's contours give its first m-rep and its image match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.appearance.evidence import MARGIN, Estimate
from mreps.appearance.sections.match import SectionsMatch
from mreps.appearance.view import Source
from mreps.fitting.drawing import Drawing
from mreps.fitting.rough import first_model
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, moments
from mreps.imaging.marks import Contour
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Scan, Volume
from mreps.learning.lattice import lattice
from mreps.medial.mrep import MRep
from mreps.segmentation.stages import Course, Guidance

FINEST = 22  # voxels to a radius


def from_contours(
    scan: Scan, contours: Sequence[Contour], *, searching: bool
) -> tuple[Course, Guidance, Source, float]:
    """Return an organ's course up to the voxel stage, its drawing, the scan, and the spacing to finish on."""
    match = SectionsMatch.of(scan, contours)
    depth = match.evidence.depth if searching else match.lofted
    spacing = max(float(scan.grid.spacing.min()), moments(depth)[1] / FINEST)
    depth = depth_of(averaged(depth, lattice(scan.grid, spacing, depth.grid.corners)), MARGIN * spacing)
    course = Course(Estimate(model := model_of(depth), depth), {"start": model})
    if searching:
        course = replace(
            course, stages={"start": model, "atom": model}, evidence=(match.evidence,), shape=match.lofted
        )
    return course, Guidance(Drawing.of(contours, spacing, scan.grid)), Source(scan, False), spacing


def model_of(depth: Volume) -> MRep:
    """Return a legal m-rep of a solid, from nothing."""
    boundary = Boundary.of_field(depth).thinned(4000)
    spine = Spine.of(boundary)
    target = Target(depth.with_array(np.greater(depth.array, 0)), boundary, boundary, 0.0, None, ())
    return first_model(target, spine, choose_figure([spine], "auto"))
