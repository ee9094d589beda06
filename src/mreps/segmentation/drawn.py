"""Weighing a drawing against the image: where it places the prior, and what of it cannot be meant."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm
from mreps.fitting.drawing import Drawing, points_along, sections_of
from mreps.imaging.depths import moments
from mreps.imaging.marks import Contour
from mreps.imaging.sections import enclosed
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.checks import place_in_words

DAB = 0.5  # of the widest contour's width: a wider one is never taken for a slip
STRAY = 1.2  # radii from the organ, from which a contour is not of it
ELSEWHERE = 0.1  # the share of the drawn area in the organ, below which the drawing is of something else
MISSED_VOXELS = 2  # a contour missed by more gets a note


def shift_to(model: MRep, contours: Sequence[Contour]) -> Array:
    """Return the shift that brings an m-rep to contours; a single one that lies near moves nothing."""
    points = np.concatenate([contour.points for contour in contours])
    if len(sections_of(contours)) > 1:
        return (points.min(axis=0) + points.max(axis=0) - model.tips.min(axis=0) - model.tips.max(axis=0)) / 2
    away = points.mean(axis=0) - model.tips.mean(axis=0)
    return away * max(1 - model.size_mm / max(float(norm(away)), 1e-9), 0)


def without_dabs(
    contours: Sequence[Contour], organ: Volume | None
) -> tuple[tuple[Contour, ...], list[Array]]:
    """Return the contours less any small one that lies far from the organ, and the places of those.

    `organ` is the depth in it by the image alone. Without that, a dab is far from every other contour.
    """
    widths = np.array([norm(np.ptp(contour.points, axis=0)) for contour in contours])
    small = (widths < DAB * widths.max()) & [contour.closed for contour in contours]
    if organ is None:
        paths = [points_along(contour, widths.max() / 40 + 1e-6) for contour in contours]
        shared = {
            id(one)
            for section in sections_of(contours)
            if len(section.contours) > 1
            for one in section.contours
        }
        large = cKDTree(
            np.concatenate([path for path, is_small in zip(paths, small, strict=True) if not is_small])
        )
        far = [
            id(one) in shared and large.query(path)[0].min() > widths.max()
            for one, path in zip(contours, paths, strict=True)
        ]
    else:
        inside, radius = cKDTree(organ.grid.world(np.argwhere(organ.array > 0))), moments(organ)[1]
        far = [inside.query(contour.points)[0].min() > STRAY * radius for contour in contours]
    stray = small & far
    if (far & ~small).any() or 2 * stray.sum() >= len(contours):
        return tuple(contours), []
    pairs = list(zip(contours, stray, strict=True))
    return tuple(one for one, gone in pairs if not gone), [
        one.points.mean(axis=0) for one, gone in pairs if gone
    ]


def dab_notes(places: Sequence[Array]) -> tuple[str, ...]:
    return tuple(f"A stray contour at {place_in_words(at)} was left out." for at in places)


def missed_notes(surface: Surface, contours: Sequence[Contour], scan: Grid) -> tuple[str, ...]:
    """Return a note if a boundary passes far from any of its contours."""
    voxel = float(np.cbrt(scan.voxel_mm3))
    worst = np.abs(surface.heights(Drawing.of(contours, voxel, scan).points)[0]).max()
    note = f"One smooth organ cannot follow every contour: it misses one by {worst:.1f} mm."
    return (note,) if worst > MISSED_VOXELS * voxel else ()


def share_inside(contours: Sequence[Contour], organ: Volume) -> float:
    """Return the share of the drawn area that lies in a solid; without closed contours, 1."""
    found: list[Array] = []
    for section in sections_of(contours):
        points = np.concatenate([contour.points for contour in section.contours])
        pairs = points[np.random.default_rng(0).integers(len(points), size=(2, 200))]
        tried = pairs[0] + np.linspace(0.2, 0.8, 200)[:, None] * (pairs[1] - pairs[0])
        tried = tried[enclosed(section.contours, tried, section.normal)]
        found.append(organ.grid.contains(tried) & (organ.sample(tried) > 0))
    return float(np.concatenate(found).mean()) if sum(map(len, found)) else 1.0


def without_tunnel(contours: Sequence[Contour]) -> tuple[tuple[Contour, ...], tuple[str, ...]]:
    """Drop the holes if most sections have one. An m-rep may have a dent, but no tunnel."""
    holes = [
        [contour for contour, hole in zip(section.contours, section.holes(), strict=True) if hole]
        for section in sections_of(contours)
    ]
    if 2 * sum(map(bool, holes)) <= len(holes):
        return tuple(contours), ()
    dropped = {hole.points.tobytes() for some in holes for hole in some}
    kept = tuple(contour for contour in contours if contour.points.tobytes() not in dropped)
    return kept, ("The holes in the contours were filled: the organ is modelled as a solid.",)


def drawn_overlaps(
    contours: Mapping[str, Sequence[Contour]], depths: Mapping[str, Volume]
) -> tuple[tuple[str, str], ...]:
    """Return the pairs of organs of which one is drawn well into the other."""
    return tuple(
        (name, other)
        for name, drawn in contours.items()
        for other, depth in depths.items()
        if other != name and sections_of(drawn) and share_inside(drawn, depth) > ELSEWHERE
    )
