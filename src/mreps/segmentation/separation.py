"""Drawing neighbours apart where they overlap, unless they are meant to (Pizer et al., 5.2)."""

from collections.abc import Collection
from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array
from mreps.fitting.drawing import points_along
from mreps.imaging.depths import depth_on
from mreps.imaging.volume import Volume
from mreps.segmentation.ends import trimmed
from mreps.segmentation.result import OrganResult, Result

ALLOWED = 0.3  # of a voxel: a shallower overlap is left to the masks, which give each voxel to one organ
NESTED = 0.5  # an organ with more of its boundary in another is nested; none gives up more of its volume


def separated(result: Result, *, fixed: Collection[str] = ()) -> Result:
    """Return the result with each overlap shared out: the less sure side gives way.

    Organs in `fixed`, and places that were drawn or edited, do not, so an overlap between two such stays.
    """
    organs = dict(result.organs)
    for name, other in permutations(result.organs, 2):
        if name in fixed or result.may_overlap(name, other) or (fixed and other not in fixed):
            continue
        depth = _yielded(organs[name], result.organs[name], result.organs[other], other in fixed)
        organs[name] = organs[name] if depth is None else organs[name].reshaped(depth)
    return replace(result, organs=organs)


def overlap_mm(first: OrganResult, second: OrganResult) -> float:
    """Return how deep either boundary lies in the other organ, if by over half a voxel, or else zero."""
    deepest = float(max(_sunk_mm(first, second).max(), _sunk_mm(second, first).max()))
    return deepest if deepest > second.depth.grid.voxel_mm3 ** (1 / 3) / 2 else 0.0


def _sunk_mm(organ: OrganResult, other: OrganResult) -> Array:
    """Return how deep each of an organ's vertices lies in another; zero outside."""
    vertices, depths = organ.surface.vertices, np.zeros(len(organ.surface.vertices))
    near = other.depth.grid.contains(vertices)
    limits = [-plane.beyond(vertices[near]) for plane in other.planes]
    depths[near] = np.min([other.depth.sample(vertices[near]), *limits], axis=0)
    return depths.clip(0)


def _yielded(now: OrganResult, own: OrganResult, other: OrganResult, wholly: bool) -> Volume | None:
    """Return an organ's depth once it has given way to another; None if it need not."""
    grid, depths = own.depth.grid, _sunk_mm(own, other)
    sunk = depths > ALLOWED * grid.spacing.min()
    if not sunk.any() or max(np.mean(depths > 0), np.mean(_sunk_mm(other, own) > 0)) > NESTED:
        return None
    box = grid.box(own.surface.vertices[sunk], 2 * grid.spacing.max() + depths.max())
    ours, rival = own.depth.array[box], depth_on(trimmed(other.depth, other.planes), grid.cropped(box))
    near = np.minimum(ours, rival) > -grid.spacing.max()
    points = grid.cropped(box).world(np.argwhere(near))
    give, take = _looseness(own, points), 0.0 if wholly else _looseness(other, points)
    values = np.array(now.depth.array)
    share = give / (give + take + 1e-12)
    values[box][near] = np.minimum(values[box][near], ours[near] - share * (ours[near] + rival[near]))
    return now.depth.with_array(values) if np.sum(values > 0) > NESTED * np.sum(own.depth.array > 0) else None


def _looseness(organ: OrganResult, points: Array) -> Array:
    """Return the variance of the boundary near some points, which is zero beside the user's marks."""
    variances = organ.risk.median_mm[organ.surface.tree.query(points, eps=1)[1]] ** 2
    if not organ.marks:
        return variances
    step = float(organ.depth.grid.spacing.min())
    held = cKDTree(np.concatenate([points_along(mark, step) for mark in organ.marks])).query(points)[0]
    return variances * np.clip(held / (2 * step) - 1, 0, 1)
