"""What `mreps info` says of DICOM files. It names no patient."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.base.words import counted, listed
from mreps.imaging.transforms import scale_of
from mreps.io.dicom.headers import modality_of
from mreps.io.dicom.registration import read_registration
from mreps.io.dicom.rtstruct import Roi, read_rois
from mreps.io.dicom.seg import read_seg
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import survey
from mreps.io.dicom.voxels import read_series, series_grid
from mreps.io.files import ignore
from mreps.io.labels.contour_masks import planes_of, stack_normal
from mreps.io.lines import Lines, grid_lines, indented, voxel_count

_MOST_UNUSED = 5


def describe_dicom(path: Path) -> Lines:
    if describer := _DESCRIBERS.get(modality_of(path)):
        yield from describer(path)
        return
    beside = survey(path.parent, recursive=False)
    own = [series for series in (*beside.series, *beside.doses) if path in series.files]
    if not own:
        raise InputError(
            beside.unused.get(path) or f"{path} is a damaged or cut-off DICOM file. Copy it again."
        )
    yield "DICOM dose" if own[0].modality == "RTDOSE" else "DICOM image"
    yield from (line for series in own for line in _series(series, path.parent))
    yield from _choices(own)


def dicom_within(root: Path) -> Lines:
    contents = survey(root)
    for series in (*contents.series, *contents.doses):
        yield from _series(series, root)
    for found in contents.structure_sets:
        images = [series for series in contents.series if found.refers_to(series)]
        what = "DICOM SEG" if found.modality == "SEG" else "structure set"
        yield f"{what} {found.path.relative_to(root)}" + (f", of series {listed(images)}" if images else "")
        yield from _details(_DESCRIBERS[found.modality](found.path))
    for path in contents.registrations:
        yield f"registration {path.relative_to(root)}"
        yield from _details(_registration(path))
    yield from _choices(list(contents.series))
    if contents.damaged:
        yield f"damaged: {listed(path.relative_to(root) for path in contents.damaged)}"
    causes = Counter(why.removeprefix(f"{path} ").partition(". ")[0] for path, why in contents.unused.items())
    for cause, count in causes.most_common(_MOST_UNUSED):
        yield f"{counted(count, 'other DICOM file')}: {'each' if count > 1 else 'it'} {cause}"


def _details(lines: Lines) -> Iterator[str]:
    """Yield all but the title, or why there is no more."""
    try:
        yield from indented(list(lines)[1:])
    except InputError as error:
        yield f"  {error}"


def _choices(every: list[Series]) -> Lines:
    if len({series.folder for series in every}) < len({(series.folder, series.uid) for series in every}):
        yield "Choose among the series of one folder with --series NUMBER."
    if volumes := [series for series in every if series.volume]:
        number = volumes[0].number or volumes[0].uid
        yield f"Choose one volume with --series {number}:1, or all as channels with --series {number}:all."


def _series(series: Series, root: Path) -> Lines:
    yield f"series {series}" + ("" if series.folder == root else f" in {series.folder.relative_to(root)}")
    try:
        yield from indented(grid_lines(series_grid(series)))
        if series.modality == "RTDOSE":
            yield f"  doses up to {read_series(series, ignore).array.max():.4g}"
    except InputError as error:
        yield f"  {error}"


def _structure_set(path: Path) -> Lines:
    rois = read_rois(path)
    yield f"DICOM structure set, {counted(len(rois), 'ROI')}"
    yield from map(_roi, rois)
    yield f"ROI numbers: {listed((f'{roi.number} {roi.name}' for roi in rois), len(rois))}"


def _roi(roi: Roi) -> str:
    drawing = roi.drawing
    closed = [contour for contour in drawing.contours if contour.closed]
    parts = [counted(len(drawing.points), "point")] if len(drawing.points) else []
    if closed:
        planes = planes_of(closed, stack_normal(closed))
        parts.append(
            counted(len(closed), "contour") + (f" on {counted(len(planes), 'plane')}" if planes else "")
        )
    if lines := len(drawing.contours) - len(closed):
        parts.append(counted(lines, "open contour"))
    return "; ".join([f"{roi.name}: {', '.join(parts) or 'empty'}", *drawing.remarks])


def _seg(path: Path) -> Lines:
    seg = read_seg(path)
    yield f"DICOM SEG, {counted(len(seg.names), 'segment')}"
    yield from grid_lines(seg.grid())
    for place, (name, number) in enumerate(zip(seg.names, seg.numbers, strict=True)):
        mask = seg.mask(place)
        yield f"{name}: {voxel_count(np.count_nonzero(mask.array), mask.grid)} (number {number})"


def _registration(path: Path) -> Lines:
    registration = read_registration(path)
    yield f"DICOM spatial registration, {counted(len(registration.frames), 'frame')} of reference"
    for frame, matrix in zip(registration.frames, registration.frame_to_common, strict=True):
        linear, scale = matrix[:3, :3], scale_of(matrix)
        degrees = np.degrees(np.arccos(np.clip((np.trace(linear) / scale - 1) / 2, -1, 1)))
        rigid = np.allclose(linear.T @ linear, np.eye(3), atol=1e-3)
        turn = f"turned by {degrees:.2f}°" if rigid else f"not rigid, scaled by {scale:.3g}"
        shift = ", ".join(f"{mm:.1f}" for mm in matrix[:3, 3])
        moved = "stays" if np.allclose(matrix, np.eye(4)) else f"is {turn} and moved by LPS ({shift}) mm"
        yield f"frame {frame[:8] if frame else 'with no UID'} {moved}"


_DESCRIBERS = {"RTSTRUCT": _structure_set, "SEG": _seg, "REG": _registration}
