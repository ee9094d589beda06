"""What holds the labels: a file, a value in memory, a folder, or a source for each organ."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.dicom.headers import modality_of
from mreps.io.dicom.survey import survey
from mreps.io.files import Note, existing, ignore
from mreps.io.images.files import ImageFile, read_image_file, unpack_sitk
from mreps.io.images.nibabel import NibabelImage, layers_of
from mreps.io.labels.choosing import by_name
from mreps.io.labels.segments import SEGMENTATION_FILE
from mreps.io.meshes import SPOKES_ENDING
from mreps.io.names import case_name, entries_of, kind_of
from mreps.io.organs import Wanted, matches, terms_of
from mreps.io.stored.result_folders import require_unpainted_label_map
from mreps.io.worlds import ANY_WORLD, World, matrix_beside


@dataclass(frozen=True)
class Backdrop:
    """What labels are read against: as a rule their image."""

    world: World = ANY_WORLD
    grid: Grid | None = None
    bounds: bool = True  # labels must overlap the grid, and contours are filled only on it
    soft: bool = False  # maps of probabilities are taken as they are, in place of masks


@dataclass(frozen=True)
class Only:
    """An organ to look for in a source of its own."""

    name: str
    value: int | str | None


def title_of(source: Any) -> str:
    if isinstance(source, Mapping):
        folders = {Path(part).parent for part in source.values() if isinstance(part, str | os.PathLike)}
        return str(folders.pop()) if len(folders) == 1 else "The set of masks"
    return str(source) if isinstance(source, str | os.PathLike) else "The label map"


def resolved(source: Any, organs: Sequence[Wanted]) -> Any:
    """Turn a folder into the file that holds its labels, or into {name: file}."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = existing(source)
    if not path.is_dir():
        return path
    if (path / SEGMENTATION_FILE).is_file():
        require_unpainted_label_map(path)
        return path / SEGMENTATION_FILE
    files = entries_of(path, "image", "surface")
    named = {unquote(case_name(file)): file for file in files if not file.name.endswith(SPOKES_ENDING)}
    if own_sources(named, organs):
        return named
    contents = survey(path)
    sets = [found.path for found in contents.structure_sets]
    if len(sets) > 1:
        raise InputError(f"{path} holds {len(sets)} structure sets: {listed(sets)}. Give the file you want.")
    if not sets and not named:
        damaged = f" ({listed(contents.damaged, 3)}: damaged)" if contents.damaged else ""
        raise InputError(f"{path} holds no label map, RTSTRUCT, SEG or surface{damaged}. Check the path.")
    segmentations = [file for file in files if file.name.lower().endswith(".seg.nrrd")]
    only = sets or segmentations or files
    return only[0] if len(only) == 1 else named


def own_sources(sources: Mapping[str, Any], organs: Sequence[Wanted]) -> dict[Only, list[Any]]:
    """Return each organ's source, or the several that its value unites."""
    parts, names, found = list(sources.values()), list(sources), {}
    for organ in organs:
        terms = [term for term in terms_of(organ.value) if isinstance(term, str)]
        united = [k for term in terms for k in matches(term, names)] if len(terms) > 1 else []
        if places := united or list(by_name([organ], names).values()):
            found[Only(organ.name, None if united else organ.value)] = [parts[k] for k in places]
    return found


def dicom_kind(source: Any) -> str | None:
    """Return the modality of a DICOM file, and None for any other source."""
    return modality_of(source) if isinstance(source, Path) and kind_of(source) == "dicom" else None


def label_image(source: Any, image: World = ANY_WORLD, note: Note = ignore) -> ImageFile:
    """Return the voxels, placed as those of `image` are."""
    if isinstance(source, Path) and kind_of(source) == "image":
        found = read_image_file(source, note)
    elif isinstance(source, Volume) or hasattr(source, "GetDirection"):
        found = ImageFile((source,), {}) if isinstance(source, Volume) else unpack_sitk(source)
    elif isinstance(source, NibabelImage):
        found = ImageFile(layers_of(source), {})
    else:
        raise InputError(
            f"{source if isinstance(source, Path) else type(source).__name__} holds no labels. "
            "Give a label map, a .seg.nrrd, an RTSTRUCT, a SEG or a closed surface."
        )
    return found.placed(matrix_beside(found.forms, image, title_of(source), note))


def union_of(masks: Sequence[Volume]) -> Volume:
    """Return the voxels of any of the masks, on the first one's lattice."""
    first = masks[0]
    if len(masks) == 1:
        return first
    if all(
        mask.array.shape == first.array.shape and np.allclose(mask.index_to_world, first.index_to_world)
        for mask in masks
    ):
        return first.with_array(reduce(np.logical_or, (mask.array for mask in masks)))
    index = first.grid.index(np.concatenate([mask.grid.corners for mask in masks]))
    ends = zip(np.floor(index.min(axis=0) + 0.6), np.ceil(index.max(axis=0) + 0.4), strict=True)
    grid = first.grid.cropped(tuple(slice(int(low), int(high)) for low, high in ends))
    limits.check_voxels("The union of the masks", grid.shape)
    return union_of(
        [Volume(mask.resampled(grid, outside=0).array > 0.5, grid.index_to_world) for mask in masks]
    )
