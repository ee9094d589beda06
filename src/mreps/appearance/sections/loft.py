"""A first shape from contours alone: their sections carried along a curved line, and capped."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array, norm, unit
from mreps.fitting.drawing import Section, sections_of
from mreps.imaging.marks import Contour
from mreps.imaging.masks import signed_distance
from mreps.imaging.sections import enclosed
from mreps.imaging.transforms import about
from mreps.imaging.volume import Grid

STACKED = 0.8  # the cosine above which sections count as parallel
CELLS, SPAN = 48, 2.4  # the raster of a section's form, and how many radii it reaches
CAP = 0.23  # an end's usual reach, in gaps between the last two sections
BEND = 0.7  # the share of the centres' curve, and of their slope at an end, that is believed
CENTRAL = 0.3  # of the last section's radius
_RASTER = np.moveaxis(np.mgrid[-SPAN : SPAN : CELLS * 1j, -SPAN : SPAN : CELLS * 1j], 0, -1)


def stack_frame(sections: Sequence[Section], grid: Grid) -> Array:
    """Return the rigid motion into a frame whose z runs across the most sections, and x along the voxels."""
    normals = np.array([section.normal for section in sections])
    cosines = normals @ normals.T
    alike = np.sign(cosines) * (np.abs(cosines) > STACKED)
    widths = np.array([max(norm(one.points.std(axis=0)) for one in each.contours) for each in sections])
    z = unit(alike[(np.abs(alike) @ (1 + 0.1 * widths / widths.max())).argmax()] @ normals)
    z *= np.sign(z[np.abs(z).argmax()])
    axes = unit(grid.index_to_world[:3, :3].T)
    y = unit(np.cross(z, axes[np.abs(axes @ z).round(3).argmin()]))
    return about(np.stack([np.cross(y, z), y, z]), grid.centre, np.zeros(3))


@dataclass(frozen=True, eq=False)
class Loft:
    """Sections in order of z, each split into its size, place, stretch and remaining form."""

    heights: Array  # (n,)
    radii: Array  # (n,) of the disc with the same area
    centres: Array  # (n, 2)
    stretches: Array  # (n, 2, 2), of determinant one
    forms: Array  # (n, CELLS, CELLS): the depth in the section, once it is of unit size and unstretched
    tips: Array  # (2, 3) the lowest and the highest point

    @classmethod
    def of(cls, contours: Sequence[Contour], slice_mm: float) -> "Loft":
        """Stack the sections that lie across z. Other contours only tell how far the ends reach."""
        sections = sections_of(contours)
        stacked = [section for section in sections if abs(section.normal[2]) > STACKED - 0.1]
        rows = sorted(map(_split, stacked), key=lambda row: row[0])
        rows = [row for at, row in enumerate(rows) if not at or row[0] > rows[at - 1][0] + 0.3 * slice_mm]
        heights, radii, centres, stretches, forms = (np.array(column) for column in zip(*rows, strict=True))
        across = [one.points for section in sections if section not in stacked for one in section.contours]
        partial = [contour.points for contour in contours if not contour.closed]
        ball = (radii * np.linalg.eigvalsh(stretches)[:, 0]).max() - np.ptp(heights) / 2
        line, tips = np.column_stack([centres, heights]), []
        for way in -1, 1:
            last = line[::-way][:3]
            tip = _tip(last, radii[::-way][:3], way, 0.8 * ball, slice_mm / 2)
            tip = _reached(tip, last[0], across, CENTRAL * radii[::-way][0])
            tips.append(_reached(tip, last[0], partial, 0))
        return cls(heights, radii, centres, stretches, forms, np.array(tips))

    @property
    def length(self) -> float:
        return float(self.tips[1, 2] - self.tips[0, 2])

    @property
    def caps(self) -> Array:
        """How far the tips lie beyond the lowest and the highest section."""
        return np.abs(self.tips[:, 2] - self.heights[[0, -1]])

    @property
    def size_mm(self) -> float:
        """The radius of the ball with the same volume."""
        radii = self.at(np.linspace(self.tips[0, 2], self.tips[1, 2], 20))[0]
        return float(0.75 * np.mean(radii**2) * self.length) ** (1 / 3)

    def beyond(self, z: Array) -> Array:
        """Return (2, n): how far each height lies beyond the lowest and the highest section, in caps."""
        return np.maximum([self.heights[0] - z, z - self.heights[-1]], 0) / self.caps[:, None]

    def at(self, z: Array) -> tuple[Array, Array]:
        """Return the radii and the centres at these heights. An ellipsoid's areas lie on a parabola."""
        from scipy.interpolate import CubicSpline

        weights, shares = self._weights(z), self.beyond(z)
        areas, centres = weights @ self.radii**2, weights @ self.centres
        if len(self.heights) > 2:
            spline = CubicSpline(self.heights, np.column_stack([self.radii**2, self.centres]))
            curved = spline(np.clip(z, self.heights[0], self.heights[-1]))
            areas = np.clip(curved[:, 0], 0.7 * areas, 2 * areas)
            centres += BEND * (curved[:, 1:] - centres)
        share = np.minimum(shares.sum(axis=0), 1)
        return np.sqrt(areas * (1 - share**2.5)), centres + shares.T @ (
            self.tips[:, :2] - self.centres[[0, -1]]
        )

    def inside(self, x: Array, y: Array, z: Array) -> Array:
        """Return the mask on the lattice of these coordinates."""
        (radii, centres), weights = self.at(z), self._weights(z)
        mask, points = np.zeros((len(x), len(y), len(z)), bool), np.stack(np.meshgrid(x, y, indexing="ij"))
        for at in np.flatnonzero(radii > 0):
            stretch = np.tensordot(weights[at], self.stretches, 1)
            stretch *= radii[at] / np.sqrt(np.linalg.det(stretch))
            places = np.tensordot(np.linalg.inv(stretch), points - centres[at, :, None, None], 1)
            form, cells = np.tensordot(weights[at], self.forms, 1), (places / SPAN + 1) * (CELLS - 1) / 2
            mask[:, :, at] = ndimage.map_coordinates(form, cells, order=1, cval=-1) > 0
        return mask

    def _weights(self, z: Array) -> Array:
        return np.column_stack([np.interp(z, self.heights, row) for row in np.eye(len(self.heights))])


