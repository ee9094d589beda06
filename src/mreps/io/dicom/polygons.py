"""Contours as structure sets hold them: in pieces, repeated, and with keyholes (PS3.3, C.8.8.6.3).

A keyhole is a channel of no width from an outline to a hole, which makes one contour of the two.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.imaging.marks import Contour

_DECIMALS = 3  # of a millimetre, to which two points are one
_OPENING = 0.1  # of its length, and two of its sides: the widest gap in a contour that goes round


def _keys(points: Array) -> list[tuple[float, ...]]:
    return list(map(tuple, points.round(_DECIMALS).tolist()))


def chained(pieces: Sequence[Array]) -> list[Array]:
    """Join the open lines that continue one another, whichever way each runs."""
    touching = defaultdict(list)
    for k, piece in enumerate(pieces):
        for end in _keys(piece[[0, -1]]):
            touching[end].append(k)
    lines, used = [], set()
    for k, piece in enumerate(pieces):
        if k in used:
            continue
        used.add(k)
        line, (start, end) = [piece], _keys(piece[[0, -1]])
        for _ in range(2):  # forwards, then backwards
            while start != end and (more := [other for other in touching[end] if other not in used]):
                used.add(more[0])
                first, last = _keys(pieces[more[0]][[0, -1]])
                line.append(pieces[more[0]][1:] if first == end else pieces[more[0]][-2::-1])
                end = last if first == end else first
            line, start, end = [np.concatenate(line)[::-1]], end, start
        lines.append(line[0])
    return lines


def closed_if_round(line: Array) -> Contour:
    """Return a line as a closed contour if it lies in a plane and ends where it began, or a step short."""
    sides, gap = norm(np.diff(line, axis=0)), norm(line[-1] - line[0])
    ring = Contour(line[:-1] if gap < 10.0**-_DECIMALS else line)
    goes_round = len(ring.points) > 2 and gap <= min(2 * sides.max(), _OPENING * sides.sum())
    return ring if goes_round and np.ptp(line @ ring.normal) < 0.1 else Contour(line, closed=False)


def distinct(contours: Sequence[Contour]) -> list[Contour]:
    """Keep the first of contours that have the same points, in whatever order."""
    found: dict[object, Contour] = {}
    for contour in contours:
        points = contour.points.round(_DECIMALS) + 0  # with no negative zero
        found.setdefault((contour.closed, points[np.lexsort(points.T)].tobytes()), contour)
    return list(found.values())


def without_keyholes(contour: Contour) -> list[Contour]:
    """Part a closed contour wherever it comes back to a point, and drop the channels."""
    keys = _keys(contour.points)
    if not contour.closed or len(set(keys)) == len(keys):
        return [contour]
    loops = []
    path: dict[object, int] = {}  # each point so far, with its place in the contour
    for at, key in enumerate(keys):
        if key in path:
            loop = []
            while next(reversed(path)) != key:
                loop.append(path.popitem()[1])
            loops.append([path[key], *loop[::-1]])
        else:
            path[key] = at
    return [Contour(contour.points[loop]) for loop in (list(path.values()), *loops) if len(loop) > 2]


def with_keyholes(loops: Sequence[Array]) -> list[Array]:
    """Join each hole among a plane's loops, (n, 2), to the outline round it. The loops must not cross.

    A channel runs from the hole's last point in x to the next side beyond it, so it stays within the organ.
    """
    done: list[Array] = []
    for loop in sorted(loops, key=lambda loop: -loop[:, 0].max()):
        start = int(loop[:, 0].argmax())
        x, y = loop[start]
        hits = [(at, k, side) for k, ring in enumerate(done) for at, side in _crossings(ring, y) if at >= x]
        is_hole = len(hits) % 2 == 1
        loop = np.roll(loop, -start, axis=0)
        if (signed_area(loop) < 0) != is_hole:  # outlines run anticlockwise, and holes the other way
            loop = np.roll(loop[::-1], 1, axis=0)
        if not is_hole:
            done.append(loop)
            continue
        at, k, side = min(hits)
        door = [[at, y]]
        done[k] = np.concatenate([done[k][: side + 1], door, loop, loop[:1], door, done[k][side + 1 :]])
    return done


def _crossings(ring: Array, y: float) -> list[tuple[float, int]]:
    """Return where a loop crosses this level, and by which side."""
    above = ring[:, 1] > y
    sides = np.flatnonzero(above != np.roll(above, -1))
    (x0, y0), (x1, y1) = ring[sides].T, ring[(sides + 1) % len(ring)].T
    return list(zip((x0 + (y - y0) * (x1 - x0) / (y1 - y0)).tolist(), sides.tolist(), strict=True))


def signed_area(loop: Array) -> float:
    """Return the area within a loop, (n, 2): positive if it runs anticlockwise."""
    x, y = (loop - loop[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2
