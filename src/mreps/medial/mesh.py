"""The implied boundary of a figure: two subdivisions of its spoke tips, solved to pass through them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg, sparse

from mreps.base.arrays import Array
from mreps.imaging.crossing import crossing_among
from mreps.imaging.surface import Surface
from mreps.medial.figure import Figure
from mreps.medial.subdivision import averaging, edges_of, subdivide
from mreps.medial.tiles import Tiles


@dataclass(frozen=True, eq=False)
class Mesh:
    """Constant matrices of a figure. The first vertices are the tips, then the rest of `coarse`'s."""

    figure: Figure
    blend: sparse.csr_array  # (vertices, spokes): local, positive weights that sum to one
    unblend: Array  # (spokes, spokes): from tips to the control points that `blend` takes
    quads: Array

    @cached_property
    def triangles(self) -> Array:
        return np.concatenate([self.quads[:, [0, 1, 2]], self.quads[:, [0, 2, 3]]])

    @cached_property
    def coarse(self) -> "Mesh":
        """The quarter of the vertices that one subdivision makes, where they lie after both."""
        quads = self.quads[:, 0].reshape(-1, 4)
        return Mesh(self.figure, self.blend[: quads.max() + 1], self.unblend, quads)

    @cached_property
    def parts(self) -> tuple[Array, ...]:
        """Each figure's vertices, in the order of its own mesh."""
        ends = np.cumsum([part.spokes for part in self.figure.parts])
        owners = np.searchsorted(ends, self.blend.indices[self.blend.indptr[:-1]], side="right")
        return tuple(np.flatnonzero(owners == number) for number in range(len(ends)))

    @cached_property
    def owners(self) -> tuple[Array, Array]:
        """For each vertex, its figure and its number in that figure's own mesh."""
        order = np.argsort(np.concatenate(self.parts))
        numbers = [np.full(len(part), number) for number, part in enumerate(self.parts)]
        return np.concatenate(numbers)[order], np.concatenate([np.arange(len(part)) for part in self.parts])[
            order
        ]

    @cached_property
    def opposites(self) -> Array:
        """(k, 2) the vertices that a mirror swaps: in a slab, those that face each other across its sheet."""
        marks = np.random.default_rng(0).random(self.figure.spokes)
        pairs = np.column_stack(
            [np.argsort(self.blend @ each) for each in (marks, marks[self.figure.wiring.mirror])]
        )
        return pairs[pairs[:, 0] < pairs[:, 1]]

    @cached_property
    def tiles(self) -> Tiles:
        return Tiles.of(self.quads)

    def spread(self, at_tips: Array) -> Array:
        """Return `through_tips @ at_tips`, faster, and in float32 if they are."""
        blend, unblend = self._single if at_tips.dtype == np.float32 else (self.blend, self.unblend)
        return blend @ (unblend @ at_tips)

    @cached_property
    def _single(self) -> tuple[sparse.csr_array, Array]:
        return self.blend.astype(np.float32), self.unblend.astype(np.float32)

    def crossings(self, surface: Surface) -> Array:
        """Return (k, 2): the triangles that cut each other, in a surface with this mesh's triangles."""
        return crossing_among(surface, self.tiles.suspects(surface))

    @cached_property
    def through_tips(self) -> Array:
        """(vertices, spokes): the vertices as sums of the tips."""
        return self.blend @ self.unblend

    @cached_property
    def tangents(self) -> Array:
        """(spokes, 2, spokes): two tangents of the boundary at each tip, as sums of the tips."""
        rings, masks = _tangent_masks(self.quads, self.figure.spokes)
        return masks @ self.through_tips[rings]

    @cached_property
    def by_handles(self) -> Array:
        """(points, handles), float32: the vertices, tangents and hubs, as sums of the handles."""
        of_tips = np.vstack([self.through_tips, *self.tangents])
        weights = linalg.block_diag(of_tips, np.eye(self.figure.atoms)).astype(np.float32)
        return weights * (np.abs(weights) > 1e-7)

    @cached_property
    def tangent_points(self) -> Array:
        """(spokes, 2): the rows of `by_handles` that are each tip's tangents."""
        return self.blend.shape[0] + np.arange(2 * self.figure.spokes).reshape(-1, 2)

    @cached_property
    def hub_points(self) -> Array:
        """(spokes,): the row of `by_handles` that is each spoke's hub."""
        return self.tangent_points.max() + 1 + self.figure.wiring.spoke_atom

    @cached_property
    def edges(self) -> Array:
        return edges_of(self.triangles)[0]

    @cached_property
    def smoothing(self) -> sparse.csr_array:
        """Replaces each vertex's value by the mean of its own and its neighbours'."""
        return (2 * neighbour_mean(self.edges) + sparse.eye_array(self.blend.shape[0])).tocsr() / 3

    def smoothed(self, values: Array, times: int) -> Array:
        for _ in range(times):
            values = self.smoothing @ values
        return values

    @cached_property
    def nearest_spoke(self) -> Array:
        """For each vertex, the spoke that weighs most in it."""
        return self.spread(np.eye(self.figure.spokes)).argmax(axis=1)

    def gram(self, weights: Array) -> Array:
        """Return (k, spokes, spokes): W' diag(w) W for each column w of (vertices, k), W `through_tips`."""
        (first, second, products), unblend = self._products, self._single[1]
        blocks = np.zeros((weights.shape[1], *unblend.shape), np.float32)
        blocks[:, first, second] = blocks[:, second, first] = (products @ weights.astype(np.float32, "C")).T
        return unblend.T @ (blocks.reshape(-1, len(unblend)) @ unblend).reshape(blocks.shape)

    @cached_property
    def _products(self) -> tuple[Array, Array, sparse.csc_array]:
        """The pairs of spokes that meet in a vertex, and (pairs, vertices) the products of their weights."""
        entries, (vertices, spokes) = self.blend.tocoo(), self.blend.shape
        rank = np.arange(entries.nnz) - self.blend.indptr[entries.row]
        spoke, weight = np.zeros((vertices, rank.max() + 1), int), np.zeros((vertices, rank.max() + 1))
        spoke[entries.row, rank], weight[entries.row, rank] = entries.col, entries.data
        i, j = np.triu_indices(rank.max() + 1)
        products = (weight[:, i] * weight[:, j]).astype(np.float32)
        vertex, pair = np.nonzero(products)
        ends = np.sort([spoke[vertex, i[pair]], spoke[vertex, j[pair]]], axis=0)
        keys, rows = np.unique(ends[0] * spokes + ends[1], return_inverse=True)
        matrix = sparse.csc_array((products[vertex, pair], (rows, vertex)), (len(keys), vertices))
        return keys // spokes, keys % spokes, matrix


