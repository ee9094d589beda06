"""The cases that one argument holds: a file, a DICOM series, a folder of them, or values in memory."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.series import Series, StructureSet
from mreps.io.dicom.survey import survey
from mreps.io.files import existing
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted, match_organ
from mreps.io.tables import read_manifest

Inputs = Any
"""A path, a SimpleITK image, a list of them (a case each) or {case name: one of them}."""

UNNAMED = "case"
_MARKS = ("image", "surface", "markups")


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    source: Any  # what a reader of `mreps.io` takes
    series: tuple[Series, ...] = ()  # the DICOM images in its folder
    structures: StructureSet | None = None


@dataclass(frozen=True, eq=False)
class Listing:
    entries: tuple[Entry, ...]
    positional: bool = False  # one input, or a list: its order pairs it, not its names


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def is_manifest(inputs: Inputs) -> bool:
    return is_path(inputs) and kind_of(inputs) == "table"


def anchored(source: Any) -> Any:
    """Return the source with every path in it checked and absolute."""
    if isinstance(source, Mapping):
        return {key: anchored(part) for key, part in source.items()}
    if isinstance(source, list | tuple):
        return [anchored(part) for part in source]
    if not is_path(source):
        return source
    return Path(os.path.abspath(existing(Path(source).expanduser())))  # noqa: PTH100 (a link names its case)


def list_images(inputs: Inputs, series: str | None = None) -> Listing:
    inputs = anchored(inputs)
    if not isinstance(inputs, Path) or not inputs.is_dir():
        return _given(inputs)
    files = [path for path in _children(inputs, "image") if not _is_segmentation(path)]
    by_folder: dict[Path, list[Series]] = defaultdict(list)
    for found in survey(inputs).series:
        by_folder[found.folder].append(found)
    if inputs in by_folder and len(by_folder) == 1:  # image files beside a series are its labels
        return Listing((_series_entry(inputs.name, by_folder[inputs], series),), positional=True)
    names = _folder_names(list(by_folder), inputs)
    entries = [Entry(case_name(path), path) for path in files]
    entries += [_series_entry(names[folder], found, series) for folder, found in by_folder.items()]
    if not entries:
        raise InputError(f"{inputs} holds no image. Give NIfTI, NRRD or MetaImage files, or DICOM series.")
    return Listing(tuple(entries))


def list_marks(inputs: Inputs, organs: Sequence[Wanted], role: str = "labels") -> Listing:
    """List labels, contours or landmarks. Files or keys named after the organs belong to one case."""
    inputs, organs = anchored(inputs), () if role == "landmarks" else organs
    if is_manifest(inputs):
        sources = {row.case: getattr(row, role) for row in read_manifest(inputs)}
        return _given({case: source for case, source in sources.items() if source is not None})
    if isinstance(inputs, dict) and _names_an_organ(inputs, organs):
        return Listing((Entry(UNNAMED, inputs),), positional=True)
    if not isinstance(inputs, Path) or not inputs.is_dir():
        return _given(inputs)
    if _holds_one_case(inputs, organs):
        return Listing((Entry(inputs.name, inputs),), positional=True)
    files = _children(inputs, *_MARKS)
    segmented = {case_name(path) for path in files if _is_segmentation(path)}  # beside their images
    entries = [Entry(case_name(p), p) for p in files if _is_segmentation(p) or case_name(p) not in segmented]
    folders = [path for path in _children(inputs, "folder") if _children(path, *_MARKS)]
    entries += [Entry(folder.name, folder) for folder in folders]
    sets = [found for found in survey(inputs).structure_sets if found.path.parent not in folders]
    if len(sets) == 1 and sets[0].path.parent == inputs and not entries:
        return Listing((Entry(inputs.name, sets[0].path, structures=sets[0]),), positional=True)
    names = _folder_names(list({found.path.parent: None for found in sets}), inputs)
    sharing = Counter(found.path.parent for found in sets)
    for found in sets:
        folder = found.path.parent
        name = names[folder] if sharing[folder] == 1 and folder != inputs else case_name(found.path)
        entries.append(Entry(name, found.path, structures=found))
    if not entries:
        raise InputError(f"{inputs} holds no label map, RTSTRUCT, surface or markups. Check the path.")
    return Listing(tuple(entries))


def curves_together(marks: Listing, case: str, organs: Sequence[Wanted]) -> Listing:
    """Slicer saves a file for each curve: take bladder_1, bladder_2... as the contours of a lone case."""

    def of_an_organ(name: str) -> bool:
        return name.casefold().startswith(tuple(organ.name.casefold() for organ in organs))

    files = [entry.source for entry in marks.entries if is_path(entry.source) and of_an_organ(entry.name)]
    if marks.positional or of_an_organ(case) or not any(kind_of(file) == "markups" for file in files):
        return marks
    return _given(files[0].parent)


def _given(inputs: Any) -> Listing:
    if isinstance(inputs, dict):
        return Listing(tuple(Entry(str(name), source) for name, source in inputs.items()))
    if isinstance(inputs, list):
        numbered = [f"{UNNAMED}{number}" for number in range(1, len(inputs) + 1)]
        names = list(map(_name_of, inputs, numbered))
        distinct = names if len(set(names)) == len(names) else numbered
        return Listing(tuple(map(Entry, distinct, inputs)), positional=True)
    return Listing((Entry(_name_of(inputs, UNNAMED), inputs),), positional=True)


def _name_of(source: Any, otherwise: str) -> str:
    if isinstance(source, list) and source:
        return _name_of(source[0], otherwise)
    if not isinstance(source, Path):
        return otherwise
    return source.parent.name if kind_of(source) == "dicom" else case_name(source)


def _children(folder: Path, *kinds: str) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if not path.name.startswith(".") and kind_of(path) in kinds
    )


def _is_segmentation(path: Path) -> bool:
    return path.name.lower().endswith((".seg.nrrd", ".seg.nhdr"))


def _names_an_organ(names: Iterable[Any], organs: Sequence[Wanted]) -> bool:
    candidates = [str(name) for name in names]
    return any(match_organ(organ, candidates) is not None for organ in organs)


def _holds_one_case(folder: Path, organs: Sequence[Wanted]) -> bool:
    names = [case_name(path) for path in _children(folder, *_MARKS)]
    return bool(_children(folder, "mrep")) or _names_an_organ(names, organs)


def _series_entry(name: str, found: list[Series], choice: str | None) -> Entry:
    """Where the series is still open, the folder stands for it, and reading it says how to choose."""
    if choice is not None and len(found) > 1:
        found = [find_series([file for series in found for file in series.files], choice)]
    return Entry(name, found[0] if len(found) == 1 else found[0].folder, tuple(found))


def _folder_names(folders: list[Path], root: Path) -> dict[Path, str]:
    """Name folders by themselves or, if some are alike (a/CT, b/CT), by the folders above them."""
    parts = [folder.relative_to(root).parts or (root.name,) for folder in folders]
    choices = [[part[-1] for part in parts], [part[0] for part in parts]]
    names = next((names for names in choices if len(set(names)) == len(names)), map("-".join, parts))
    return dict(zip(folders, names, strict=True))
