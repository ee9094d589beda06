"""Find the deformation between two days, from coarse lattices to fine."""

from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array, bounds
from mreps.imaging.registration.images import values_at
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.mechanics import fields
from mreps.mechanics.elasticity import Body
from mreps.mechanics.images import Detail, boniness
from mreps.mechanics.organs import Organ, moments

LEVELS = ((4, 6, 30), (2, 8, 25), (1, 5, 15))  # cells' size in the finest's; rounds; steps in each
CELLS = 8  # in the radius of the smallest organ
MOST_NODES = 160_000
REACH = 1.5  # of the body beyond the organs, in the radius of the largest
BONE = 300.0  # its modulus, over soft tissue's
BOUNDARY, PAIRS, IMAGES = 200.0, 60.0, 20.0  # the stiffness of each kind of spring


def lattice_for(organs: Sequence[Organ], within: Grid | None = None) -> Grid:
    """Return the finest lattice: round the organs, and not far beyond an image."""
    surfaces = [surface for organ in organs for surface in (organ.fixed, organ.moving)]
    radii = [float(np.sqrt(5 / 3 * np.trace(moments(surface)[1]))) for surface in surfaces]
    least, most = bounds(np.concatenate([surface.vertices for surface in surfaces]))
    low, high = least - REACH * max(radii), most + REACH * max(radii)
    if within is not None:
        first, last = bounds(np.concatenate([within.corners, [least, most]]))
        low, high = np.maximum(low, first - max(radii) / 2), np.minimum(high, last + max(radii) / 2)
    spacing = max(min(radii) / CELLS, float(np.cbrt(np.prod(high - low) / MOST_NODES)))
    cells = LEVELS[0][0] * np.ceil((high - low) / spacing / LEVELS[0][0] - 0.25).clip(2)
    return Grid(tuple(cells + 1), affine(np.eye(3) * spacing, (low + high - cells * spacing) / 2))


def deformation(
    finest: Grid, organs: Sequence[Organ], images: tuple[Volume, Volume] | None = None, ct: bool = False
) -> Array:
    """Return the field, in cells. All lies in one world, and the images are `prepared`."""
    field, views = None, [_shown(organ, images) for organ in organs]
    for factor, rounds, steps in LEVELS:
        shape = tuple((np.array(finest.shape) - 1) // factor + 1)
        lattice = Grid(shape, finest.index_to_world @ affine(np.eye(3) * factor))
        field = np.zeros((3, *shape), np.float32) if field is None else fields.refined(field)
        detail = images and Detail.of(*images, lattice, ct)
        body = Body(_modulus(lattice, organs, images[0] if images and ct else None))
        for number in range(rounds):
            springs = [detail.springs(field, IMAGES)] if detail else []
            starting = factor == LEVELS[0][0] and number < rounds // 2
            for organ, shown in zip(organs, views, strict=True):
                if starting or (organ.corresponds and not detail):
                    springs.append(organ.pairs.springs(lattice, field, factor * PAIRS))
                if not starting:
                    springs.append(organ.springs(lattice, field, factor * BOUNDARY, shown))
            field = body.settled(field, springs, steps)
        field = fields.unfolded(field)
    assert field is not None
    return field


def _shown(organ: Organ, images: tuple[Volume, Volume] | None) -> tuple[Array, Array]:
    first, second = (
        np.isfinite(values_at(images[day], np.eye(4), points)) if images else np.ones(len(points), bool)
        for day, points in enumerate((organ.fixed.vertices, organ.moving.vertices))
    )
    return first, second


def _modulus(lattice: Grid, organs: Sequence[Organ], ct: Volume | None) -> Array:
    """Return each cell's, at its first node. What is bright within an organ is contrast, and no bone."""
    if ct is None:
        return np.ones(lattice.shape, np.float32)
    cells = Grid(lattice.shape, lattice.index_to_world @ affine(shift=np.full(3, 0.5)))
    bone = boniness(ct, cells)
    for organ in organs:
        bone[organ.fixed.offset(np.full(len(organ.fixed.vertices), 2.0)).fill(cells).array] = 0
    return (BONE**bone).astype(np.float32)
