"""The data terms: a whole boundary (Merck et al., 2.2), and the voxels beside it."""

from functools import cache

import numpy as np
from scipy import special

from mreps.base.arrays import Array, dot, norm, unit
from mreps.fitting.system import System, Term
from mreps.imaging.boundary import Boundary, beside
from mreps.imaging.volume import Volume
from mreps.medial.distance import nearest

SAMPLES = 7  # of the target's points, for each spoke
TURN = 0.04  # of the target's size: how far apart two points count whose normals differ by a radian
VOXELS = 50  # for each spoke, at most
SOFT = (0.25, 0.05)  # the logistic step's least width: of a voxel, and of the organ's volume over its area
DISC = 1.5  # the radius of the boundary that a vertex stands for, over the root of its area


def on_boundary(
    target: Boundary, *, weight: float = 1.0, reach_mm: float = np.inf, fine: bool = False
) -> Term:
    """The mean squared distance between the two boundaries, both ways (Merck et al., 2.2).

    Points pair with the nearest in position and normal together, so never with the opposite wall (the
    paper's Θ). Each pair counts as its target point is trusted; beyond `reach_mm` its cost grows only
    linearly. `fine` takes four times the vertices and twice the points. Hidden vertices take no part.
    """

    @cache
    def sampled(spokes: int) -> tuple[Boundary, float]:
        some = target.thinned(SAMPLES * spokes * (1 + fine))
        return some, TURN * float(np.sqrt(some.points.var(axis=0).sum()))

    def term(system: System) -> None:
        model, (some, turn_mm) = system.model, sampled(system.model.figure.spokes)
        own, exposed = (
            (model.boundary, model.exposed) if fine else (model.coarse_boundary, model.coarse_exposed)
        )
        ours, theirs = (np.hstack([each.points, turn_mm * each.normals]) for each in (own, some))
        there, back = nearest(ours, theirs), nearest(theirs, ours)
        vertices, points = np.append(np.arange(len(ours)), back), np.append(there, np.arange(len(theirs)))
        directions = unit(own.normals.take(vertices, 0) + 0.95 * some.normals.take(points, 0))
        away = own.points.take(vertices, 0) - some.points.take(points, 0)
        residuals = dot(directions, away)
        # A target point beside its vertex's disc, as on a missed spur, draws the vertex sideways too.
        aside = np.sqrt(np.abs(dot(away, away) - residuals**2))
        past = aside[len(ours) :] - DISC * np.sqrt(own.areas[back]) - turn_mm
        far, past = len(ours) + np.flatnonzero(past > 0), past[past > 0]
        across = residuals[far, None] * directions[far]
        way = across + (away[far] - across) * (past / aside[far])[:, None]
        directions[far], residuals[far] = unit(way), norm(way)
        shares = np.append(own.areas / own.areas.sum(), some.areas / some.areas.sum())
        weights = weight / 2 * shares * some.trust[points]
        system.add_distances(np.flatnonzero(exposed)[vertices], directions, residuals, weights, reach_mm)

    return term


def between_voxels(mask: Volume, weight: float) -> Term:
    """A logistic cost for the voxels beside a mask's boundary whose centres are on the wrong side.

    This is all that a label says. Boundary points say more, and so shave off thin and convex parts.
    """
    index, spacing = np.argwhere(beside(mask.array)), mask.grid.spacing
    depth_mm = 2 * mask.array.sum() / len(index) * np.cbrt(mask.grid.voxel_mm3)
    soft = max(SOFT[0] * spacing.min(), SOFT[1] * depth_mm)

    @cache
    def sampled(spokes: int) -> tuple[Array, Array]:
        some = index[np.sort(np.random.default_rng(0).permutation(len(index))[: VOXELS * spokes])]
        return mask.grid.world(some), np.where(mask.array[tuple(some.T)], 1, -1)

    def term(system: System) -> None:
        model, (centres, sides) = system.model, sampled(system.model.figure.spokes)
        own, vertices = model.boundary, model.implied.vertices
        # On a curved boundary, flat triangles and a soft step would both lose volume. Each vertex stands in
        # for a surface drawn that much towards its neighbours, which are curvature x area / 4.5 below it.
        sinking = np.minimum(0.56 + 7.4 * soft**2 / own.areas, 3)[:, None]
        points = own.points + sinking * (model.mesh.smoothing @ vertices - vertices)[model.exposed]
        feet = own.tree.query(centres)[1]
        directions = sides[:, None] * own.normals.take(feet, axis=0)
        margins = dot(directions, points.take(feet, axis=0) - centres) / soft
        short = np.logaddexp(1, -margins)  # how far one step asks it to go
        cost = 2 * weight * soft**2 * float(np.logaddexp(0, -margins).mean())
        weights = weight / len(sides) * special.expit(-margins) / short
        system.add_planes(np.flatnonzero(model.exposed)[feet], directions, -soft * short, weights, cost)

    return term