def _tip(centres: Array, radii: Array, way: int, least_mm: float, margin_mm: float) -> Array:
    """Guess an end from the sections nearest to it: a near one, if their areas are soon to vanish."""
    depths = np.abs(centres[:, 2] - centres[0, 2])
    gap = depths[:2][-1]
    beyond = np.linspace(0, max(CAP * gap, least_mm), 30)
    areas = np.polyval(np.polyfit(depths, radii**2, len(depths) - 1), -beyond / 2)
    reach = beyond[areas < 0].min(initial=beyond[-1]) + margin_mm
    drift = BEND * (centres[0] - centres[:2][-1]) * reach / max(gap, reach)
    return centres[0] + [*drift[:2], way * reach]


def _reached(tip: Array, centre: Array, marks: Sequence[Array], central_mm: float) -> Array:
    """Move a tip to the furthest mark if that lies beyond it, or so close beneath it as to be the end."""
    points = np.concatenate([centre[None], *marks])
    shares = (points[:, 2] - centre[2]) / (tip[2] - centre[2])
    top = np.append(points[shares >= 0.9 * shares.max(), :2].mean(axis=0), points[shares.argmax(), 2])
    if shares.max() > 1.3:
        return top
    if shares.max() > 1 or (shares.max() > 0.1 and norm((top - tip)[:2]) < central_mm):
        return np.append(tip[:2], top[2])
    return tip


def _split(section: Section) -> tuple[float, float, Array, Array, Array]:
    """Return a section's height, radius, centre, stretch and form, as seen along z."""

    def holds(cells: Array) -> Array:
        return enclosed(section.contours, np.pad(cells.reshape(-1, 2), ((0, 0), (0, 1))), np.eye(3)[2])

    points = np.concatenate([contour.points[:, :2] for contour in section.contours])
    cell = np.ptp(points, axis=0) / CELLS
    cells = points.min(axis=0) + cell * (np.indices((CELLS, CELLS)).reshape(2, -1).T + 0.5)
    held = holds(cells)
    cells = cells[held] if held.any() else points
    centre, radius = cells.mean(axis=0), np.sqrt(len(cells) * cell.prod() / np.pi)
    variances, axes = np.linalg.eigh(np.cov(cells.T, bias=True) + np.diag(cell**2 / 12))
    stretch = axes * np.sqrt(variances) @ axes.T / variances.prod() ** 0.25
    inside = np.pad(holds(centre + radius * _RASTER @ stretch).reshape(CELLS, CELLS)[1:-1, 1:-1], 1)
    form = -signed_distance(inside, np.full(2, 2 * SPAN / (CELLS - 1))) if inside.any() else 1 - norm(_RASTER)
    return (section.height - centre @ section.normal[:2]) / section.normal[2], radius, centre, stretch, form
