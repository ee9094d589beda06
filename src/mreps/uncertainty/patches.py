"""Doubtful vertices grouped into a few small patches that a person can visit."""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, bounds, norm
from mreps.imaging.surface import Surface
from mreps.uncertainty.risk import REASONS, VOUCHED_MM, Risk

LARGEST, SMALLEST = 0.05, 0.002  # shares of the surface
MOST_PATCHES = 8
LEAST_DOUBT = 0.02  # below it nothing is flagged, however sure the rest is
LEAST_PEAK = 0.1  # and in a good organ, no patch that nowhere reaches this
WORST = 0.1  # the share of the surface that is listed in any organ whose verdict is not good
SIDES = (("right", "left"), ("anterior", "posterior"), ("inferior", "superior"))  # of -x +x, -y +y, -z +z


@dataclass(frozen=True, eq=False)
class Patch:
    centre: Array  # a point of the boundary
    area_mm2: float
    doubt: float  # the highest
    place: str
    reason: str
    vertices: Array


def find_patches(
    surface: Surface, risk: Risk, tolerance_mm: float, *, suspect: bool = False
) -> tuple[Patch, ...]:
    """Return the patches, first the one whose mending is expected to gain most volume."""
    doubt, errors, total = risk.beyond(tolerance_mm), risk.median_mm, surface.areas.sum()
    # What the user has cleared keeps its place among the worst, so that a review comes to an end.
    ranked = np.where(errors < 1.01 * VOUCHED_MM, 2 * errors.max(), errors)
    least = min(risk.notable_mm, np.quantile(ranked, 1 - WORST)) if suspect else risk.notable_mm
    least = max(least, np.quantile(ranked, 1 - MOST_PATCHES * LARGEST))
    left = np.flatnonzero((errors >= least) & (doubt >= LEAST_DOUBT))
    reach, found = 1.5 * np.sqrt(LARGEST * total / np.pi), list[Array]()
    while len(left) and len(found) < MOST_PATCHES:
        points, gains = surface.vertices[left], (errors * surface.areas)[left]
        some = points[:: len(left) // 150 + 1]
        squares = (some**2).sum(axis=1)[:, None] - 2 * some @ points.T + (points**2).sum(axis=1)
        apart = squares[(np.exp(-2 * squares / reach**2) @ (gains * errors[left])).argmax()]
        order = np.argsort(apart)
        order = order[(apart[order] < reach**2) & (np.cumsum(surface.areas[left[order]]) <= LARGEST * total)]
        if surface.areas[left[order]].sum() < SMALLEST * total:
            break
        found.append(np.sort(left[order]))
        left = np.delete(left, order)
    found = [at for at in found if suspect or doubt[at].max() >= LEAST_PEAK]
    found.sort(key=lambda at: -errors[at] @ surface.areas[at])
    return tuple(_patch(surface, at, doubt[at], errors[at], risk.reasons[at]) for at in found)


def _patch(surface: Surface, vertices: Array, doubt: Array, errors: Array, reasons: Array) -> Patch:
    points = surface.vertices[vertices]
    centre = points[norm(points - np.average(points, axis=0, weights=(errors / errors.max()) ** 6)).argmin()]
    low, high = bounds(surface.vertices)
    offset = (2 * centre - low - high) / (high - low) + 0.3 * surface.normals[vertices].mean(axis=0)
    axes = [
        axis for axis in np.argsort(-np.abs(offset))[:2] if abs(offset[axis]) >= 0.6 * np.abs(offset).max()
    ]
    place = " ".join(SIDES[axis][int(offset[axis] > 0)] for axis in sorted(axes))
    reason = REASONS[np.bincount(reasons, errors).argmax()]
    return Patch(centre, float(surface.areas[vertices].sum()), float(doubt.max()), place, reason, vertices)
