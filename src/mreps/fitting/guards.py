"""The legality terms (Pizer et al., 3.3): hinges that act before anything folds, and repairs for after."""

from typing import Any, NamedTuple

import numpy as np

from mreps.base.arrays import Array, cross, dot, norm, unit
from mreps.fitting.equations import FigureSystem
from mreps.fitting.regularity import umbrella
from mreps.fitting.system import System, Term
from mreps.medial.legality import Flow, facing
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import edges_of


class Hinge(NamedTuple):
    """A cost of `weight` times the square of how far a quantity falls short of `margin`."""

    margin: Any  # a number, or one for each term
    weight: float


FLOW = Hinge(np.array([[0.04], [0.06], [0.2]]), 0.006)  # the flow's Bernstein terms, of a typical cell's
FACING = Hinge(0.16, 0.007)  # a triangle's area as seen along the spokes, of a typical one's
WALLS = Hinge(0.15, 0.02)  # the thickness between the tips too, of the median spoke
LENGTH = Hinge(0.28, 0.05)  # a spoke's length, of the median
OPENING = Hinge(0.35, 0.02)  # the sum of the two unit spokes that a crest bisects; it flips at zero
STAYING, SPREADING = 0.03, 0.15  # a repair's weights on a fault's shape in a legal m-rep, and on even tips
MOST_ROWS = 120  # of triangles; the worst stand for the rest


def add_guards(system: System, weight: float = 1.0) -> None:
    """Add the hinges, which every objective has, times `weight`."""
    for part in system.parts:
        for guard in _guard_flow, _guard_facing, _guard_walls, _guard_spokes:
            guard(part, weight)


def repairs(model: MRep, legal: MRep, stiffness: Array) -> list[Term]:
    """Return the terms that undo the faults of a single figure. `stiffness` (spokes,) says where they are.

    Nearly every fault is a pleat, where rows of tips crowd and the boundary through them doubles back, so
    the tips there are spread evenly. The cells there are also drawn towards their shape in a legal m-rep.
    """
    figure, handles = model.figure, np.eye(len(model.handles))
    sides = edges_of(figure.wiring.cells)[0]
    weights = np.tile(stiffness[sides].max(axis=1), 2)
    ends = np.concatenate([sides, figure.spokes + figure.wiring.spoke_atom[sides]])[weights > 0]
    springs = handles[ends[:, 1]] - handles[ends[:, 0]]
    staying = STAYING * (springs.T * weights[weights > 0]) @ springs
    weights = np.maximum(stiffness, (umbrella(figure) < 0) @ stiffness / 4)
    bends = np.pad(umbrella(figure)[weights > 0], ((0, 0), (0, figure.atoms)))
    spreading = SPREADING * (bends.T * weights[weights > 0]) @ bends

    def term(system: System) -> None:
        system.parts[0].add_spread(staying, system.model.handles - legal.handles)
        system.parts[0].add_spread(spreading, system.model.handles)

    return [term, _repulsion(model)]


def _repulsion(model: MRep) -> Term:
    """Draw apart the triangles that cut each other in `model`, where distant parts of it meet."""
    surface, mesh, linked = model.implied, model.mesh, umbrella(model.figure) != 0
    ends = surface.triangles[model.crossings]  # (k, 2, 3)
    first, second = mesh.nearest_spoke[ends[..., 0]].T
    near = (linked[first].astype(np.float32) @ linked * linked[second]).any(axis=1)  # within three links
    ends, spacing = ends[~near][:MOST_ROWS], np.sqrt(surface.areas.mean())
    hubs, places = (each[ends].mean(axis=2) for each in (mesh.blend @ model.spoke_hubs, surface.vertices))
    normals = unit(surface.normals[ends].sum(axis=2))
    apart, across = hubs[:, 1] - hubs[:, 0], unit(normals[:, 1] - normals[:, 0])
    apart += 0.5 * (places[:, 1] - places[:, 0] - apart)  # the two walls of a thin part share their hubs
    opposed = dot(normals[:, 0], normals[:, 1])[:, None] < -0.5
    apart = unit(np.where(opposed, dot(apart, across)[:, None] * across, apart))
    slopes = np.repeat(np.stack([-apart, apart], axis=1), 3, axis=1) / 3

    def term(system: System) -> None:
        if len(ends):
            places = system.model.implied.vertices[ends].mean(axis=2)
            short = np.minimum(dot(places[:, 1] - places[:, 0], apart) - spacing, 0)
            system.parts[0].add_rows(ends.reshape(-1, 6), slopes, short, 1 / len(ends))

    return term


