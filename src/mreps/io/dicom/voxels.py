"""Read a DICOM series, with each slice at its own position."""

from functools import lru_cache

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.dicom.headers import reading_dicom
from mreps.io.dicom.pixels import stored_values
from mreps.io.dicom.series import SAME_PLANE_MM, Series, is_even
from mreps.io.files import Note

_WIDEST_GAP_MM = 15.0  # wider than this and than three usual gaps, nothing can be said of what lay between


def series_grid(series: Series) -> Grid:
    """Return even slices from the first position to the last. A tilted gantry makes the grid sheared."""
    positions, name = series.positions, f"Series {series} in {series.folder}"
    heights = (positions - positions[0]) @ series.normal
    gaps = np.diff(heights)
    if gaps.min() <= SAME_PLANE_MM:
        raise InputError(
            f"{name} has several images at one position, and nothing in their headers tells which belong "
            "together. Put those of one echo or phase in a folder of their own."
        )
    usual = np.sort(gaps)[(len(gaps) - 1) // 2]
    if gaps.max() > max(_WIDEST_GAP_MM, 3 * usual):
        raise InputError(
            f"{name} has a gap of {gaps.max():.4g} mm where most are {usual:.3g} mm. "
            "Slices are missing or damaged: copy the series again."
        )
    span = positions[-1] - positions[0]
    aside = norm(positions - positions[0] - np.outer(heights / heights[-1], span)).max()
    if aside > 0.5 * norm(series.steps).min():
        raise InputError(
            f"{name} has slices up to {aside:.3g} mm to the side of the others. "
            "Export each stack as its own series."
        )
    count = len(gaps)
    if not is_even(heights):
        count = round(heights[-1] / max(gaps.min(), usual / 4))
    limits.check_voxels(name, (*series.size, count + 1))
    return Grid((*series.size, count + 1), affine(np.c_[series.steps.T, span / count], positions[0]))


def read_series(series: Series, note: Note) -> Volume:
    grid = series_grid(series)
    if series.damaged_beside:
        note(f"{counted(series.damaged_beside, 'damaged file')} beside the series may have been its slices.")
    if series.slices[0].transform.mirror is not None:
        note("The series shows its lowest value as white (MONOCHROME1), so its values were inverted.")
    with reading_dicom(series.folder):
        stack = _stack(series)
        if is_even(series.heights):
            return Volume(stack, grid.index_to_world)
        values = np.empty(grid.shape, stack.dtype, order="F")
    gaps = np.diff(series.heights)
    sizes = listed(f"{gap:g}" for gap in np.unique(gaps.round(1)))
    note(
        f"The slices are unevenly spaced ({sizes} mm apart), "
        f"so they were interpolated every {gaps.sum() / (grid.shape[2] - 1):.3g} mm."
    )
    at = grid.index(series.positions)[:, 2]
    for k, place in enumerate(np.interp(np.arange(grid.shape[2]), at, np.arange(len(at))).round(3)):
        below, share = int(place), float(place) % 1
        plane = stack[:, :, below]
        if share:
            plane = (1 - share) * plane + share * stack[:, :, below + 1]
        values[:, :, k] = plane.round() if share and values.dtype.kind == "i" else plane
    return Volume(values, grid.index_to_world)


def _stack(series: Series) -> Array:
    """Return the slices, indexed [column, row, slice], in their modality's units."""
    frames_of = lru_cache(maxsize=1)(stored_values)
    values: Array = np.empty((*series.size, len(series.slices)), np.int16, order="F")
    for k, part in sorted(enumerate(series.slices), key=lambda pair: pair[1].path):  # each file is read once
        plane = part.transform(frames_of(part.path, part.encoding)[part.frame or 0])
        if plane.itemsize > values.itemsize:
            values = values.astype(plane.dtype)
        values[:, :, k] = plane.T
    return values
