"""Finding protrusions, indentations and separate pieces where a host figure misses its labels.

Each deep miss of the boundary is a candidate. One that recurs across the cases, at one place relative to the
host, gets a figure. In each case that figure is first fitted to the missed region alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, bounds, dot, norm
from mreps.fitting.rough import first_model, rough_model
from mreps.fitting.seed import SLAB_ATOMS, choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.target import Target
from mreps.imaging.masks import padded
from mreps.imaging.transforms import about, procrustes
from mreps.imaging.volume import Volume
from mreps.medial.mrep import MRep
from mreps.shape.following import carrying

DEEP = (5, 0.1)  # the least depth of a miss that is worth a figure: in voxels, and of the host's size
SHALLOW = 0.35  # of that depth: where a miss begins
OVERLAP = 0.4  # of that depth: how far a subfigure reaches past its host's boundary
MOST_CASES = 30  # that vote on a site
LEAST_VOTES = (0.35, 0.15)  # the share of the cases that must have a miss, or a separate piece
LEAST_ATOMS = 21
HIDDEN_TRUST = 0.05
LEAST_CLOSENESS = 0.2  # of a miss to a site, by a Gaussian
LEAST_VOLUME = 0.0005  # of a subfigure, as a share of the organ


@dataclass(frozen=True, eq=False)
class Miss:
    """A connected stretch of a mask's boundary that lies deep inside or outside a model."""

    points: Array
    indentation: bool  # whether it lies inside
    depth: float  # the greatest, over the least that is worth a figure
    cost: float  # the integral of the squared depth, mm⁴
    centre: Array
    apart: bool  # whether it is a whole piece

    @property
    def size_mm(self) -> float:
        return float(np.sqrt(self.points.var(axis=0).sum()))


def deep_mm(target: Target, model: MRep) -> float:
    return max(DEEP[0] * target.voxel_mm, DEEP[1] * model.parts[0].size_mm)


def misses_of(target: Target, model: MRep) -> list[Miss]:
    """Return where a model misses its target's boundary, the most costly first."""
    boundary, own, deep = target.boundary, model.boundary, deep_mm(target, model)
    feet = own.tree.query(boundary.points)[1]
    away = boundary.points - own.points[feet]
    depths, inside = norm(away) * (boundary.trust == 1), dot(away, own.normals[feet]) < 0
    missed = np.flatnonzero(depths > SHALLOW * deep + np.sqrt(own.areas[feet]) / 4)
    link = 2 * np.sqrt(boundary.areas.mean()) + target.mask.grid.spacing.max() / 2
    i, j = cKDTree(boundary.points[missed]).query_pairs(link, output_type="ndarray").T
    alike = inside[missed[i]] == inside[missed[j]]
    graph = sparse.coo_array((np.ones(alike.sum()), (i[alike], j[alike])), (len(missed),) * 2)
    groups, found = connected_components(graph, directed=False)[1] if len(missed) else missed, []
    pieces_at = target.anatomy.pieces_at
    for group in np.unique(groups[depths[missed] > deep / 2]):
        at = missed[groups == group]
        costs = boundary.areas[at] * depths[at] ** 2
        reaches = boundary.areas[at] * np.minimum(depths[at], 2 * deep)
        centre, dent = np.average(boundary.points[at], axis=0, weights=reaches), bool(inside[at[0]])
        within = boundary.points[at] - 0.6 * target.voxel_mm * boundary.normals[at]
        apart = not dent and pieces_at(within).isdisjoint(pieces_at(model.parts[0].hubs))
        found.append(
            Miss(boundary.points[at], dent, float(depths[at].max() / deep), float(costs.sum()), centre, apart)
        )
    return sorted(found, key=lambda miss: -miss.cost)