def _guard_flow(system: FigureSystem, weight: float) -> None:
    model, flow = system.model, Flow.of(system.model)
    wiring, terms = model.figure.wiring, flow.bernstein
    typical, atoms = np.abs(terms[2]).mean(), wiring.spoke_atom[wiring.cells]
    distinct = (atoms != atoms[:, [3, 0, 1, 2]]).sum(axis=1)  # a cell on fewer hubs starts flat
    short = np.where(distinct >= np.array([[3], [2], [0]]), terms - typical * FLOW.margin, 0)
    term, cell = np.nonzero(short < 0)
    if not len(cell):
        return
    # Each term is the mean of (first x second) . heading with the diagonals taken from the hubs or the tips.
    spokes, heading = wiring.cells[cell], flow.heading[cell, None]
    one, other = (np.where(term[:, None, None] > k, flow.outer[cell], flow.inner[cell]) for k in (0, 1))
    by_one, by_other = (cross(each[:, ::-1], heading) * np.array([[0.5], [-0.5]]) for each in (other, one))
    by_outer = (term > 0)[:, None, None] * by_one + (term > 1)[:, None, None] * by_other
    by_inner = by_one + by_other - by_outer
    area = (cross(one[:, :1], other[:, 1:]) + cross(other[:, :1], one[:, 1:])) / 2
    directions = model.spoke_directions[spokes]
    turning = (area - dot(area, directions)[..., None] * directions) / (4 * model.spoke_lengths[spokes, None])
    slopes = np.hstack(
        [np.hstack([-by_outer, by_outer]) + turning, np.hstack([-by_inner, by_inner]) - turning]
    )
    points = np.hstack([spokes, model.mesh.hub_points[spokes]])
    system.add_rows(points, slopes, short[term, cell], weight * FLOW.weight / typical)


def _guard_facing(system: FigureSystem, weight: float) -> None:
    surface = system.model.coarse
    areas, heading = facing(system.model)
    typical = np.abs(areas).mean()
    short = areas - FACING.margin * typical
    worst = np.flatnonzero(short < 0)
    worst = worst[np.argsort(short[worst])[:MOST_ROWS]]
    if len(worst):
        corners = surface.vertices[surface.triangles[worst]]
        slopes = cross(heading[worst, None], corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]) / 2
        system.add_rows(surface.triangles[worst], slopes, short[worst], weight * FACING.weight / typical)


def _guard_walls(system: FigureSystem, weight: float) -> None:
    """The normals are held still, so that a thin wall thickens and does not merely turn."""
    surface, pairs = system.model.coarse, system.model.mesh.coarse.opposites
    across, apart = (each[pairs[:, 0]] - each[pairs[:, 1]] for each in (surface.normals, surface.vertices))
    short = dot(across, apart) / 2 - WALLS.margin * np.median(system.model.spoke_lengths)
    thin = (short < 0) & (dot(across, across) > 3)  # the two walls, not the two sides of a crest
    system.add_rows(pairs[thin], across[thin, None] * [[0.5], [-0.5]], short[thin], weight * WALLS.weight)


def _guard_spokes(system: FigureSystem, weight: float) -> None:
    model, pairs = system.model, system.model.figure.wiring.bisected
    lengths, directions = model.spoke_lengths, model.spoke_directions
    short = lengths - LENGTH.margin * np.median(lengths)
    _lengthen(system, np.arange(len(short))[:, None], directions, short, weight * LENGTH.weight)
    sums = directions[pairs].sum(axis=1)
    short = (norm(sums) - OPENING.margin) * lengths[pairs[:, 0]]
    _lengthen(system, pairs, sums, short, weight * OPENING.weight)


def _lengthen(system: FigureSystem, spokes: Array, directions: Array, short: Array, weight: float) -> None:
    """Lengthen along a direction the sum of each row of one atom's spokes (k, m), if it falls short."""
    if (short < 0).any():
        spokes, directions, count = spokes[short < 0], unit(directions[short < 0]), spokes.shape[1]
        points = np.column_stack([spokes, system.model.mesh.hub_points[spokes[:, 0]]])
        slopes = np.append(np.ones(count), -count)[:, None] * directions[:, None]
        system.add_rows(points, slopes, short[short < 0], weight)
