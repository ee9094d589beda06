"""A user's contours and points, and the term that takes a boundary through them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, unit
from mreps.fitting.system import System, Term
from mreps.imaging.marks import Contour
from mreps.imaging.sections import enclosed
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid
from mreps.medial.mesh import Mesh

SAME_PLANE_MM = 0.02
MOST_POINTS = 1200


@dataclass(frozen=True, eq=False)
class Section:
    """All the closed contours of one plane."""

    normal: Array
    height: float  # along the normal
    contours: tuple[Contour, ...]

    def holes(self) -> list[bool]:
        """For each contour, whether it lies inside an odd number of the others."""
        firsts = np.array([contour.points[0] for contour in self.contours])
        within = np.array([enclosed([contour], firsts, self.normal) for contour in self.contours])
        return ((within.sum(axis=0) - within.diagonal()) % 2 == 1).tolist()


def sections_of(contours: Sequence[Contour]) -> list[Section]:
    """Group the closed contours by plane. One that is given twice counts once."""
    closed = {contour.points.tobytes(): contour for contour in contours if contour.closed}
    planes, groups = np.empty((0, 5)), list[list[Contour]]()  # a plane: its normal, height and unevenness
    for contour in closed.values():
        normal = contour.normal
        heights = contour.points @ normal
        apart = np.abs(contour.points @ planes[:, :3].T - planes[:, 3]).max(axis=0)
        same = np.flatnonzero(apart < SAME_PLANE_MM + planes[:, 4] + np.ptp(heights))
        if len(same):
            groups[same[0]].append(contour)
        else:
            planes = np.vstack([planes, [*normal, heights.mean(), np.ptp(heights)]])
            groups.append([contour])
    return [
        Section(plane[:3], float(plane[3]), tuple(group)) for plane, group in zip(planes, groups, strict=True)
    ]


class Misses(NamedTuple):
    """Each vertex should move by minus its size along its direction."""

    vertices: Array
    directions: Array
    sizes: Array


@dataclass(frozen=True, eq=False)
class Drawing:
    """Points known to lie on the boundary."""

    points: Array  # (n, 3), evenly spaced along each contour
    outward: Array  # (n, 3) in the contour's plane; zero for open contours and single points
    section: Array  # (n,) index into `sections`, or -1
    sections: tuple[Section, ...]
    step_mm: float
    field_of_view: Grid

    @classmethod
    def of(cls, contours: Sequence[Contour], step_mm: float, field_of_view: Grid) -> "Drawing":
        """Sample contours, except where they follow the image's edge. One with a single point is a click."""
        step_mm = max(step_mm, sum(_run(contour)[1][-1] for contour in contours) / MOST_POINTS)
        sections, parts = sections_of(contours), []
        for number, section in enumerate(sections):
            for contour, hole in zip(section.contours, section.holes(), strict=True):
                points = points_along(contour, step_mm)
                side = np.cross(np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0), section.normal)
                anticlockwise = dot(side, points - points[0]).sum() > 0
                side = unit(side if anticlockwise != hole else -side)
                seen = field_of_view.contains(points + 0.1 * step_mm * side)
                parts.append((points[seen], side[seen], np.full(seen.sum(), number)))
        for points in (points_along(contour, step_mm) for contour in contours if not contour.closed):
            parts.append((points, np.zeros_like(points), np.full(len(points), -1)))
        points, outward, numbers = (np.concatenate(column) for column in zip(*parts, strict=True))
        return cls(points, outward, numbers, tuple(sections), step_mm, field_of_view)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points)

    def gaps(self, surface: Surface) -> Misses:
        """Return for each point a near vertex that faces its way, and the direction and size of the miss."""
        apart, candidates = surface.tree.query(self.points, 12)
        facing = dot(surface.normals[candidates], self.outward[:, None])
        best = (apart + 4 * apart[:, -1:] * np.maximum(-facing - 0.1, 0)).argmin(axis=1)
        vertices = candidates[np.arange(len(best)), best]
        away, normals = surface.vertices[vertices] - self.points, surface.normals[vertices]
        height = dot(away, normals)
        aside = away - height[:, None] * normals
        aside *= np.maximum(1 - np.sqrt(surface.areas[vertices]) / np.maximum(norm(aside), 1e-9), 0)[:, None]
        sign = np.where(height < 0, -1.0, 1.0)
        directions = unit((np.abs(height) + 1e-9)[:, None] * normals + sign[:, None] * aside)
        return Misses(vertices, directions, sign * np.hypot(height, norm(aside)))

    def misses(self, surface: Surface, mesh: Mesh) -> Misses:
        """Return the `gaps`, and then where the boundary meets a drawn plane far from any contour there."""
        return Misses(
            *map(np.concatenate, zip(self.gaps(surface), *self._excess(surface, mesh), strict=True))
        )

    def _excess(self, surface: Surface, mesh: Mesh) -> Iterator[Misses]:
        for number, section in enumerate(self.sections):
            heights = (surface.vertices @ section.normal - section.height)[mesh.edges]
            crossed = np.flatnonzero(heights[:, 0] * heights[:, 1] < 0)[::2]
            own, ends, heights = self.points[self.section == number], mesh.edges[crossed], heights[crossed]
            if len(crossed) and len(own):
                share = heights[:, :1] / (heights[:, :1] - heights[:, 1:])
                points = (1 - share) * surface.vertices[ends[:, 0]] + share * surface.vertices[ends[:, 1]]
                vertices = np.where(share[:, 0] < 0.5, ends[:, 0], ends[:, 1])
                apart, nearest = cKDTree(own).query(points)
                far = (apart > self.step_mm) & self.field_of_view.contains(points)
                normals = surface.normals[vertices[far]]
                away = points[far] - own[nearest[far]]
                slant = np.maximum(norm(np.cross(normals, section.normal)), 0.3)
                sides = np.where(enclosed(section.contours, points[far], section.normal), -1, 1)
                yield Misses(vertices[far], normals, sides * slant * (norm(away) - self.step_mm / 2))


def through(drawing: Drawing, weight: float, reach_mm: float = np.inf) -> Term:
    """The squared distances from the drawing, each point weighing as the square of its spacing."""

    def term(system: System) -> None:
        surface = system.model.implied
        each = weight * drawing.step_mm**2 / surface.areas.sum()
        vertices, directions, sizes = drawing.misses(surface, system.model.mesh)
        system.add_distances(vertices, directions, sizes, np.full(len(sizes), each), reach_mm)

    return term


def _run(contour: Contour) -> tuple[Array, Array]:
    points = np.vstack([contour.points, contour.points[:1]]) if contour.closed else contour.points
    return points, np.concatenate([[0], np.cumsum(norm(np.diff(points, axis=0)))])


def points_along(contour: Contour, step_mm: float) -> Array:
    points, run = _run(contour)
    count = max(round(run[-1] / step_mm), 4) if contour.closed else int(np.ceil(run[-1] / step_mm)) + 1
    places = np.linspace(0, run[-1], count, endpoint=not contour.closed)
    return np.column_stack([np.interp(places, run, column) for column in points.T])
