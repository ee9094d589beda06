"""What the closed contours of one plane enclose. Coordinates are pixel indices, (n, 2) for each contour."""

from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array, norm, runs
from mreps.imaging.raster import inside_sides
from mreps.io.dicom.polygons import signed_area

_ON_PATH = 1e-3  # pixels
_ON_CENTRES = 0.03  # a contour whose points are all this near to pixels' centres was drawn through them
_NESTED = 0.9  # of a hole's area lies within its outline
_THINNEST_WALL = 0.004  # of an outline's area; a hole that leaves less is the outline, drawn again
_SAMPLES = 48  # across a contour, in measuring what it shares with another


def nesting(loops: Sequence[Array]) -> tuple[list[int], int]:
    """Return within how many others each loop lies, and how many overlap another without being its hole."""
    if len(loops) < 2:
        return [0] * len(loops), 0
    low, high = (np.array([end(loop, axis=0) for loop in loops]) for end in (np.min, np.max))
    areas, depths, overlapping = np.abs([signed_area(loop) for loop in loops]), np.zeros(len(loops), int), 0
    order = np.argsort(-areas, kind="stable")
    for rank, k in enumerate(order.tolist()):
        larger = order[:rank]
        near = larger[((low[larger] < high[k]) & (low[k] < high[larger])).all(axis=1)]
        if not near.size:
            continue
        scale = _SAMPLES / np.maximum(high[k] - low[k], 1e-9)
        own, *others = (even_odd([(loops[j] - low[k]) * scale - 0.487], (_SAMPLES,) * 2) for j in (k, *near))
        shares = np.array([(own & other).sum() for other in others]) / max(own.sum(), 1)
        within = (shares >= _NESTED) & (areas[k] < (1 - _THINNEST_WALL) * areas[near])
        depths[k] = depths[near[within]].max(initial=-1) + 1
        overlapping += bool((~within & (shares > 0) & (depths[near] == depths[k])).any())
    return depths.tolist(), overlapping


def enclosed_pixels(loops: Sequence[Array], depths: Sequence[int] | None, shape: tuple[int, ...]) -> Array:
    """Return the pixels whose centres lie inside or on the path (PS3.3, C.8.8.6.3).

    With the `depths` of `nesting`, loops that overlap are united and those of odd depth are holes.
    Without, a pixel is inside an odd number of loops.
    """
    loops = [loop.round() if np.abs(loop - loop.round()).max() < _ON_CENTRES else loop for loop in loops]
    if depths is None:
        inside = even_odd(loops, shape)
        _trace(loops, inside, True)
        return inside
    inside = np.zeros(shape, bool)
    for depth, loop in sorted(zip(depths, loops, strict=True), key=lambda pair: pair[0]):
        low = np.clip(np.floor(loop.min(axis=0)), 0, shape).astype(int)
        part = inside[low[0] : max(int(loop[:, 0].max()) + 2, 0), low[1] : max(int(loop[:, 1].max()) + 2, 0)]
        if part.size:
            own = even_odd([loop - low], part.shape)
            _trace([loop - low], own, depth % 2 == 0)
            part[own] = depth % 2 == 0
    return inside


def _sides(loops: Sequence[Array]) -> tuple[Array, Array]:
    return np.concatenate(loops), np.concatenate([part for loop in loops for part in (loop[1:], loop[:1])])


def even_odd(loops: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """Return the pixels whose centres lie inside an odd number of the loops."""
    starts, ends = _sides(loops)
    return inside_sides(starts, ends, np.zeros(len(starts), int), (*shape, 1))[:, :, 0]


def _trace(loops: Sequence[Array], pixels: Array, value: bool) -> None:
    """Set the pixels whose centres lie on the loops."""
    starts, ends = _sides(loops)
    sides = np.arange(len(starts))
    along = np.abs(ends - starts).argmax(axis=1)  # each side is followed along its longer way
    first, last = np.sort([starts[sides, along], ends[sides, along]], axis=0)
    reach = np.array(pixels.shape)[along]
    which, levels = runs(
        *np.clip([np.ceil(first - _ON_PATH), np.floor(last + _ON_PATH) + 1], 0, reach).astype(int)
    )
    shares = (levels - starts[which, along[which]]) / np.where(
        last > first, (ends - starts)[sides, along], 1
    )[which]
    points = starts[which] + shares[:, None] * (ends - starts)[which]
    centres = points.round()
    hit = (norm(points - centres) < _ON_PATH) & ((centres >= 0) & (centres < pixels.shape)).all(axis=1)
    pixels[tuple(centres[hit].astype(int).T)] = value
