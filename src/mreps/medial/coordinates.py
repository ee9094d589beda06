"""Object coordinates (Pizer et al., 5.4): which spoke a point lies on, and how far along it.

Spokes are interpolated to each point of the boundary's mesh, which all m-reps of one figure share.
The same coordinates therefore name corresponding points of any two such m-reps.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, freeze, norm
from mreps.base.errors import InputError
from mreps.medial.figure import Figure
from mreps.medial.mrep import MRep
from mreps.medial.subdivision import averaging, edges_of, subdivide

SEED_DEPTHS = np.array([0.03, 0.15, 0.3, 0.5, 0.7, 0.9, 1.1, 1.4, 1.8, 2.3])
TRIES = (1, 6, 40, 300)  # seeds for each point that is still unplaced
CHUNK = 200_000  # trials at once
EXACT_MM = 1e-4


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Points relative to any m-rep of one figure."""

    figure: Figure
    triangles: Array  # (n,) the boundary's triangle through which each point's spoke passes
    weights: Array  # (n, 3) where in that triangle; they sum to one
    depths: Array  # (n,) 0 on the medial sheet or axis, 1 on the boundary, more outside

    def __post_init__(self) -> None:
        freeze(self, "triangles", "weights", "depths")

    @classmethod
    def of(cls, model: MRep, points: Array) -> "Coordinates":
        """Locate points (n, 3). Far outside a hollow, where spokes have crossed, any may be chosen."""
        points = np.asarray(points, float).reshape(-1, 3)
        if not np.isfinite(points).all():
            raise InputError("Each point must be three finite numbers: x, y and z in LPS mm.")
        if model.figure.subfigures:
            return cls._of_several(model, points)
        hubs, tips = (ends[model.mesh.triangles] for ends in (feet(model), model.implied.vertices))
        seeds = (hubs.mean(axis=1) + SEED_DEPTHS[:, None, None] * (tips - hubs).mean(axis=1)).reshape(-1, 3)
        tree, faults = cKDTree(seeds, balanced_tree=False), np.full(len(points), np.inf)
        triangles, found = np.zeros(len(points), int), np.zeros((len(points), 3))
        for tries in TRIES:
            unplaced = np.flatnonzero(faults > EXACT_MM)
            for at in np.array_split(unplaced, len(unplaced) * tries // CHUNK + 1):
                level, tried = np.divmod(tree.query(points[at], tries)[1].ravel(), len(hubs))
                solved, fault = _solve(
                    hubs[tried], tips[tried], points[at].repeat(tries, 0), SEED_DEPTHS[level]
                )
                best = fault.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(at))
                triangles[at], found[at], faults[at] = tried[best], solved[best], fault[best]
        return cls(model.figure, triangles, _weights(found), found[:, 2])

    @classmethod
    def _of_several(cls, model: MRep, points: Array) -> "Coordinates":
        """Locate each point in the figure whose exposed boundary is nearest to it."""
        owners = model.mesh.owners[0]
        nearest = owners[model.exposed][model.boundary.tree.query(points)[1]]
        triangles, weights, depths = np.zeros(len(points), int), np.zeros(points.shape), np.zeros(len(points))
        for number in np.unique(nearest):
            own, found = nearest == number, cls.of(model.parts[number], points[nearest == number])
            triangles[own] = np.flatnonzero(owners[model.mesh.triangles[:, 0]] == number)[found.triangles]
            weights[own], depths[own] = found.weights, found.depths
        return cls(model.figure, triangles, weights, depths)

    def points(self, model: MRep) -> Array:
        """Return the points of an m-rep that have these coordinates."""
        if model.figure != self.figure:
            raise InputError("These m-reps have different figures. Take both from one prior or one fit.")
        hubs, tips = (self._between(ends, model) for ends in (feet(model), model.implied.vertices))
        return hubs + self.depths[:, None] * (tips - hubs)

    def _between(self, at_vertices: Array, model: MRep) -> Array:
        return np.einsum("nk,nki->ni", self.weights, at_vertices[model.mesh.triangles[self.triangles]])


def feet(model: MRep) -> Array:
    """Return for each boundary vertex the point of the medial sheet or axis from which its spoke leaves."""
    return _bilinear(model.figure) @ model.spoke_hubs


@cache
def _bilinear(figure: Figure) -> sparse.csr_array:
    """(vertices, spokes): two subdivisions without smoothing, so that a slab's two sides meet exactly."""
    quads, matrix = figure.wiring.cells, sparse.eye_array(figure.spokes, format="csr")
    for _ in range(2):
        count = matrix.shape[0]
        means = (
            averaging(np.arange(len(of))[:, None], of, (len(of), count)) for of in (edges_of(quads)[0], quads)
        )
        matrix = sparse.vstack([matrix, *(mean @ matrix for mean in means)], format="csr")
        quads = subdivide(quads)[1]
    return matrix


def _solve(hubs: Array, tips: Array, points: Array, depths: Array) -> tuple[Array, Array]:
    """Newton's method under each triangle. Return (two weights, depth), and how ill they fit there in mm."""
    found, spokes = np.column_stack([np.full((len(points), 2), 1 / 3), depths]), tips - hubs
    for step in range(7):
        corners, weights = hubs + found[:, 2, None, None] * spokes, _weights(found)[:, None]
        misses = points - (weights @ corners)[:, 0]
        if step < 6:
            slopes = np.concatenate([corners[:, :2] - corners[:, 2:], weights @ spokes], axis=1)
            normal = slopes @ slopes.transpose(0, 2, 1) + 1e-10 * np.eye(3)
            found += np.clip(np.linalg.solve(normal, slopes @ misses[..., None])[..., 0], -3, 3)
    aside = np.maximum(-weights[:, 0].min(axis=1), 0) * norm(corners[:, 0] - corners[:, 1])
    behind = np.maximum(-found[:, 2], 0) * norm(spokes[:, 0])
    return found, 100 * norm(misses) + aside + behind


def _weights(found: Array) -> Array:
    return np.column_stack([found[:, :2], 1 - found[:, :2].sum(axis=1)])
