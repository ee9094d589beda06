"""Laying an m-rep on a boundary that is already decided."""

from mreps.fitting.data import on_boundary
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.regularity import geodesic, orthogonality, smoothness
from mreps.imaging.boundary import Boundary
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart


def medial_model(start: MRep, boundary: Boundary) -> MRep:
    """Return the legal, medial m-rep on a boundary near that of a legal start, to which it corresponds."""
    terms = [
        on_boundary(boundary),
        orthogonality(0.2),
        geodesic(start, 0.01),
        smoothness(start, 0.003, 0.005),
    ]
    return Optimiser(Chart(start), steps=3).run(start, terms).model
