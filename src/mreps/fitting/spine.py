"""The centre line of a shape and its sections, from points on its boundary."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, perpendiculars, unit
from mreps.imaging.boundary import Boundary

STATIONS = 24
ELONGATED = 2.6  # length over mean diameter; below it, the centre line is the principal axis


@dataclass(frozen=True, eq=False)
class Spine:
    """A curve from end to end of a shape, with frames that do not twist."""

    places: Array  # (n,) mm along the curve
    centres: Array  # (n, 3)
    frames: Array  # (n, 3, 3): rows along the curve, then two across it
    sections: Array  # (n, 2, 2): covariance of the boundary in the two directions across

    @classmethod
    def of(cls, boundary: Boundary) -> "Spine":
        some = boundary.thinned(2500)
        points, areas = some.points, some.areas
        axis = np.linalg.eigh(np.cov(points.T, aweights=areas))[1][:, -1]
        axis *= np.sign(axis[np.abs(axis).argmax()])
        curved = cls._through(points, areas, _geodesic_order(points, axis))
        if curved.slenderness > ELONGATED:
            return curved
        centre = np.average(points, axis=0, weights=areas)
        return cls._along(centre + np.linspace(-0.1, 0.1, 3)[:, None] * axis, points, areas)

    @classmethod
    def _through(cls, points: Array, areas: Array, order: Array) -> "Spine":
        stations = np.linspace(0.06, 0.94, STATIONS)[:, None]
        weights = areas * np.exp(-0.5 * ((order - stations) / 0.04) ** 2) + 1e-12
        centres = weights @ points / weights.sum(axis=1, keepdims=True)
        return cls._along(centres, points, areas)

    @classmethod
    def _along(cls, line: Array, points: Array, areas: Array) -> "Spine":
        """Extend a line to the shape's ends, and measure the sections along it."""
        stride = max(len(line) // 6, 1)
        ends, nearest = [], cKDTree(line).query(points)[1]
        for end, inner in ((0, stride), (len(line) - 1, len(line) - 1 - stride)):
            outward = unit(line[end] - line[inner])
            beyond = (points[np.abs(nearest - end) <= stride] - line[end]) @ outward
            ends.append(line[end] + outward * beyond.max(initial=1e-3))
        line = np.vstack([ends[0], line, ends[1]])
        run = np.concatenate([[0], np.cumsum(norm(np.diff(line, axis=0)))])
        places = np.linspace(0, run[-1], STATIONS)
        centres = _interpolate(places, run, line)
        tangents = unit(ndimage.gaussian_filter1d(np.gradient(centres, axis=0), 1.5, axis=0, mode="nearest"))
        sides = [perpendiculars(tangents[0])[0]]
        for tangent in tangents[1:]:
            sides.append(unit(sides[-1] - dot(sides[-1], tangent) * tangent))
        frames = np.stack([tangents, sides, np.cross(tangents, sides)], axis=1)
        station = cKDTree(centres).query(points)[1]
        across = np.einsum("pki,pi->pk", frames[station, 1:], points - centres[station])
        weights = areas * np.exp(-0.5 * ((station - np.arange(STATIONS)[:, None]) / 1.2) ** 2) + 1e-12
        sections = np.einsum("sp,pij->sij", weights, across[:, :, None] * across[:, None])
        return cls(places, centres, frames, sections / weights.sum(axis=1)[:, None, None])

    @property
    def length(self) -> float:
        return float(self.places[-1])

    @property
    def half_axes(self) -> Array:
        """The typical section's half width and half thickness."""
        middle = self.sections[STATIONS // 6 : -STATIONS // 6]
        return np.sqrt(2 * np.maximum(np.linalg.eigvalsh(middle).mean(axis=0)[::-1], 1e-6))

    @property
    def slenderness(self) -> float:
        return self.length / float(self.half_axes.sum())

    def at(self, places: Array) -> tuple[Array, Array, Array]:
        """Return the centres, frames and sections at these distances along the curve."""
        centres, frames, sections = (
            _interpolate(places, self.places, x) for x in (self.centres, self.frames, self.sections)
        )
        return centres, unit(frames), sections


def _interpolate(at: Array, places: Array, values: Array) -> Array:
    columns = [np.interp(at, places, column) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, axis=-1).reshape(len(at), *values.shape[1:])


def _geodesic_order(points: Array, axis: Array) -> Array:
    """Return each point's place from 0 to 1 between the two that lie furthest apart over the surface."""
    tree = cKDTree(points)
    for count in (10, 40, 160, len(points)):  # more neighbours bridge the gaps between pieces
        gaps, others = tree.query(points, min(count, len(points)))
        starts = np.arange(len(points) + 1, dtype=np.int32) * gaps.shape[1]  # as older SciPy needs
        graph = sparse.csr_array(
            (gaps.ravel() + 1e-9, others.ravel().astype(np.int32), starts), (len(points),) * 2
        )
        if connected_components(graph, directed=False)[0] == 1:
            break
    first = dijkstra(graph, False, int((points @ axis).argmax())).argmax()
    from_first = dijkstra(graph, False, first)
    order = from_first - dijkstra(graph, False, last := from_first.argmax())
    order *= np.sign((points[last] - points[first]) @ axis) or 1
    return (order - order.min()) / np.ptp(order)
