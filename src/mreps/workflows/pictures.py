"""The cuts through a result that its page shows: each organ on three planes, and each of its patches."""

import numpy as np

from mreps.base.arrays import Array, bounds
from mreps.imaging.sections import cut
from mreps.imaging.volume import Volume
from mreps.io.stored.pictures import SIDE, Cut, Pictures
from mreps.segmentation.result import Result
from mreps.uncertainty.patches import Patch
from mreps.workflows.views import PLANES

_MOST_PIXELS = 128, 72  # across an organ's picture, and a patch's
_ACROSS = {name: np.cross(*axes) for name, axes in PLANES.items()}


def pictures_of(result: Result, image: Volume) -> Pictures:
    return {name: _pictures(result, name, image) for name in result.organs}


def _pictures(result: Result, name: str, image: Volume) -> dict[str, list[Cut]]:
    organ = result.organs[name]
    surface = organ.surface
    low, high = bounds(surface.vertices)
    width, middle = 1.35 * float((high - low).max()), (low + high) / 2
    inside = np.argwhere(organ.depth.array > 0.5 * organ.depth.array.max())
    core = organ.depth.grid.world(inside[np.linalg.norm(inside - inside.mean(axis=0), axis=1).argmin()])
    window = _window(image, surface.vertices, surface.normals, 0.1 * width)

    def planar(plane: str) -> Cut:
        centre = np.where(_ACROSS[plane], core, middle)
        return _cut(result, name, image, window, plane, centre, width, _MOST_PIXELS[0], organ.flagged)

    def close_up(patch: Patch) -> Cut:
        normals = np.abs(surface.normals[patch.vertices]).mean(axis=0)
        thinness = np.abs(image.index_to_world[:3, :3]).sum(axis=1).min() / np.abs(
            image.index_to_world[:3, :3]
        ).sum(axis=1)
        # The plane that crosses the boundary most squarely; where that is near, the one of the slices.
        plane = min(PLANES, key=lambda plane: np.abs(_ACROSS[plane]) @ (normals + 0.4 * thinness))
        wide = float(np.clip(3.5 * np.sqrt(patch.area_mm2), 0.4 * width, width))
        flags = np.isin(np.arange(len(surface.vertices)), patch.vertices)
        return _cut(result, name, image, window, plane, patch.centre, wide, _MOST_PIXELS[1], flags)

    return {"planes": list(map(planar, PLANES)), "patches": list(map(close_up, organ.patches))}


def _window(image: Volume, points: Array, normals: Array, reach_mm: float) -> tuple[float, float]:
    """Return the grey values from black to white: those on both sides of a boundary."""
    step = len(points) // 400 + 1
    near = points[::step] + np.linspace(-reach_mm, reach_mm, 6)[:, None, None] * normals[::step]
    values = image.sample(near)
    low, lower, upper, high = np.percentile(values, [2, 20, 80, 98])
    spread = upper - lower + 1e-6
    return max(low, lower - spread) - 0.2 * spread, min(high, upper + spread) + 0.4 * spread


def _cut(
    result: Result,
    name: str,
    image: Volume,
    window: tuple[float, float],
    plane: str,
    centre: Array,
    width_mm: float,
    most_pixels: int,
    flags: Array,
) -> Cut:
    down, right = np.array(PLANES[plane])
    pixels = int(np.clip(1.5 * width_mm / image.grid.spacing.min(), 32, most_pixels))
    steps = ((np.arange(pixels) + 0.5) / pixels - 0.5) * width_mm
    points = centre + steps[:, None, None] * down + steps[None, :, None] * right
    grey = np.interp(image.sample(points), window, (0, 255)) * image.grid.contains(points)

    def placed(line: Array) -> Array:
        return ((line - centre) @ np.column_stack([right, down]) / width_mm + 0.5) * SIDE

    loops = {
        other: [one.points for one in cut(organ.surface, centre, _ACROSS[plane])]
        for other, organ in result.organs.items()
        if (np.abs(organ.surface.vertices[::10] - centre).max(axis=1) < 0.6 * width_mm).any() or other == name
    }
    stretches = []
    for loop in loops[name] if flags.any() else ():
        marked = flags[result.organs[name].surface.tree.query(loop)[1]]
        ends = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        stretches += [placed(loop[start:stop]) for start, stop in ends]
    outlines = {other: list(map(placed, own)) for other, own in loops.items() if own}
    return Cut(plane, width_mm, np.rint(grey).astype(np.uint8), outlines, stretches)
