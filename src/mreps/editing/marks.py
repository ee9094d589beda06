"""Checking new marks, and giving up the parts of earlier ones that they contradict."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array, dot, norm
from mreps.base.errors import InputError
from mreps.fitting.drawing import points_along, sections_of
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Grid
from mreps.segmentation.result import OrganResult

FARTHEST = 1.5  # organ sizes between a mark and the boundary
FARTHEST_MM = 15.0  # allowed however small the organ


def clicks(points: Array) -> tuple[Contour, ...]:
    """Return each point as an open contour of its own."""
    points = np.atleast_2d(np.asarray(points, float))
    if points.shape[1:] != (3,) or not np.isfinite(points).all():
        raise InputError("Each point of an edit must be three finite numbers: x, y and z in LPS mm.")
    return tuple(Contour(point[None], closed=False) for point in points)


def require_near(marks: Sequence[Contour], name: str, organ: OrganResult, grid: Grid) -> None:
    """Refuse marks that cannot be meant for this organ of this image."""
    for mark in marks:
        apart = organ.surface.tree.query(mark.points)[0]
        what = "The point" if len(mark.points) == 1 else "The contour through"
        place = place_of(mark.points[apart.argmax()])
        if not grid.contains(mark.points).any():
            raise InputError(
                f"{what} ({place}) lies outside the image. Check that it was placed on this image, "
                "and that LPS and RAS are not confused."
            )
        if apart.max() > max(FARTHEST * organ.model.size_mm, FARTHEST_MM):
            raise InputError(
                f"{what} ({place}) lies {apart.max():.0f} mm from the boundary of the {name}, too far for an "
                "edit. Check the organ; if it is that far out, segment it again from contours."
            )


def place_of(point: Array) -> str:
    return ", ".join(f"{value:.1f}" for value in point)


def superseded_by(marks: Sequence[Contour], organ: OrganResult, grid: Grid) -> Callable[[Array], Array]:
    """Return a test of which earlier points cannot hold beside the new marks.

    Those lie in a plane that has been redrawn whole, or on a piece of boundary that a mark moves
    further than they are from it.
    """
    surface, points = organ.surface, np.concatenate([mark.points for mark in marks])
    heights, feet = surface.heights(points)
    moving = np.abs(heights) > grid.spacing.min() / 2
    misses, normals = np.abs(heights[moving]), surface.normals[feet[moving]]
    feet = points[moving] - heights[moving, None] * normals

    def test(earlier: Array) -> Array:
        facing = dot(surface.normals[surface.tree.query(earlier)[1], None], normals) > 0
        found = (facing & (norm(earlier[:, None] - feet) < misses + grid.spacing.min() / 2)).any(axis=1)
        for section in sections_of(marks):
            within = np.abs(earlier @ section.normal - section.height) < grid.spacing.min() / 2
            found |= within & within.all()
        return found

    return test


def without(organ: OrganResult, superseded: Callable[[Array], Array], step_mm: float) -> OrganResult:
    """Return the organ with only those parts of its contours and edits that still hold."""
    dense = {mark: points_along(mark, step_mm) for mark in organ.marks}
    gone = {mark: superseded(points) for mark, points in dense.items()}
    for section in sections_of(organ.marks):  # its other contours no longer give the whole section
        if not any(gone[mark].any() for mark in section.contours):
            for mark in section.contours:
                del gone[mark]

    def left(marks: Sequence[Contour]) -> tuple[Contour, ...]:
        parts = (
            _open_runs(dense[mark], ~gone[mark], mark.closed) if mark in gone else [mark] for mark in marks
        )
        return tuple(piece for part in parts for piece in part)

    edits = tuple(replace(edit, marks=left(edit.marks)) for edit in organ.edits)
    return replace(organ, contours=left(organ.contours), edits=edits)


def _open_runs(points: Array, kept: Array, closed: bool) -> list[Contour]:
    """Return each unbroken run of the kept points as an open contour."""
    if closed:
        points, kept = (np.roll(values, -kept.argmin(), axis=0) for values in (points, kept))
    bounds = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    return [Contour(points[start:stop], closed=False) for start, stop in bounds]
