"""The cases that one argument holds: files, DICOM series, a folder of them, or values in memory."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.dicom.choosing import chosen_volumes
from mreps.io.dicom.series import Series, StructureSet
from mreps.io.dicom.survey import Contents, survey
from mreps.io.files import existing
from mreps.io.names import case_name, entries_of, header_of, kind_of
from mreps.io.organs import Wanted
from mreps.io.tables import read_manifest
from mreps.workflows.inputs import layouts
from mreps.workflows.inputs.layouts import MARKS, part_of_data_set
from mreps.workflows.inputs.naming import label_rank, subject_key

Inputs = Any
"""A path, a SimpleITK image, a list of them (a case each), {case name: one of them}; or a set of paths or
a pattern such as "scans/*.nii.gz", which is as a folder that holds just those."""

UNNAMED = "case"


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
    subject: Path | None = None  # the folder, if it is one subject's, with an image and its labels

    @property
    def names(self) -> list[str]:
        return [entry.name for entry in self.entries]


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
    path = existing(Path(source).expanduser())
    return header_of(Path(os.path.abspath(path)))  # noqa: PTH100 (a link names its case)


def expanded(inputs: Inputs) -> Any:
    """As `anchored`, with a pattern as the set of paths that it matches. Windows' shells leave that to us."""
    if isinstance(inputs, Set):
        parts = [expanded(part) for part in inputs]
        return frozenset(path for part in parts for path in (part if isinstance(part, Set) else [part]))
    if is_path(inputs) and not (path := Path(inputs).expanduser()).exists():
        found = glob.glob(str(path), recursive=True) or [str(path)]  # noqa: PTH207 (it may be absolute)
        return frozenset(anchored(found)) if found[1:] else anchored(found[0])
    return anchored(inputs)


@dataclass(frozen=True)
class _Place:
    """A folder, or some paths that are taken as if one folder held them."""

    root: Path
    given: frozenset[Path] | None = None

    @classmethod
    def of(cls, inputs: Any, *parts: str) -> "_Place | None":
        """`parts` are the folders to look for, if it is a data set's root."""
        if isinstance(inputs, frozenset):
            if not inputs:
                raise InputError("No case is given. Give at least one.")
            return cls(Path(os.path.commonpath([path.parent for path in inputs])), inputs)
        return cls(part_of_data_set(inputs, *parts)) if isinstance(inputs, Path) and inputs.is_dir() else None

    def held(self, *kinds: Any) -> list[Path]:
        if self.given is None:
            return entries_of(self.root, *kinds)
        return sorted(path for path in self.given if kind_of(path) in kinds)

    def survey(self) -> Contents:
        return survey(self.root if self.given is None else sorted(self.given))

    def __str__(self) -> str:
        return str(self.root) if self.given is None else f"What was given from {self.root}"


def list_images(
    inputs: Inputs, series: str | None = None, organs: Sequence[Wanted] = (), labels: Listing | None = None
) -> Listing:
    """List images. Of a data set's root, those for training if `labels` are given, and else those to test."""
    inputs = expanded(inputs)
    place = _Place.of(inputs, *(() if labels else ("imagesTs",)), "imagesTr", "images")
    if place is None:
        return _given(inputs)
    root, files, contents = place.root, place.held("image"), place.survey()
    by_folder: dict[Path, list[Series]] = defaultdict(list)
    for found in contents.series:
        by_folder[found.folder].append(found)
    if root in by_folder and len(by_folder) == 1:  # image files beside a series are its labels
        return Listing((_series_entry(root.name, by_folder[root], series),), positional=True)
    named = layouts.image_cases(files, series, labels.names if labels else ())
    beside = len(named) < len(files) or any(label_rank(folder.name) for folder in place.held("folder"))
    if beside and len(named) == 1 and not subject_key(named[0][0]):
        return Listing((Entry(root.name, named[0][1]),), positional=True, subject=root)
    if not (files or by_folder):
        drawn = [entry.source for entry in labels.entries if is_path(entry.source)] if labels else []
        named = layouts.subject_images(place.held("folder"), organs, series, drawn)
    names = _folder_names(list(by_folder), root)
    entries = [Entry(*case) for case in named]
    entries += [_series_entry(names[folder], found, series) for folder, found in by_folder.items()]
    if not entries:
        why = min(
            contents.unused.values(), default="Give NIfTI, NRRD, MetaImage or MGZ files, or DICOM series."
        )
        raise InputError(f"{place} holds no image. {why}")
    return Listing(tuple(entries))


