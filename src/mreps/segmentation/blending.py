"""Letting drawn sections' own match speak, as far as a prior's evidence is unsure or has missed them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.appearance.evidence import Evidence, fused
from mreps.appearance.sections.match import SD, SectionsMatch
from mreps.appearance.view import Source
from mreps.base.errors import InputError
from mreps.fitting.drawing import sections_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import moments
from mreps.imaging.marks import Contour
from mreps.segmentation.ends import Plane, trimmed
from mreps.segmentation.stages import Course

BETWEEN = 0.6  # the evidence's error between drawn planes, as a share of its SD or its misfit on them
SAY = (0.3, 1.2)  # that error over the sections': below, they are not asked; above, they gain no more say
GAP = 3.0  # the sections' errors are long-tailed, so their squared gap from the evidence counts more


def with_sections(course: Course, source: Source, contours: Sequence[Contour]) -> Course:
    """Return the course with its solid fused with the sections'. The contours are in the prior's frame."""
    depth = course.estimate.depth
    if depth is None or not course.evidence or len(sections_of(contours)) < 2:
        return course
    points, sd = Boundary.of_field(depth).thinned(500).points, course.evidence[-1].sd
    usual = float(np.sqrt(np.mean(sd.sample(points) ** 2)))
    own, theirs = BETWEEN * max(usual, course.misfit_mm) * source.coarseness, SD * moments(depth)[1]
    if own < SAY[0] * theirs:
        return course
    try:
        match = SectionsMatch.of(source.scan, contours)
    except InputError:  # sections that cannot stand alone have been followed all the same
        return course
    # Two independent errors add up to the gap between them.
    gaps = np.mean(Boundary.of_field(match.evidence.depth).distances(points) ** 2) / source.coarseness**2
    theirs = max(theirs, float(np.sqrt(max(GAP * gaps - (2 * own) ** 2, 0))))
    heard = sd.with_array(sd.array * np.float32(min(own, SAY[1] * theirs) / usual))
    depth = fused(Evidence(depth, heard), Evidence(match.evidence.depth, theirs)).depth
    evened = sd.with_array(np.float32(min(own, theirs)) * np.sqrt(sd.array / np.float32(usual)))
    depth = match.classified(Evidence(depth, evened)).depth
    if own > SAY[1] * theirs:  # then the sections alone say where the organ ends
        depth = trimmed(depth, [Plane(*end) for end in match.ends])
    return replace(course, estimate=replace(course.estimate, depth=depth))
