"""Whether two inputs lie in one space: their DICOM frames of reference, and their NIfTI forms."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.frames import frame_hash
from mreps.imaging.volume import Grid, Scan
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.headers import modality_of, numbers, read_header, reading_dicom, text
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import structure_set_of
from mreps.io.files import Note
from mreps.io.images.files import read_image_header
from mreps.io.images.nibabel import NibabelImage, index_to_world
from mreps.io.names import kind_of

_SAME_VOXEL = 0.02


@dataclass(frozen=True, eq=False)
class World:
    """What an input says of the space that it lies in. Most files say nothing."""

    frames: frozenset[str] = frozenset()  # hashes
    images: frozenset[str] = frozenset()  # the UIDs of the series and slices that it is, or was drawn on
    forms: tuple[Array, ...] = ()  # an image file's matrix, then the other that its header offers
    series: Series | None = None


ANY_WORLD = World()


def world_of(source: Any) -> World:
    """Take a path, a `Series` or a `Scan`; of a list of channels, the first."""
    source = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(source, World):
        return source
    if isinstance(source, Scan):
        return World(frozenset(filter(None, [source.frame])))
    if isinstance(source, Series):
        images = {source.uid, *(part.instance_uid for part in source.slices)}
        return World(hashes([source.frame_uid]), frozenset(filter(None, images)), series=source)
    if isinstance(source, NibabelImage):
        return World(forms=(index_to_world(source),))
    kind = kind_of(source) if isinstance(source, str | os.PathLike) else None
    if kind == "image":
        return World(forms=read_image_header(source).forms)
    if kind == "dicom" and modality_of(path := Path(source)) in ("RTSTRUCT", "SEG"):
        with reading_dicom(path):
            drawn = structure_set_of(path, read_header(path))
        return World(hashes(drawn.frame_uids), frozenset([*drawn.series_uids, *drawn.instance_uids]))
    return world_of(find_series(source)) if kind in ("dicom", "folder") else ANY_WORLD


def hashes(frame_uids: Any) -> frozenset[str]:
    return frozenset(filter(None, map(frame_hash, frame_uids)))


def frames_differ(first: World, second: World) -> bool:
    """Naming the very slices counts for more than a frame's UID, which some programs make up."""
    both = bool(first.frames and second.frames)
    return both and first.frames.isdisjoint(second.frames) and first.images.isdisjoint(second.images)


def require_drawn_on(labels: World, image: World, what: str, note: Note) -> None:
    """Raise InputError if the labels' coordinates are not the image's; note if they are another series'."""
    if frames_differ(labels, image):
        raise InputError(
            f"{what} was drawn on another scan, in another DICOM frame of reference. Give this scan's own; "
            "or, if the two do lie alike, save it from Slicer as .seg.nrrd."
        )
    if labels.images and image.images and labels.images.isdisjoint(image.images):
        note(f"{what} was drawn on another series than this one. Check that it belongs here.")


def matrix_beside(forms: tuple[Array, ...], image: World, what: str, note: Note) -> Array:
    """Return the matrix that places a file with these forms as `image` is placed.

    Programs copy one or the other of a NIfTI's two forms into what they derive from it.
    """
    own, *others = forms
    if not image.forms:
        return own
    used = image.forms[0]
    offers = [
        own,
        *others,
        *(used @ np.linalg.solve(unused, form) for unused in image.forms[1:] for form in forms),
    ]
    best = max(offers, key=lambda offer: _kinship(offer, used))
    if best is not own:
        note(f"{what} and its image go by different NIfTI forms, so it was put on the image's voxels.")
    return best


def _kinship(first: Array, second: Array) -> int:
    """Return 2 for matrices of the same voxels, 1 if one is a crop or a reordering of the other, or 0."""
    between = np.linalg.solve(second, first)
    if np.abs((between - between.round()) * [100, 100, 100, 1]).max() > _SAME_VOXEL:
        return 0
    return 2 if np.array_equal(between.round(), np.eye(4)) else 1


def frame_if_unmoved(slice_file: Path, grid: Grid) -> str | None:
    """Return the hash of a slice's frame of reference, if the grid still has the slice at one of its ends."""
    with suppress(InputError), reading_dicom(slice_file):
        header = read_header(slice_file)
        index, last = grid.index(numbers(header, "ImagePositionPatient")), np.array(grid.shape) - 1
        if np.minimum(np.abs(index), np.abs(index - last)).max() < _SAME_VOXEL:
            return frame_hash(text(header, "FrameOfReferenceUID"))
    return None
