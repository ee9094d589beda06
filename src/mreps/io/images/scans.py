"""Scans from any source, and volumes and displacement fields as files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.frames import frame_hash
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.io.dicom.choosing import series_of
from mreps.io.dicom.series import Series
from mreps.io.dicom.voxels import read_series
from mreps.io.files import Note, Source, existing, ignore
from mreps.io.images.files import (
    read_image_file,
    read_image_header,
    to_sitk,
    unpack_sitk,
    vectors_to_sitk,
    write_sitk,
)
from mreps.io.images.squaring import squared
from mreps.io.names import kind_of


def read_scan(source: Any, *, series: str | None = None, note: Note = ignore) -> Scan:
    """Read a file, a DICOM folder or slice, a `Series`, a SimpleITK image, a `Volume` or a `Scan`.

    A list or tuple of these gives one channel each. `series` chooses among the series of a DICOM folder.
    """
    sources: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No image was given. Name at least one.")
    scans = [_read_one(part, series, note) for part in sources]
    channels = tuple(channel for scan in scans for channel in scan.channels)
    for number, channel in enumerate(channels[1:], 2):
        require_overlap(channel.grid.corners, channels[0].grid, f"Channel {number}")
    return Scan(channels, scans[0].modality, scans[0].frame)


def read_grid(source: Source) -> Grid:
    """Return where an image file's voxels lie, from its header alone."""
    return read_image_header(source)[0]


def require_overlap(points: Array, grid: Grid, what: str) -> None:
    """Raise InputError, with both extents, if the box round the points lies wholly off the grid."""
    index = grid.index(points)
    if (index.max(axis=0) < -0.5).any() or (index.min(axis=0) > np.array(grid.shape) - 0.5).any():
        raise InputError(
            f"{what} ({extent_of(points)}) and the image ({extent_of(grid.corners)}) do not overlap. "
            "Check that they are of one scan and that both kept their origins."
        )


def extent_of(points: Array) -> str:
    ranges = zip("xyz", points.min(axis=0), points.max(axis=0), strict=True)
    return ", ".join(f"{axis} {low:.0f} to {high:.0f}" for axis, low, high in ranges) + " mm"


def write_volume(target: Source, volume: Volume) -> None:
    write_sitk(_ending_in(target, ".nrrd", ".nii", ".nii.gz", ".mha"), to_sitk(volume))


def write_displacement(target: Source, vectors: Array, grid: Grid) -> None:
    """Write LPS displacements, indexed [i, j, k, axis], as `sitk.DisplacementFieldTransform` takes them.

    NIfTI is not offered, because SimpleITK cannot mark its vectors as displacements.
    """
    write_sitk(_ending_in(target, ".nrrd", ".mha"), vectors_to_sitk(vectors.astype(float), grid))


def _ending_in(target: Source, *endings: str) -> Source:
    if not Path(target).name.endswith(endings):
        raise InputError(
            f"{target} cannot be written in that format. End its name in {' or '.join(endings)}."
        )
    return target


def _read_one(source: Any, choice: str | None, note: Note) -> Scan:
    modality, frame, name = None, None, "the image"
    if isinstance(source, Scan):
        layers, modality, frame = source.channels, source.modality, source.frame
    elif isinstance(source, Volume):
        layers = (source,)
    elif isinstance(source, Series | str | os.PathLike):
        if found := series_of(source, choice):
            layers, name = (read_series(found, note),), "the series"
            modality, frame = found.scan_modality, frame_hash(found.frame_uid)
        else:
            assert not isinstance(source, Series)
            layers, name = _read_file(existing(source)), Path(source).name
    elif hasattr(source, "GetDirection"):
        layers = unpack_sitk(source).layers
    else:
        raise InputError(
            f"A {type(source).__name__} does not say where it lies. Give a path or a SimpleITK image."
        )
    if min(layers[0].array.shape) < 2:
        raise InputError(f"There is only one slice in {name}. Give a 3D image.")
    return Scan(tuple(squared(_finite(layer, name, note), name, note) for layer in layers), modality, frame)


def _read_file(path: Path) -> tuple[Volume, ...]:
    if kind_of(path) != "image":
        raise InputError(f"{path} is not an image. Give a NIfTI, NRRD or MetaImage file, or a DICOM folder.")
    return read_image_file(path).layers


def _finite(volume: Volume, name: str, note: Note) -> Volume:
    if volume.array.dtype.kind != "f" or (good := np.isfinite(volume.array)).all():
        return volume
    if not good.any():
        raise InputError(f"No voxel of {name} holds a number. Export it again.")
    note(f"{good.size - np.count_nonzero(good):,} voxels of {name} hold no number, and got its lowest value.")
    return volume.with_array(np.where(good, volume.array, volume.array[good].min()))
