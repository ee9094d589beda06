"""Read a DICOM series, with each slice at its own position."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.dicom.headers import reading_dicom
from mreps.io.dicom.series import Series
from mreps.io.files import Note

_SAME_PLANE_MM = 0.01
_ON_GRID_MM = 0.11  # positions are often rounded to a tenth of a millimetre
_WIDEST_GAP_MM = 15.0  # wider than this and than three usual gaps, nothing can be said of what lay between


def series_grid(series: Series) -> Grid:
    """Return even slices from the first position to the last. A tilted gantry makes the grid sheared."""
    positions, name = series.positions, f"Series {series} in {series.folder}"
    heights = (positions - positions[0]) @ series.normal
    gaps = np.diff(heights)
    if gaps.min() < _SAME_PLANE_MM:
        raise InputError(
            f"{name} has several images at one position, as with echoes or breathing phases. "
            "Put those of one echo or phase in a folder of their own."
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
    if not _is_even(heights):
        count = round(heights[-1] / max(gaps.min(), usual / 4))
    limits.check_voxels(name, (*series.size, count + 1))
    return Grid((*series.size, count + 1), affine(np.c_[series.steps.T, span / count], positions[0]))


def read_series(series: Series, note: Note) -> Volume:
    grid = series_grid(series)
    planes = list(_planes(series))
    values = np.empty(grid.shape, np.result_type(*{plane.dtype for plane in planes}), order="F")
    at = grid.index(series.positions)[:, 2]
    even = _is_even(series.positions @ series.normal)
    if not even:
        gaps = np.diff(series.positions @ series.normal)
        sizes = listed(f"{gap:g}" for gap in np.unique(gaps.round(1)))
        note(
            f"The slices are unevenly spaced ({sizes} mm apart), "
            f"so they were interpolated every {gaps.sum() / (grid.shape[2] - 1):.3g} mm."
        )
    wanted = np.arange(grid.shape[2])
    for k, place in enumerate(wanted if even else np.interp(wanted, at, np.arange(len(at))).round(3)):
        below, share = int(place), float(place) % 1
        plane = planes[below]
        if share:
            plane = (1 - share) * plane + share * planes[below + 1]
        values[:, :, k] = plane.round() if share and values.dtype.kind == "i" else plane
    return Volume(values, grid.matrix)


def _is_even(heights: Array) -> bool:
    even = np.linspace(heights[0], heights[-1], len(heights))
    return bool(np.abs(heights - even).max() <= min(_ON_GRID_MM, (even[1] - even[0]) / 4))


def _planes(series: Series) -> Iterator[Array]:
    """Yield each slice, indexed [column, row], in its modality's units: as int16 where that is exact."""
    frames_of = lru_cache(maxsize=1)(_frames)
    for part in series.slices:
        with reading_dicom(part.path):
            frames, rescaled = frames_of(part.path)
            plane = frames.reshape(-1, *series.size[::-1])[part.frame or 0].T
        slope, intercept = (1.0, 0.0) if rescaled else (part.slope, part.intercept)
        whole = plane.dtype.kind in "iu" and slope == 1 and intercept.is_integer()
        if whole and max(abs(plane.min() + intercept), abs(plane.max() + intercept), abs(intercept)) < 2**15:
            yield plane.astype(np.int16) + np.int16(intercept)
        else:
            yield plane.astype(np.float32) * np.float32(slope) + np.float32(intercept)


def _frames(path: Path) -> tuple[Array, bool]:
    """Return a file's pixels, and whether they have been rescaled already."""
    import pydicom
    from pydicom.pixels.utils import pixel_array

    dataset = pydicom.dcmread(path, force=True)
    if dataset.SamplesPerPixel != 1:
        raise InputError(f"{path} is a colour picture. Give the scanner's own grey slices.")
    if "PixelData" not in dataset:
        raise ValueError("it has no pixels")
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    if not syntax.is_compressed:
        return pixel_array(dataset), False
    import SimpleITK as sitk  # pydicom has no JPEG decoders of its own

    return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")), True
