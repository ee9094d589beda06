"""What holds the labels: a file, a value in memory, a folder, or a source for each organ."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Volume
from mreps.io.dicom.rtstruct import read_rois
from mreps.io.dicom.survey import survey
from mreps.io.files import existing, visible_files
from mreps.io.images.files import ImageFile, read_image_file, unpack_sitk
from mreps.io.labels.choosing import by_name
from mreps.io.labels.segments import SEGMENTATION_FILE
from mreps.io.meshes import SPOKES_ENDING
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted
from mreps.io.stored.result_folders import require_unpainted_label_map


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
    files = [file for file in visible_files(path) if kind_of(file) in ("image", "surface")]
    named = {unquote(case_name(file)): file for file in files if not file.name.endswith(SPOKES_ENDING)}
    if by_name(organs, list(named)):
        return named
    contents = survey(path)
    sets = [found.path for found in contents.structure_sets]
    if len(sets) > 1:
        raise InputError(f"{path} holds {len(sets)} structure sets: {listed(sets)}. Give the file you want.")
    if not sets and not named:
        damaged = f" ({listed(contents.damaged, 3)}: damaged)" if contents.damaged else ""
        raise InputError(f"{path} holds no label map, RTSTRUCT or surface{damaged}. Check the path.")
    segmentations = [file for file in files if file.name.lower().endswith(".seg.nrrd")]
    only = sets or segmentations or files
    return only[0] if len(only) == 1 else named


def own_sources(sources: Mapping[str, Any], organs: Sequence[Wanted]) -> dict[Only, Any]:
    parts, places = list(sources.values()), by_name(organs, list(sources))
    return {Only(o.name, o.value): parts[places[o.name]] for o in organs if o.name in places}


def label_image(source: Any) -> ImageFile:
    if isinstance(source, Volume):
        return ImageFile((source,), {})
    if hasattr(source, "GetDirection"):
        return unpack_sitk(source)
    if isinstance(source, Path) and kind_of(source) == "image":
        return read_image_file(source)
    raise InputError(
        f"{source if isinstance(source, Path) else type(source).__name__} holds no labels. "
        "Give a label map, a .seg.nrrd, an RTSTRUCT or a closed surface."
    )


def roi_contours(path: Path, organs: Sequence[Wanted]) -> tuple[dict[str, tuple[Contour, ...]], str]:
    rois = read_rois(path)
    names = [roi.name for roi in rois]
    found = {name: rois[place].contours for name, place in by_name(organs, names).items()}
    empty = "".join(f" ({name} has no contours)" for name, contours in found.items() if not contours)
    return {
        name: contours for name, contours in found.items() if contours
    }, f"the ROIs {listed(names)}{empty}"
