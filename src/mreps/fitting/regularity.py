"""The geometric terms (Merck et al., 2.1), and the shape prior as a term (Pizer et al., 3.1)."""

from functools import cache

import numpy as np

from mreps.base.arrays import Array, dot, norm
from mreps.fitting.system import Gaussian, System, Term
from mreps.medial.figure import Figure
from mreps.medial.mesh import neighbour_mean
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import edges_of
from mreps.medial.tangent import Chart


def geodesic(reference: MRep, weight: float) -> Term:
    """The squared geodesic distance from a reference, for each spoke (Merck et al., equation 1)."""
    logarithm = cache(lambda chart: chart.log(reference))
    gaussian = Gaussian(np.ones(Chart(reference).dimension), weight / reference.figure.spokes)
    return lambda system: system.add_gaussian(gaussian, logarithm(system.chart))


def mahalanobis(precision: Array, weight: float, centre: Array | float = 0.0) -> Term:
    """The squared Mahalanobis distance from a point of the optimiser's chart: -2 log prior, times `weight`.

    For a posterior, `weight` is the variance of the data in mm² over the number of independent data.
    """
    gaussian = Gaussian(precision, weight)
    return lambda system: system.add_gaussian(gaussian, centre)


def smoothness(reference: MRep, tips: float, hubs: float) -> Term:
    """The mean squared bending of the tips' and the hubs' motion from a reference (Merck et al., 2.1)."""
    stiffness = bending(reference.figure, tips, hubs)
    return lambda system: system.add_spread(stiffness, system.model.handles - reference.handles)


def orthogonality(weight: float) -> Term:
    """The mean of (r sin lean)², for spokes of mean length r that lean from the boundary's normals.

    Spokes of equal length that meet the boundary at right angles make a hub medial. The derivative turns
    the boundary as well as the spoke.
    """

    def term(system: System) -> None:
        model, mesh = system.model, system.model.mesh
        count = model.figure.spokes
        tangents = (mesh.tangents.reshape(-1, count) @ model.tips).reshape(count, 2, 3)
        spokes, spans = model.spoke_directions[:, None], norm(tangents)[..., None]
        tangents /= spans
        sines = dot(tangents, spokes)[..., None]
        by_tip = (tangents - sines * spokes) / model.spoke_lengths[:, None, None]
        slopes = np.stack([by_tip, -by_tip, (spokes - sines * tangents) / spans], axis=2).reshape(-1, 3, 3)
        points = np.column_stack(
            [np.arange(count).repeat(2), mesh.hub_points.repeat(2), mesh.tangent_points.ravel()]
        )
        system.add_rows(points, slopes, sines.ravel(), weight * scale(system.chart) / count)

    scale = cache(lambda chart: chart.origin.spoke_lengths.mean() ** 2)
    return term


def evenness(weight: float) -> Term:
    """The mean squared distance, along the boundary, of each tip from the mean of its neighbours."""

    def term(system: System) -> None:
        model, spokes = system.model, system.model.figure.spokes
        normals, away = model.coarse.normals[:spokes], _umbrella(model.figure) @ model.tips
        along = np.zeros((len(model.handles), 3))
        along[:spokes] = _unfolding(model.figure) @ (away - dot(away, normals)[:, None] * normals)
        system.add_spread(bending(model.figure, weight, 0), along)

    return term


def bending(figure: Figure, tips: float, hubs: float) -> Array:
    """Return the stiffness (handles, handles) against bending, with these weights on the tips and hubs."""
    of_tips, of_hubs = _bending(figure)
    return tips * of_tips + hubs * of_hubs


@cache
def _umbrella(figure: Figure) -> Array:
    """(spokes, spokes): takes from each tip the mean of its neighbours."""
    return np.eye(figure.spokes) - neighbour_mean(edges_of(figure.wiring.cells)[0]).toarray()


@cache
def _unfolding(figure: Figure) -> Array:
    """Return an inverse of the umbrella, which itself ignores a shift of all the tips."""
    return np.linalg.inv(_umbrella(figure) + 1 / figure.spokes)


@cache
def _bending(figure: Figure) -> tuple[Array, Array]:
    tips, hubs = _umbrella(figure), figure.wiring.bends
    of_tips, of_hubs = tips.T @ tips / figure.spokes, hubs.T @ hubs / (2 * figure.atoms)
    return np.pad(of_tips, (0, figure.atoms)), np.pad(of_hubs, (figure.spokes, 0))