def neighbour_mean(links: Array) -> sparse.csr_array:
    """Return the matrix that gives each node of a graph the mean of its neighbours."""
    count = int(links.max()) + 1
    return averaging(links, links[:, ::-1], (count, count))


@cache
def mesh_of(figure: Figure) -> Mesh:
    once, quads = subdivide(figure.wiring.cells)
    twice, quads = subdivide(quads)
    blend = (twice @ once).tocsr()
    unblend = np.linalg.inv(blend[: figure.spokes].toarray())
    unblend[np.abs(unblend) < 1e-10] = 0  # products of tinier ones underflow in float32, which is slow
    return Mesh(figure, blend, unblend, quads)


def _tangent_masks(quads: Array, count: int) -> tuple[Array, Array]:
    """Return the neighbours (count, m) of the first vertices in order, and their cosines and sines."""
    corners = np.concatenate([np.roll(quads, -turn, axis=1) for turn in range(4)])
    corners = corners[corners[:, 0] < count]
    valence, following = (
        np.bincount(corners[:, 0]),
        {(at, one): other for at, one, _, other in corners.tolist()},
    )
    rings = np.zeros((count, valence.max()), int)
    rings[corners[:, 0], 0] = corners[:, 1]
    for place in range(1, valence.max()):
        rings[:, place] = [following[pair] for pair in enumerate(rings[:, place - 1].tolist())]
    turns = np.arange(valence.max()) / valence[:, None]
    return rings, np.stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)], 1) * (turns < 1)[:, None]
