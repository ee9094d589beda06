"""Letting each voxel near a solid's boundary say whether it is like the inside of the drawn sections."""

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import MARGIN, Evidence
from mreps.appearance.sections.profiles import ProfileMatch
from mreps.base.arrays import Array, unit
from mreps.imaging.depths import depth_of, moments, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Volume

SAY = 0.5  # what the networks' log odds count for, if they agree with the solid throughout
SURE, LEANING = 6.0, 0.15  # log odds: the most that the networks say, and what favours the inside
NEAR = 0.2  # radii from the boundary, within which that agreement is measured
REACH = 0.45  # radii: the furthest that the boundary moves in a round
ROUNDS = 3
AGAIN = (0.7, 0.055)  # another round follows one with this agreement, which changed this share of the voxels


def classified(start: Evidence, match: ProfileMatch) -> Volume:
    """Return the depth in the voxels that are likelier inside than not, by a solid and by the networks."""
    depth = start.depth
    for _ in range(ROUNDS):
        depth, agreement, changed = _round(depth, start.sd, match)
        if agreement < AGAIN[0] or changed < AGAIN[1]:
            break
    return depth


def _round(depth: Volume, sd_mm: Volume, match: ProfileMatch) -> tuple[Volume, float, float]:
    """Return the new depth, the networks' correlation with the old solid, and the share of it that changed.

    The solid's log odds grow only as the log of its depth, since its errors are long-tailed. The networks
    count by that correlation, so they hardly move an organ that looks like its neighbours.
    """
    radius, voxel = moments(depth)[1], float(depth.grid.spacing.min())
    depth = depth_of(depth, REACH * radius)
    grid, inside, apart = depth.grid, depth.array > 0, np.abs(depth.array)
    odds = 2 * np.arcsinh(depth.array / (2 * averaged(sd_mm, grid).array))
    asked = (apart < REACH * radius) & (np.abs(odds) < SAY * SURE)
    slopes = np.column_stack([each[asked] for each in np.gradient(_blurred(depth, voxel))])
    points, said = grid.world(np.argwhere(asked)), SURE * np.sign(depth.array)
    answers = match.at(points, unit(-slopes @ grid.world_to_index[:3, :3]))[0].clip(-SURE, SURE)
    said[asked] = answers * match.field_of_view.contains(points)
    said, near = _blurred(depth.with_array(said), voxel / 2), asked & (apart < max(NEAR * radius, voxel))
    agreement = max(_correlation(said[near], inside[near]), 0)
    found = solid(depth.with_array(odds + agreement * SAY * said + LEANING), near=inside) or depth
    changed = np.sum((found.array > 0) != inside) / inside.sum()
    return depth_of(found, MARGIN * voxel), agreement, float(changed)


def _correlation(first: Array, second: Array) -> float:
    """Zero where there is nothing to compare."""
    return float(unit(first - first.mean()) @ unit(second - second.mean())) if len(first) else 0.0


def _blurred(field: Volume, sd_mm: float) -> Array:
    return ndimage.gaussian_filter(field.array, sd_mm / field.grid.spacing, mode="nearest", truncate=2.5)
