"""Scans from any source, and volumes and displacement fields as files."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.frames import frame_hash
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.io.dicom.choosing import volumes_in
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
from mreps.io.images.nibabel import NibabelImage, layers_of
from mreps.io.images.squaring import squared
from mreps.io.names import kind_of
from mreps.io.worlds import ANY_WORLD, World, frames_differ, matrix_beside, world_of


def read_scan(source: Any, *, series: str | None = None, note: Note = ignore) -> Scan:
    """Read a file, a DICOM folder or slice, a `Series`, a SimpleITK image, a `Volume` or a `Scan`.

    A list or tuple of these gives one channel each. `series` chooses among the series of a DICOM folder,
    or among the volumes of a file that has several: ":2", or ":2,1".
    """
    sources: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No image was given. Name at least one.")
    sources = [one for part in sources for one in volumes_in(part, series) or [part]]
    if len(volumes := [one for one in sources if isinstance(one, Series) and one.volume]) > 1:
        note(f"The volumes of the series were taken as channels: {listed(volumes)}. --series chooses one.")
    first = _read_one(sources[0], series, ANY_WORLD, note)
    world, channels = world_of(sources[0]) if sources[1:] else ANY_WORLD, list(first.channels)
    for source in sources[1:]:
        scan, what = _read_one(source, series, world, note), f"Channel {len(channels) + 1}"
        if frames_differ(world_of(source), world):
            _require_same_voxels(scan.grid, first.grid, what, note)
        require_overlap(scan.grid.corners, first.grid, what)
        channels += scan.channels
    return replace(first, channels=tuple(channels))


def _require_same_voxels(grid: Grid, first: Grid, what: str, note: Note) -> None:
    """Channels in two frames of reference are aligned only if one was resampled onto the other."""
    other = f"{what} is in another DICOM frame of reference than the first"
    if grid.shape != first.shape or not np.allclose(grid.corners, first.corners, atol=0.01):
        raise InputError(
            f"{other}, so the two may not be aligned. Register it, and give it as NRRD or NIfTI."
        )
    note(f"{other}, but on the same voxels. Check that the two are aligned.")


def read_grid(source: Source) -> Grid:
    """Return where an image file's voxels lie, from its header alone."""
    return read_image_header(source).grid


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
    write_sitk(_ending_in(target, ".nrrd", ".nii", ".nii.gz"), to_sitk(volume))


def write_displacement(target: Source, vectors: Array, grid: Grid) -> None:
    """Write LPS displacements, indexed [i, j, k, axis], as `sitk.DisplacementFieldTransform` takes them.

    NIfTI is not offered, because SimpleITK cannot mark its vectors as displacements.
    """
    write_sitk(_ending_in(target, ".nrrd"), vectors_to_sitk(vectors.astype(float), grid))


def _ending_in(target: Source, *endings: str) -> Source:
    if not Path(target).name.endswith(endings):
        raise InputError(
            f"{target} cannot be written in that format. End its name in {' or '.join(endings)}."
        )
    return target


def _read_one(source: Any, choice: str | None, beside: World, note: Note) -> Scan:
    modality, frame, name = None, None, "the image"
    if isinstance(source, Scan):
        layers, modality, frame = source.channels, source.modality, source.frame
    elif isinstance(source, Volume):
        layers = (source,)
    elif isinstance(source, Series):
        layers, name = (read_series(source, note),), "the series"
        modality, frame = source.scan_modality, frame_hash(source.frame_uid)
    elif isinstance(source, str | os.PathLike):
        name = Path(source).name
        layers = _chosen(_read_file(existing(source), beside, note), choice, name, note)
    elif hasattr(source, "GetDirection"):
        layers = unpack_sitk(source).layers
    elif isinstance(source, NibabelImage):
        layers = layers_of(source)
    else:
        raise InputError(
            f"A {type(source).__name__} does not say where it lies. "
            "Give a path, or an image of SimpleITK or nibabel."
        )
    if min(layers[0].array.shape) < 2:
        raise InputError(f"There is only one slice in {name}. Give a 3D image.")
    return Scan(tuple(squared(_finite(layer, name, note), name, note) for layer in layers), modality, frame)


def _read_file(path: Path, beside: World, note: Note) -> tuple[Volume, ...]:
    if kind_of(path) != "image":
        raise InputError(
            f"{path} is not an image. Give a NIfTI, NRRD, MetaImage or MGZ file, or a DICOM folder."
        )
    image = read_image_file(path, note)
    return image.placed(matrix_beside(image.forms, beside, path.name, note)).layers


def _chosen(volumes: tuple[Volume, ...], choice: str | None, name: str, note: Note) -> tuple[Volume, ...]:
    """Return the volumes of a file that are asked for by number, from 1; unasked, all."""
    if len(volumes) == 1:
        return volumes
    wanted = re.sub(r"\s|^:", "", str(choice or "").strip()).casefold()
    if not re.fullmatch(r"\d+(,\d+)*", wanted):
        if wanted != "all":
            note(f"The {len(volumes)} volumes of {name} were taken as channels. --series :1 chooses one.")
        return volumes
    numbers = [int(number) for number in wanted.split(",")]
    if not all(1 <= number <= len(volumes) for number in numbers):
        raise InputError(f"{name} has no volume {wanted}. Choose from --series :1 to :{len(volumes)}.")
    return tuple(volumes[number - 1] for number in numbers)


def _finite(volume: Volume, name: str, note: Note) -> Volume:
    if volume.array.dtype.kind != "f" or (good := np.isfinite(volume.array)).all():
        return volume
    if not good.any():
        raise InputError(f"No voxel of {name} holds a number. Export it again.")
    note(f"{good.size - np.count_nonzero(good):,} voxels of {name} hold no number, and got its lowest value.")
    return volume.with_array(np.where(good, volume.array, volume.array[good].min()))
