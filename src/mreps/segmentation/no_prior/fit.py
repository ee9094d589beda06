"""Fitting an m-rep to a field's boundary and through the drawing."""

import numpy as np
from scipy import ndimage

from mreps.fitting.data import on_boundary
from mreps.fitting.drawing import Drawing, through
from mreps.fitting.mask import first_model
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import near, smooth, upright
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

# The stiffness and the drawing's weight at each step.
STEPS = ((0.1, 0.3), (0.05, 1), (0.03, 3), (0.02, 3), (0.01, 5), (0.01, 5))
LEAST_PIECE = 0.1  # of the largest


def solid(found: Volume) -> Volume:
    """Return a field without specks or cavities, whose boundary closes within the grid."""
    inside = np.pad(found.array[1:-1, 1:-1, 1:-1] > 0, 1)
    pieces = ndimage.label(inside)[0]
    sizes = np.bincount(pieces[inside], minlength=1)
    outside = ndimage.label(~(sizes > LEAST_PIECE * sizes.max())[pieces])[0] == 1
    return found.with_array(np.where(outside, -1, 1) * np.maximum(np.abs(found.array), 1e-6))


def fitted(found: Volume, boundary: Boundary, drawing: Drawing) -> tuple[MRep, MRep]:
    """Return a first legal m-rep of a field's boundary, and a closer one through the drawing."""
    spine = Spine.of(boundary)
    target = Target(found.with_array(found.array > 0), boundary, boundary, 0.0, None, ())
    start = first_model(target, spine, choose_figure([spine], "auto"))
    held = [on_boundary(boundary, fine=False), near(start, 5e-4)]
    schedule = (
        [*held, through(drawing, weight), upright(0.003 + 0.1 * firm), smooth(start, firm, firm + 0.01)]
        for firm, weight in STEPS
    )
    return start, Optimiser(Chart(start)).run(start, schedule)