def _best_site(models: Sequence[MRep], misses: Sequence[Sequence[Miss]]) -> tuple[int, Miss] | None:
    """Return a typical case's miss, of the kind that costs the population most, if any recurs deep enough."""
    voters = np.unique(np.linspace(0, len(models) - 1, MOST_CASES).astype(int))
    host = models[0].parts[0]
    every = [(case, miss) for case in voters for miss in misses[case]]
    if not any(miss.depth > 1 for _, miss in every):
        return None
    maps = {case: carrying(models[case].parts[0], host) for case in voters}
    centres = np.array([maps[case](miss.centre[None])[0] for case, miss in every])
    cases, best, most = np.array([case for case, _ in every]), None, 0.0
    for centre, (_, miss) in zip(centres, every, strict=True):
        if miss.depth > 1:
            scores = _scores([one for _, one in every], centres, centre, miss.size_mm, miss.indentation, host)
            votes = [np.argmax(scores * (cases == case)) for case in np.unique(cases[scores > 0])]
            votes = sorted((at for at in votes if every[at][1].depth > 1), key=lambda at: every[at][1].cost)
            least = max(LEAST_VOTES[miss.apart] * len(voters), min(2, len(voters)))
            if len(votes) >= least and (gain := np.sqrt(scores[votes]).sum()) > most:
                best, most = every[votes[len(votes) // 2]], gain
    return best


def next_subfigure(
    targets: Sequence[Target], models: Sequence[MRep], misses: Sequence[Sequence[Miss]]
) -> tuple[MRep, MRep] | None:
    """Return a typical case's host, and a new figure for its worst recurring miss, if that is of any size."""
    if not (site := _best_site(models, misses)):
        return None
    target, model, miss = targets[site[0]], models[site[0]], site[1]
    region = _region(target, model, miss)
    if not region or region.mask.array.sum() < LEAST_VOLUME * target.mask.array.sum():
        return None
    spine, share = Spine.of(region.rough), region.boundary.areas.sum() / model.parts[0].coarse.areas.sum()
    atoms = int(np.clip(1.2 * SLAB_ATOMS * np.sqrt(share), LEAST_ATOMS, SLAB_ATOMS))
    figure = replace(choose_figure([spine], "auto", atoms), indentation=miss.indentation)
    return model.parts[0], first_model(region, spine, figure)


def extended(
    target: Target, model: MRep, misses: Sequence[Miss], host: MRep, subfigure: MRep
) -> tuple[MRep, list[Miss]]:
    """Return a model with one more figure, and what it still misses.

    The figure corresponds to another case's subfigure on its host, and is fitted to the miss at its place.
    If there is none, it is kept small and hidden.
    """
    own = model.parts[0]
    carried = subfigure.transformed(procrustes(subfigure.tips, carrying(host, own)(subfigure.tips)))
    centres, centre = np.reshape([miss.centre for miss in misses], (-1, 3)), carried.tips.mean(axis=0)
    scores = _scores(misses, centres, centre, carried.size_mm, subfigure.figure.indentation, own)
    region = _region(target, model, misses[int(scores.argmax())]) if scores.any() else None
    added = rough_model(region, carried, {}) if region else _hidden(subfigure, host, own)
    model = MRep.joined([*model.parts, added])
    return model, misses_of(target, model)


def _scores(
    misses: Sequence[Miss], centres: Array, site: Array, size_mm: float, indentation: bool, host: MRep
) -> Array:
    """Return each miss's cost, faded with its distance from a site; nought if far, or of the other kind."""
    tolerance = 0.6 * size_mm + 0.1 * host.size_mm + 0.15 * norm(site - host.tips.mean(axis=0))
    closeness = np.exp(-0.5 * (norm(centres - site) / tolerance) ** 2)
    costs = np.array([miss.cost * (miss.indentation == indentation) for miss in misses])
    return costs * closeness**2 * (closeness > LEAST_CLOSENESS)


def _region(target: Target, model: MRep, miss: Miss) -> Target | None:
    """Return what a subfigure should fill: the missed voxels, continued through the model's boundary.

    Only the stretch of its boundary that was missed is trusted. The rest will be hidden.
    """
    deep, grid = deep_mm(target, model), target.mask.grid
    reach = (SHALLOW + OVERLAP) * deep
    (least, most), margin = bounds(grid.index(miss.points)), reach / grid.spacing + 1
    box = grid.cropped(
        tuple(map(slice, np.floor(least - margin).astype(int), np.ceil(most + margin).astype(int) + 1))
    )
    allowed = (target.mask.resampled(box, order=0, outside=0).array > 0) != miss.indentation
    depths = model.signed_distance(box, reach).array * (1 if miss.indentation else -1)
    cores, _ = ndimage.label(allowed & (depths > SHALLOW * deep), np.ones((3, 3, 3)))
    cells = np.floor(box.index(miss.points)).astype(int)
    touched = np.concatenate([cores[tuple(each.T)] for each in (cells, cells + 1)])
    if not touched.any():
        return None
    apart = ndimage.distance_transform_edt(cores != np.bincount(touched[touched > 0]).argmax(), grid.spacing)
    grown, _ = ndimage.label(
        allowed & (apart < reach) & ((depths < SHALLOW * deep) | (apart < reach / 2)), np.ones((3, 3, 3))
    )
    inside = grown == grown.flat[apart.argmin()]
    if inside.sum() < 8:
        return None
    region = Target.of_clean(
        padded(Volume(ndimage.binary_fill_holes(inside), box.index_to_world), np.full((3, 2), 3))
    )
    missed = (
        cKDTree(miss.points).query(region.rough.points)[0]
        < SHALLOW * deep + region.dilation_mm + target.voxel_mm
    )
    return replace(region, rough=replace(region.rough, trust=np.where(missed, 1, HIDDEN_TRUST)))


def _hidden(subfigure: MRep, host: MRep, own: MRep) -> MRep:
    """Return a subfigure of `host`, carried to the host `own` and shrunk so that it changes nothing there.

    It lies within the nearest atom or, if an indentation, just off the boundary. That place is chosen on
    `host`, so it corresponds across the cases: otherwise its scatter would pass for variation of shape.
    """
    centre = subfigure.tips.mean(axis=0)
    atom = np.argmin(norm(host.hubs - centre) - 2 * host.radii)
    place, radius = own.hubs[atom], 0.6 * min(own.radii[atom], subfigure.size_mm)
    if subfigure.figure.indentation:
        vertex = norm(host.coarse.vertices - centre).argmin()
        place = own.coarse.vertices[vertex] + 1.5 * radius * own.coarse.normals[vertex]
    turn = procrustes(host.tips, own.tips, scale=False)[:3, :3]
    return subfigure.transformed(about(turn * radius / norm(subfigure.tips - centre).max(), centre, place))