def list_marks(
    inputs: Inputs, organs: Sequence[Wanted], role: str = "labels", cases: Collection[str] = ()
) -> Listing:
    """List labels, contours or landmarks. Files or keys named after the organs belong to one case.

    `cases` are the names of the cases that they are for, where those are plain to see.
    """
    inputs, organs = expanded(inputs), () if role == "landmarks" else organs
    if is_manifest(inputs):
        sources = {row.case: getattr(row, role) for row in read_manifest(inputs)}
        return _given({case: source for case, source in sources.items() if source is not None})
    if isinstance(inputs, dict) and any(layouts.names_organ(str(key), organs) for key in inputs):
        return Listing((Entry(UNNAMED, inputs),), positional=True)
    place = _Place.of(inputs, "labelsTr", "labels")
    if place is None:
        return _given(inputs)
    root, files, folders = place.root, place.held(*MARKS), place.held("folder")
    one_folder = len({file.parent for file in files}) == 1
    if place.held("mrep") or (one_folder and layouts.are_one_case(files, organs, cases)):
        whole = place.given is None or kind_of(min(place.given)) == "markups" or place.held("mrep")
        source = root if whole else {case_name(file): file for file in files}
        return Listing((Entry(root.name, source),), positional=True)
    named = layouts.label_cases(files, folders)
    spared = len(named) < len(files)  # there were images beside them
    named += layouts.subject_labels(folders, organs)
    if spared and len(named) == 1 and not subject_key(named[0][0]):
        return Listing((Entry(root.name, named[0][1]),), positional=True, subject=root)
    entries = [Entry(*case) for case in named]
    taken = {entry.source for entry in entries if is_path(entry.source)}
    sets = [found for found in place.survey().structure_sets if found.path.parent not in taken]
    if len(sets) == 1 and sets[0].path.parent == root and not entries:
        return Listing((Entry(root.name, sets[0].path, structures=sets[0]),), positional=True)
    names = _folder_names(list({found.path.parent: None for found in sets}), root)
    sharing = Counter(found.path.parent for found in sets)
    for found in sets:
        folder = found.path.parent
        name = names[folder] if sharing[folder] == 1 and folder != root else case_name(found.path)
        entries.append(Entry(name, found.path, structures=found))
    if not entries:
        raise InputError(f"{place} holds no label map, RTSTRUCT, SEG, surface or markups. Check the path.")
    return Listing(tuple(entries))


def plain_names(inputs: Inputs) -> list[str]:
    """Return the names of the image files that a folder or a set holds."""
    place = _Place.of(expanded(inputs), "imagesTr", "images")
    return [case_name(file) for file in place.held("image")] if place else []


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
        names, firsts = list(map(_name_of, inputs, numbered)), list(map(_first, inputs))
        if len(set(names)) < len(names) and all(isinstance(first, Path) for first in firsts):
            names = layouts.names_of(firsts)
        return Listing(tuple(map(Entry, names if len(set(names)) == len(names) else numbered, inputs)), True)
    return Listing((Entry(_name_of(inputs, UNNAMED), inputs),), positional=True)


def _first(source: Any) -> Any:
    return source[0] if isinstance(source, list) and source else source


def _name_of(source: Any, otherwise: str) -> str:
    path = _first(source)
    if not isinstance(path, Path):
        return otherwise
    return path.parent.name if kind_of(path) == "dicom" else case_name(path)


def _series_entry(name: str, found: list[Series], choice: str | None) -> Entry:
    """Where the series is still open, the folder stands for it, and reading it says how to choose."""
    if choice is not None and len(found) > 1:
        found = chosen_volumes(found, choice, found[0].folder)
        return Entry(name, found if found[1:] else found[0], (found[0],))
    return Entry(name, found[0] if len(found) == 1 else found[0].folder, tuple(found))


def _folder_names(folders: list[Path], root: Path) -> dict[Path, str]:
    """Name folders by themselves or, if some are alike (a/CT, b/CT), by the folders above them."""
    parts = [folder.relative_to(root).parts or (root.name,) for folder in folders]
    choices = [[part[-1] for part in parts], [part[0] for part in parts]]
    names = next((names for names in choices if len(set(names)) == len(names)), map("-".join, parts))
    return dict(zip(folders, names, strict=True))
