"""Taking a boundary through a click, with all of the leak or the missed lobe that the click is about."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm, unit
from mreps.editing.click import Click
from mreps.editing.mistake import Mistake
from mreps.imaging.depths import on_box, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Grid, Volume
from mreps.learning.lattice import around

CORE = (0.17, 0.6)  # the SD of what always follows the click: in lengths, plus voxels
DEEPEST = (0.2, 0.07)  # radii: the most that this core grows and cuts; a channel goes on from there
CHANNEL = 0.07  # radii: the radius of its mouth
BEND = 0.4  # radii: a far pull passes the click no further than a wall with this radius of curvature
SEVERED = 1.25  # lengths of the pull: a click is at the worst of its mistake, so no boundary moves further
SHARES = (1.0, 0.6, 0.0)  # of a cut, tried in turn until that holds


def pulled(depth: Volume, mistakes: Sequence[Mistake]) -> Volume:
    """Return an organ's depth with a click's mistakes mended. One that is mended already is passed over."""
    for mistake in mistakes:
        left = depth.sample(mistake.click.point[None])[0] * (1 if mistake.cuts else -1)
        if mistake is mistakes[0] or left > mistake.click.voxel_mm / 2:
            depth = _mended(depth, mistake)
    return depth


def _mended(depth: Volume, mistake: Mistake) -> Volume:
    for share in SHARES:
        whole = solid(_moved(depth, mistake, _shifts(mistake, share)))
        if whole and not (mistake.cuts and severs(depth, whole, mistake.click, mistake.length_mm)):
            return whole
    return depth


def severs(before: Volume, after: Volume, click: Click, length_mm: float) -> bool:
    """Whether a cut takes away a part that lies further from the rest than the click's own mistake does."""
    surface = click.organ.surface
    under = surface.vertices[click.some] - 0.4 * click.voxel_mm * surface.normals[click.some]
    lost = under[(before.sample(under) > 0) & (after.sample(under) <= 0)]
    if not len(lost):
        return False
    limit = SEVERED * length_mm
    part = after.cropped(after.grid.box(lost, limit))
    inside = part.array > 0
    left = part.grid.world(np.argwhere(inside & ~ndimage.binary_erosion(inside)))
    return bool(cKDTree(left, balanced_tree=False).query(lost, eps=0.1)[0].max() > limit)


def _shifts(mistake: Mistake, share: float) -> Array:
    """Return how far the boundary moves at each cell."""
    click, depths, length, (along, aside) = mistake.click, mistake.depths, mistake.length_mm, mistake.place
    apart = length * np.hypot(along, aside)
    shifts = share * mistake.shifts * np.clip(3 - 3 * apart / mistake.reach_mm, 0, 1)
    if mistake.far:
        bend = (aside * length) ** 2 / (2 * BEND * click.radius_mm)
        shifts = np.minimum(shifts, np.maximum(depths + along * length + bend, 0))
    else:
        left = float(_on_cells(mistake, depths - shifts).sample(click.point[None])[0])
        lacking = min(left, DEEPEST[mistake.cuts] * click.radius_mm + click.voxel_mm)
        squares = aside**2 + (along - along.clip(0, lacking > 0)) ** 2
        width_mm = CORE[0] * min(length, click.radius_mm / 2) + CORE[1] * click.voxel_mm
        core = np.exp(-0.5 * squares * (length / width_mm) ** 2)
        shifts = np.maximum(shifts + lacking * np.maximum(core - 0.05, 0) / 0.95, 0)
    if len(held := click.held[norm(click.held - click.point) > click.voxel_mm]):
        some = np.flatnonzero(shifts)
        to_held = cKDTree(held).query(mistake.points[some])[0] / np.minimum(apart[some] + 1e-9, length)
        shifts[some] *= np.clip(1.5 * to_held - 0.5, 0, 1)
    return shifts


def _moved(depth: Volume, mistake: Mistake, shifts: Array) -> Volume:
    click, depths, cells = mistake.click, mistake.depths, mistake.grid.spacing
    moved = mistake.points[(shifts > 0) & (depths < shifts) & (depths > -cells.max())]
    wanted = around(
        depth.grid, np.vstack([moved, click.point, mistake.foot]), 3 * click.voxel_mm + cells.min()
    )
    if not mistake.cuts:
        start = np.rint(depth.grid.index(wanted.index_to_world[:3, 3])).astype(int)
        depth = on_box(depth, start.clip(None, 0), np.maximum(start + wanted.shape, depth.grid.shape))
    sign = np.float32(1 if mistake.cuts else -1)
    box, values = depth.grid.box(wanted.corners), sign * depth.array
    shift, left = (
        averaged(_on_cells(mistake, each), depth.grid.cropped(box)).array
        for each in (shifts, depths - shifts)
    )
    share = np.clip(shift / (2 * cells.min()), 0, 1)  # a slight shift keeps the wall's detail
    values[box] = np.minimum(values[box], share * left + (1 - share) * (values[box] - shift))
    if not mistake.far and depth.with_array(values).sample(click.point[None])[0] > click.voxel_mm / 2:
        box = depth.grid.box(np.stack([click.point, mistake.foot]), 0.3 * click.radius_mm)
        values[box] = np.minimum(values[box], _outside_channel(mistake, depth.grid.cropped(box)))
    return depth.with_array(sign * values)


def _outside_channel(mistake: Mistake, grid: Grid) -> Array:
    """Return the distance from a narrow cone that reaches the click, as a vessel's cleft would."""
    click, length, way = mistake.click, mistake.length_mm, unit(mistake.foot - mistake.click.point)
    tip = float(min(0.9 * click.voxel_mm, length / 2))
    base = max(min(0.4 * length, CHANNEL * click.radius_mm), tip)
    away = grid.world(np.moveaxis(np.indices(grid.shape), 0, -1)) - click.point
    along = (away @ way).clip(tip, length)
    return norm(away - along[..., None] * way) - np.interp(along, (tip, length), (tip, base))


def _on_cells(mistake: Mistake, values: Array) -> Volume:
    return Volume(values.reshape(mistake.grid.shape), mistake.grid.index_to_world)
