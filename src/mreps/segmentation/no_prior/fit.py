"""Fitting an m-rep to a field's boundary and through the drawing."""

import numpy as np
from scipy import ndimage

from mreps.fitting.data import on_boundary
from mreps.fitting.drawing import Drawing, through
from mreps.fitting.mask import first_model
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import geodesic, orthogonality, smoothness
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart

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
    regular = geodesic(start, 5e-4), orthogonality(0.004), smoothness(start, 0.01, 0.02)
    terms = [on_boundary(boundary), through(drawing, 5), *regular]
    return start, Optimiser(Chart(start), steps=6, stiffness=0.1).run(start, terms).model
