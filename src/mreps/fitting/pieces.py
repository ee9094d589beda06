"""Which of a mask's separate pieces and cavities its figures stand for."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, bounds, norm
from mreps.fitting.target import Target
from mreps.imaging.masks import points_in
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep

CELLS = 12  # in the radius of the ball that finds pockets
ENCLOSED = (3.3, 1.5)  # wall over mouth: of a pocket that makes an organ hollow, and of one then filled
LEAST_POCKET = 0.05  # of the organ's volume
LOST = 0.2  # of the volume
CONFIRMING_CASES = 3
UNCONFIRMED = (
    0.2,
    0.1,
)  # of the largest piece: with fewer cases, a smaller piece or cavity is taken for a slip


def confirmed(target: Target) -> Target:
    """Return a target without the small pieces and cavities that only a population could vouch for."""
    pieces, cavities = target.anatomy.pieces, target.anatomy.cavities
    return target.keeping(pieces >= UNCONFIRMED[0] * pieces.max(), cavities >= UNCONFIRMED[1] * pieces.max())


def host_place(targets: Sequence[Target]) -> Array:
    """Return where the host lies among an organ's pieces: as the largest does in the most divided case."""
    anatomy = min(
        (target.anatomy for target in targets), key=lambda each: each.pieces.max() / each.pieces.sum()
    )
    return _places(anatomy.centres, anatomy.pieces * anatomy.mask.grid.voxel_mm3)[anatomy.pieces.argmax()]


def host_place_in(model: MRep) -> Array:
    """Return the same for a model."""
    parts = [part.coarse for part in model.parts if not part.figure.indentation]
    centres, volumes = [part.vertices.mean(axis=0) for part in parts], [part.volume_mm3 for part in parts]
    return _places(np.array(centres), np.array(volumes))[0]


def host_target(target: Target, place: Array, hollow: bool) -> Target:
    """Return the target's piece that lies most as the host does, with no cavity or, if `hollow`, pocket."""
    anatomy = target.anatomy
    unlike = norm(_places(anatomy.centres, anatomy.pieces * anatomy.mask.grid.voxel_mm3) - place)
    solid, changes = anatomy.keeping(np.arange(len(unlike)) == unlike.argmin(), anatomy.cavities < 0)
    if hollow:
        solid = solid.with_array(solid.array | pockets_of(solid, ENCLOSED[1]))
    return Target.of_clean(solid, (), target.landmarks) if changes or hollow else target


def has_pocket(target: Target) -> bool:
    """Whether a target has a well enclosed hollow, of a size that matters."""
    inside = target.mask.array
    return bool(np.sum(pockets_of(target.mask, ENCLOSED[0]) & ~inside) > LEAST_POCKET * inside.sum())


def pockets_of(mask: Volume, enclosed: float) -> Array:
    """Return the voxels of the deep hollows that a ball as large as the organ cannot enter.

    A hollow counts if its wall is `enclosed` times as large as its mouth: twice, for half a sphere.
    """
    points = points_in(mask)
    radius = np.sqrt(points.var(axis=0).sum())
    cell, (low, high) = radius / CELLS, bounds(points)
    lattice = Grid.spanning(low - 1.3 * radius, high + 1.3 * radius, cell)
    inside = mask.resampled(lattice, outside=0).array > 0.5
    depths = ndimage.distance_transform_edt(ndimage.distance_transform_edt(~inside) <= CELLS) - CELLS
    hollows, count = ndimage.label((depths > 1) & ~inside)
    walls, mouths = np.zeros((2, count + 1))
    for axis, shift in product(range(3), (1, -1)):
        beyond = np.roll(np.where(inside, -1, hollows), shift, axis)
        walls += np.bincount(hollows[beyond < 0], minlength=count + 1)
        mouths += np.bincount(hollows[beyond == 0], minlength=count + 1)
    deep = np.bincount(hollows[depths > 3], minlength=count + 1) > 0
    chosen = deep & (walls > enclosed * mouths) & (np.arange(count + 1) > 0)
    if not chosen.any():
        return np.zeros_like(mask.array)
    near = ndimage.binary_dilation(chosen[hollows], iterations=2)
    return Volume(np.where(near, depths, 0), lattice.index_to_world).resampled(mask.grid).array > 0.5


def modelled(target: Target, model: MRep) -> Target:
    """Return the target without the pieces that hold no figure, and solid if none is an indentation."""
    solid = np.concatenate([part.hubs for part in model.parts if not part.figure.indentation])
    pieces = np.isin(np.arange(len(target.anatomy.pieces)), list(target.anatomy.pieces_at(solid)))
    hollow = any(part.indentation for part in model.figure.parts)
    return target.keeping(pieces | ~pieces.any(), np.full(len(target.anatomy.cavities), hollow))


def judged(labelled: Target, target: Target) -> Target:
    """Return what a fit is measured against: its target, unless that lacks a large part of the label."""
    lost = labelled.mask.array.sum() - target.mask.array.sum()
    return labelled if lost > LOST * target.mask.array.sum() else target


def _places(centres: Array, volumes: Array) -> Array:
    """Return (pieces, 4): each one's offset from the centre, in the whole's size, and its log share."""
    shares = volumes / volumes.sum()
    offsets = centres - shares @ centres
    size = np.sqrt(shares @ norm(offsets) ** 2 + 0.25 * volumes.sum() ** (2 / 3))
    return np.column_stack([offsets / size, np.log(shares)])
