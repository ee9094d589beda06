"""Refusing contours that cannot be an organ's, with the cause and the remedy."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, perpendiculars
from mreps.base.errors import InputError
from mreps.fitting.drawing import sections_of
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Grid

MOST_CONTOURS = 1000
MOST_POINTS = 200_000
OFF_PLANE_MM = 1.0  # or a voxel, if that is more
LEAST_AREA = 0.1  # of a voxel's smallest face
LEAST_SEEN = 0.5  # of a contour's points must lie in the image


def check_contours(contours: Sequence[Contour], grid: Grid, organ: str, *, least: int = 1) -> None:
    """Raise InputError unless the contours are sound and, if `least` is over 1, on that many planes."""
    for count, limit, what in (
        (len(contours), MOST_CONTOURS, "contours"),
        (sum(len(contour.points) for contour in contours), MOST_POINTS, "contour points"),
    ):
        if count > limit:
            raise InputError(f"{organ} has {count:,} {what}, and the limit is {limit:,}. Give fewer slices.")
    for contour in contours:
        _check(contour, grid, organ)
    if least and not contours:
        raise InputError(f"{organ} has no contours. Draw it near each end and at its middle.")
    if least > 1 and (planes := len(sections_of(contours))) < least:
        drawn = ("no slice", "one slice only", f"{planes} slices")[min(planes, 2)]
        raise InputError(
            f"{organ} has closed contours on {drawn}, and needs at least {least}. "
            "Draw it near each end and at its middle, or use a prior."
        )


def _check(contour: Contour, grid: Grid, organ: str) -> None:
    points, voxel = contour.points, np.sort(grid.spacing)
    if points.shape[1:] != (3,) or not len(points) or not np.isfinite(points).all():
        raise InputError(f"A contour of {organ} has missing or non-finite coordinates. Draw it again.")
    index = grid.index(points)
    if np.mean(((index > -1) & (index < grid.shape)).all(axis=1)) < LEAST_SEEN:
        raise InputError(
            f"The contour of {organ} at {place_in_words(points[0])} lies outside the image, which spans "
            f"{place_in_words(grid.corners.min(axis=0))} to {place_in_words(grid.corners.max(axis=0))}. "
            "Check that it was drawn on this scan, and that LPS and RAS are not confused."
        )
    if not contour.closed:
        return
    name, normal = f"The contour of {organ} at {place_in_words(points.mean(axis=0))}", contour.normal
    if (depth := np.ptp(points @ normal)) > max(OFF_PLANE_MM, voxel[0]):
        raise InputError(f"{name} is closed, but {depth:.1f} mm out of one plane. Draw it on one slice.")
    starts = (points - points[0]) @ perpendiculars(normal).T @ [1, 1j]
    ends, least = np.roll(starts, -1), LEAST_AREA * voxel[0] * voxel[1]
    swept = np.concatenate([[0], np.cumsum(_cross(starts, ends))]) / 2
    first, second, at = _meetings(starts, ends)
    loops = swept[second] - swept[first + 1] + (_cross(at, ends[first]) + _cross(starts[second], at)) / 2
    wide = np.minimum(np.abs(loops), np.abs(swept[-1] - loops)) > least  # less is a slip of the pen
    for meeting in at[wide]:
        if _passes_over(starts - meeting, np.sqrt(least) / 10):
            place = place_in_words(
                points[0] + np.array([meeting.real, meeting.imag]) @ perpendiculars(normal)
            )
            raise InputError(f"A contour of {organ} crosses itself at {place}. Draw it as one simple loop.")
    if abs(swept[-1]) < least:
        raise InputError(f"{name} encloses no area. Draw it round the organ, or delete it.")


def _meetings(starts: Array, ends: Array) -> tuple[Array, Array, Array]:
    """Return the pairs of a polygon's sides that meet, and where. Points are complex numbers."""
    runs, middles = ends - starts, ((starts + ends) / 2).view(float).reshape(-1, 2)
    reach = np.abs(runs) * (1 + 1e-9)  # the longer side finds the shorter
    near = cKDTree(middles).query_ball_point(middles, reach)
    pairs = np.repeat(np.arange(len(near)), [len(some) for some in near]), np.concatenate(near)
    first, second = np.sort(pairs, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        along, across = (
            _cross(starts[second] - starts[first], runs[side]) / _cross(runs[first], runs[second])
            for side in (second, first)
        )
    met = (second > first + 1) & (np.abs(along - 0.5) < 0.5 + 1e-9) & (np.abs(across - 0.5) < 0.5 + 1e-9)
    return first[met], second[met], starts[first[met]] + along[met] * runs[first[met]]


def _passes_over(corners: Array, radius: float) -> bool:
    """Whether a polygon crosses itself at zero, and does not merely touch itself as a keyhole does.

    Round a crossing, the winding number takes three values.
    """
    rays = corners - radius * np.exp(1j * (np.arange(64)[:, None] + 0.1) * np.pi / 32)
    return bool(np.ptp(np.angle(np.roll(rays, -1, axis=1) * np.conj(rays)).sum(axis=1)) > 3 * np.pi)


def _cross(a: Array, b: Array) -> Array:
    return np.imag(np.conj(a) * b)


def place_in_words(point: Array) -> str:
    return "LPS ({:g}, {:g}, {:g}) mm".format(*np.rint(point) + 0.0)
