"""Every ROI of a structure set, with its name, number, colour and type."""

from collections import Counter
from pathlib import Path

import numpy as np

from mreps.base.arrays import bounds
from mreps.base.errors import InputError
from mreps.imaging.isosurface import surface_of
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.dicom.rtstruct import Roi, read_rois
from mreps.io.files import Note
from mreps.io.labels.contour_masks import fill_contours
from mreps.radiotherapy.structures import Structure

MOST_VOXELS = 3_000_000  # beyond which a structure, as a rule the body or the couch, gets larger pixels
COARSEST_MM = 2.0


def read_structures(path: Path, like: Grid, note: Note) -> tuple[Structure, ...]:
    """Read them on the slices of `like`, and beyond its edges. A name that is taken gains a number."""
    found, taken = [], Counter[str]()
    for roi in read_rois(path):
        name = f"{roi.name} #{roi.number}" if taken[roi.name.casefold()] else roi.name
        taken[roi.name.casefold()] += 1
        marks = [contour for contour in roi.drawing.contours if not contour.closed]
        marks += [Contour(point[None], closed=False) for point in roi.drawing.points]
        try:
            surface = _surface(roi, like, note)
        except InputError as error:
            note(f"{error} Its contours are carried as lines.")
            surface, marks = None, [*marks, *(one for one in roi.drawing.contours if one.closed)]
        found.append(Structure(name, roi.number, roi.colour, roi.kind, surface, tuple(marks)))
    return tuple(found)


def mask_of(surface: Surface, like: Grid) -> Volume:
    """Return a structure's voxels, in its own box of an image."""
    return surface.fill(like.cropped(like.box(surface.vertices, 2 * like.spacing.max())))


def _surface(roi: Roi, like: Grid, note: Note) -> Surface | None:
    if not (closed := [contour for contour in roi.drawing.contours if contour.closed]):
        return None
    low, high = bounds(like.index(np.concatenate([contour.points for contour in closed])))
    low, high = np.floor(low).astype(int) - 2, np.ceil(high).astype(int) + 3
    grid = like.cropped(tuple(map(slice, low, high)))
    wanted = np.ceil(np.sqrt(np.prod(grid.shape, dtype=float) / MOST_VOXELS))
    step = max(int(min(wanted, COARSEST_MM / like.spacing[0] + 0.1)), 1)
    grid = Grid(tuple((high - low) // [step, step, 1] + 1), grid.index_to_world @ np.diag([step, step, 1, 1]))
    limits.check_voxels(f"The ROI {roi.name}", grid.shape)
    return surface_of(fill_contours(closed, grid, f"the ROI {roi.name}", note, even_odd=roi.drawing.even_odd))
