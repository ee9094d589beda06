"""Small slices through a case, from which the reports draw their overlays."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.measures import comparison
from mreps.imaging.volume import Volume

PLANES = {  # the directions, in LPS, of a picture's rows downwards and of its columns to the right
    "axial": ((0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 0, -1), (1, 0, 0)),
    "sagittal": ((0, 0, -1), (0, 1, 0)),
}
SIDES = {"axial": ("R", "A"), "coronal": ("R", "S"), "sagittal": ("A", "S")}  # at the left, and at the top


@dataclass(frozen=True, eq=False)
class Views:
    """Pictures of shape (3, pixels, pixels), one in each of `PLANES`."""

    image: Array | None  # grey, 0 to 255
    masks: dict[str, Array]  # 0 to 255; the outline lies half way
    width_mm: float


def worst_views(mask: Volume, truth: Volume, image: Volume | None = None) -> Views:
    """Cut through the place where the mask is furthest from the truth."""
    found = comparison(mask, truth)
    return views_through(found.worst, found.extent, image, {"truth": truth, "result": mask})


def views_through(
    point: Array, extent: Array, image: Volume | None, masks: Mapping[str, Volume], pixels: int = 96
) -> Views:
    """Cut through `point`, wide enough to show the points `extent`. The greys suit the first mask."""
    low, high = extent.min(axis=0), extent.max(axis=0)
    width, middle = 1.4 * float((high - low).max()), (low + high) / 2
    steps = np.linspace(-width / 2, width / 2, pixels)
    planes = []
    for down, right in np.array(list(PLANES.values())):
        centre = np.where(down + right, middle, point)
        planes.append(centre + steps[:, None, None] * down + steps[None, :, None] * right)
    points = np.array(planes)
    outlines = {
        name: _bytes(mask.sample(points) * mask.grid.contains(points)) for name, mask in masks.items()
    }
    if image is None:
        return Views(None, outlines, width)
    values = image.sample(points)
    inside = next(iter(outlines.values())) > 127
    level = np.median(values[inside] if inside.any() else values)
    half = 1.5 * np.percentile(np.abs(values - level), 70) + 1e-9
    return Views(_bytes((0.5 + (values - level) / (2 * half)) * image.grid.contains(points)), outlines, width)


def _bytes(shares: Array) -> Array:
    return np.rint(255 * np.clip(shares, 0, 1)).astype(np.uint8)
