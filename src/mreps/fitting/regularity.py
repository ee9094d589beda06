"""The geometric terms (Merck et al., 2.1), and the shape prior as a term (Pizer et al., 3.1)."""

from functools import cache

import numpy as np

from mreps.base.arrays import Array, dot, norm
from mreps.fitting.equations import FigureSystem
from mreps.fitting.system import Gaussian, System, Term, robust
from mreps.medial.figure import Figure
from mreps.medial.mesh import neighbour_mean
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import edges_of
from mreps.medial.tangent import Chart


def geodesic(reference: MRep, weight: float) -> Term:
    """The squared geodesic distance from a reference, for each spoke (Merck et al., equation 1)."""

    @cache
    def about(chart: Chart) -> tuple[Gaussian, Array]:
        weights = np.empty(chart.dimension)
        for columns, share, part in zip(chart.columns, chart.shares, reference.figure.parts, strict=True):
            weights[columns] = share / part.spokes
        return Gaussian(weights, weight), chart.log(reference)

    return lambda system: system.add_gaussian(*about(system.chart))


def mahalanobis(precision: Array, weight: float, centre: Array | float = 0.0) -> Term:
    """The squared Mahalanobis distance from a point of the optimiser's chart: -2 log prior, times `weight`.

    For a posterior, `weight` is the variance of the data in mm² over the number of independent data.
    """
    gaussian = Gaussian(precision, weight)
    return lambda system: system.add_gaussian(gaussian, centre)


def smoothness(reference: MRep, tips: float, hubs: float) -> Term:
    """The mean squared bending of the tips' and the hubs' motion from a reference (Merck et al., 2.1)."""
    stiffness = cache(lambda figure, share: bending(figure, share * tips, share * hubs))

    def term(system: System) -> None:
        for part, own in zip(system.parts, reference.parts, strict=True):
            part.add_spread(stiffness(own.figure, part.share), part.model.handles - own.handles)

    return term


def orthogonality(weight: float, reach: float = np.inf, voxel_mm: float | None = None) -> Term:
    """The mean of (r sin lean)², for spokes of length r that lean from the boundary's normals.

    Spokes of equal length that meet the boundary at right angles make a hub medial. The derivative turns
    the boundary as well as the spoke. Past a sine of `reach` the cost grows only linearly, so that a place
    with no medial sheet, such as a dent, is still fitted. With `voxel_mm`, one of the two factors r is that
    instead: the more precise a label, the less it yields.
    """
    scale = cache(lambda chart: chart.origin.spoke_lengths.mean())

    def term(system: System) -> None:
        for part in system.parts:
            radius = scale(part.chart)
            _add_leans(part, weight * part.share * (voxel_mm or radius) / radius, reach * radius)

    return term


def _add_leans(part: FigureSystem, weight: float, reach_mm: float) -> None:
    model, mesh, count = part.model, part.model.mesh, part.model.figure.spokes
    tangents = (mesh.tangents.reshape(-1, count) @ model.tips).reshape(count, 2, 3)
    spokes, spans = (model.tips - model.spoke_hubs)[:, None], norm(tangents)[..., None]
    tangents /= spans
    offsets = dot(tangents, spokes)[..., None]
    slopes = np.stack([tangents, -tangents, (spokes - offsets * tangents) / spans], axis=2).reshape(-1, 3, 3)
    points = np.column_stack(
        [np.arange(count).repeat(2), mesh.hub_points.repeat(2), mesh.tangent_points.ravel()]
    )
    weights, cost = robust((offsets**2).sum(axis=(1, 2)), np.full(count, weight / count), reach_mm)
    part.add_rows(points, slopes, offsets.ravel(), weights.repeat(2), cost)


def evenness(weight: float) -> Term:
    """The mean squared distance, along the boundary, of each tip from the mean of its neighbours."""

    def term(system: System) -> None:
        for part in system.parts:
            model, spokes = part.model, part.model.figure.spokes
            normals, away = model.coarse.normals[:spokes], umbrella(model.figure) @ model.tips
            along = np.zeros((len(model.handles), 3))
            along[:spokes] = _unfolding(model.figure) @ (away - dot(away, normals)[:, None] * normals)
            part.add_spread(bending(model.figure, part.share * weight, 0), along)

    return term


def bending(figure: Figure, tips: float, hubs: float) -> Array:
    """Return one figure's stiffness (handles, handles) against bending, of the tips and of the hubs."""
    of_tips, of_hubs = _bending(figure)
    return tips * of_tips + hubs * of_hubs


@cache
def umbrella(figure: Figure) -> Array:
    """(spokes, spokes): takes from each tip the mean of its neighbours."""
    return np.eye(figure.spokes) - neighbour_mean(edges_of(figure.wiring.cells)[0]).toarray()


@cache
def _unfolding(figure: Figure) -> Array:
    """Return an inverse of the umbrella, which itself ignores a shift of all the tips."""
    return np.linalg.inv(umbrella(figure) + 1 / figure.spokes)


@cache
def _bending(figure: Figure) -> tuple[Array, Array]:
    tips, hubs = umbrella(figure), figure.wiring.bends
    of_tips, of_hubs = tips.T @ tips / figure.spokes, hubs.T @ hubs / (2 * figure.atoms)
    return np.pad(of_tips, (0, figure.atoms)), np.pad(of_hubs, (figure.spokes, 0))
