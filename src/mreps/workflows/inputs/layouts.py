"""The ways in which people lay out files of images and labels: nnU-Net, BIDS, a folder for each subject."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.datasets import dataset_of
from mreps.io.images.scans import read_grid
from mreps.io.names import Kind, case_name, entries_of, kind_of
from mreps.io.organs import Wanted, matches, terms_of
from mreps.io.standards import identify, words_of
from mreps.workflows.inputs.naming import is_holder, label_rank, subject_key, subject_of

MARKS: tuple[Kind, ...] = ("image", "surface", "markups")
Named = list[tuple[str, Any]]
"""Each case's name, with what a reader takes for it."""

_CHANNEL = re.compile(r"(.+)_(\d{4})")
_USUAL_CHANNELS = 4
_DEEPEST = 5  # as in derivatives/manual/sub-01/ses-1/anat
_NO_SUBJECTS = ("sourcedata", "code", "fsaverage")


def part_of_data_set(folder: Path, *names: str) -> Path:
    """Return the first of these folders that a data set's root has, with something in it; else the root."""
    if entries_of(folder, *MARKS):
        return folder
    return next((part for name in names if (part := folder / name).is_dir() and any(part.iterdir())), folder)


def is_labels(path: Path) -> bool:
    return bool(label_rank(path.name)) or kind_of(path) in ("surface", "markups")


def names_organ(name: str, organs: Sequence[Wanted]) -> bool:
    spellings = (
        term for o in organs for term in (o.name, o.value, *terms_of(o.value)) if isinstance(term, str)
    )
    return any(matches(spelling, [name]) for spelling in spellings)


def are_one_case(files: Sequence[Path], organs: Sequence[Wanted], cases: Collection[str] = ()) -> bool:
    """Whether these files are one case's organs, and not cases of which one is named like an organ.

    `cases` are the names of the images, if those are known.
    """
    names = {file: case_name(file) for file in files}
    own = [file for file in files if names_organ(names[file], organs)]
    others = [file for file in files if file not in own and not identify(names[file])]
    if not own or (len(cases) > 1 and set(cases) <= set(names.values())):
        return False
    if any(names_organ(re.sub(r"(\W|\d|_|copy)+$", "", names[file]), organs) for file in others):
        return False  # liver, liver_2, liver (3)
    numbered = [
        file
        for file in others
        if kind_of(file) == "image" and re.search(r"\d", "".join(subject_key(names[file])))
    ]
    return len(own) > 1 or len(numbered) < max(len(others), 1) or _lie_alike([*own, *numbered])


def _lie_alike(files: Sequence[Path]) -> bool:
    try:
        return (
            len({(grid.shape, grid.index_to_world.round(2).tobytes()) for grid in map(read_grid, files)}) == 1
        )
    except InputError:
        return True


def image_cases(files: Sequence[Path], choice: str | None, labelled: Collection[str]) -> Named:
    """Return the cases among image files, less the labels that lie beside them.

    `labelled` are the names under which the labels go; `choice` picks contrasts, as in "t1,flair".
    """
    choice = _of_files(choice)
    keys = {subject_key(case_name(file)) for file in files if not is_labels(file)}
    files = [
        file
        for file in files
        if not (
            file.name.lower().endswith((".seg.nrrd", ".seg.nhdr"))
            or (is_labels(file) and subject_key(case_name(file)) in keys)
        )
    ]
    if grouped := _by_channel(files, labelled):
        return grouped
    if choice is None or not any(_is_contrast(file, choice.split(",")[0]) for file in files):
        return list(zip(names_of(files), files, strict=True))
    subjects = defaultdict(list)
    for file in files:
        subjects[file.parent, subject_key(case_name(file))].append(file)
    chosen = [
        _contrasts(own, choice, "_".join(key) or folder.name) for (folder, key), own in subjects.items()
    ]
    return list(
        zip(names_of([own[0] if isinstance(own, list) else own for own in chosen]), chosen, strict=True)
    )


def label_cases(files: Sequence[Path], folders: Sequence[Path]) -> Named:
    """Return the cases among files of labels, less the images that lie beside them."""
    keys = {subject_key(case_name(path)) for path in (*files, *folders) if label_rank(path.name)}
    files = [file for file in files if is_labels(file) or subject_key(case_name(file)) not in keys]
    return list(zip(names_of(files), files, strict=True))


def names_of(files: Sequence[Path]) -> list[str]:
    """Name files by themselves or, where they lie in subjects' folders, after those."""
    names = [case_name(file) for file in files]
    if len({file.parent for file in files}) < 2:
        return names
    root = Path(os.path.commonpath([file.parent for file in files]))
    subjects, keys = [subject_of(file.parent, root) for file in files], [subject_key(name) for name in names]
    told = len(set(keys)) == len(keys) and keys != [subject_key(subject) for subject in subjects]
    sharing = Counter(subjects)
    return (
        names
        if told
        else [s if sharing[s] == 1 else _within(s, n) for s, n in zip(subjects, names, strict=True)]
    )


def _within(subject: str, name: str) -> str:
    return name if name.startswith(subject) else f"{subject}_{name}"


def _by_channel(files: Sequence[Path], labelled: Collection[str]) -> Named:
    """Gather nnU-Net's NAME_0000, NAME_0001..., unless those are the cases' own numbers."""
    found = [_CHANNEL.fullmatch(case_name(file)) for file in files]
    if not (files and all(found)) or any(case_name(file) in labelled for file in files):
        return []
    cases: dict[str, dict[int, Path]] = defaultdict(dict)
    for parts, file in zip(filter(None, found), files, strict=True):
        cases[parts[1]][int(parts[2])] = file
    dataset, most = dataset_of(files[0]), 1 + max(max(own) for own in cases.values())
    count = dataset.channels if dataset else 0
    whole = all(len(own) == most for own in cases.values())
    said = (
        count >= most
        or set(cases) <= set(labelled)
        or (whole and files[0].parent.name in ("imagesTr", "imagesTs"))
    )
    if sum(map(len, cases.values())) < len(files) or not (
        said or (whole and (most == 1 or (len(cases) > 1 and most <= _USUAL_CHANNELS)))
    ):
        return []
    wanted = range(max(count, most))
    if lacking := [f"{name}_{k:04}" for name, own in cases.items() for k in wanted if k not in own]:
        raise InputError(
            f"{files[0].parent} lacks the channels {listed(lacking)}. Add them, or take those cases out."
        )
    return [(name, [own[k] for k in wanted] if len(wanted) > 1 else own[0]) for name, own in cases.items()]


def subject_images(
    folders: Sequence[Path], organs: Sequence[Wanted], choice: str | None, labels: Sequence[Path]
) -> Named:
    """Return the images in subjects' folders. `labels` are their label files, whose names may say which."""
    choice = _of_files(choice)
    found: Named = []
    for subject, files in _by_subject(folders, derived=False).items():
        images = [
            file
            for file in files
            if kind_of(file) == "image"
            and not (is_labels(file) or label_rank(file.parent.name) or names_organ(case_name(file), organs))
        ]
        if choice is None:
            drawn_on = [
                file
                for file in images
                if any(label.name.startswith(f"{case_name(file)}_") for label in labels)
            ]
            images = drawn_on or images
        for name, own in _numbered_apart(subject, images):
            found.append((name, _contrasts(own, choice, name)))
    return found


def subject_labels(folders: Sequence[Path], organs: Sequence[Wanted]) -> Named:
    """Return the labels in subjects' folders: each a file, a folder of organs, or {organ: file}."""
    found: Named = []
    for subject, files in _by_subject(folders, derived=True).items():
        own = [
            file for file in files if names_organ(case_name(file), organs) or file.name.endswith(".seg.nrrd")
        ]
        ranks = [label_rank(file.name) or label_rank(file.parent.name) / 2 for file in files]
        likeliest = [file for file, rank in zip(files, ranks, strict=True) if rank == max(ranks)]
        masks = {part[1]: file for file in files if (part := re.search(r"_label-([^_.]+)", file.name))}
        if any(names_organ(name, organs) for name in masks):
            found.append((subject, masks))
        elif own or any(entries_of(folder, "mrep") for folder in {file.parent for file in files}):
            found.append((subject, (own or files)[0].parent))
        elif not max(ranks):
            found.append((subject, files[0].parent))
        else:
            likeliest = [file for file in likeliest if case_name(file) == "aseg"] or likeliest
            for name, same in _numbered_apart(subject, likeliest):
                found.append((name, same[0] if len(same) == 1 else {case_name(file): file for file in same}))
    return found


def _by_subject(folders: Sequence[Path], *, derived: bool) -> dict[str, list[Path]]:
    """Return each subject's files. With `derived`, those under BIDS' `derivatives` count too."""
    if any(folder.name.startswith("sub-") for folder in folders):
        folders = [f for f in folders if f.name.startswith("sub-") or (derived and f.name == "derivatives")]
    root = Path(os.path.commonpath([folder.parent for folder in folders])) if folders else Path()
    subjects = defaultdict(list)
    tops = [folder for folder in folders if folder.name not in _NO_SUBJECTS]
    for folder in (inner for top in tops for inner in _walk(top, _DEEPEST)):
        for file in entries_of(folder, *MARKS):
            subjects[subject_of(folder, root)].append(file)
    return subjects


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    """Yield a folder and those in it. Beside BIDS' `anat` or FreeSurfer's `mri`, the others hold no scans."""
    yield folder
    inner = entries_of(folder, "folder") if depth > 1 and folder.name not in ("anat", "mri") else []
    for child in [child for child in inner if child.name in ("anat", "mri")] or inner:
        if child.name not in _NO_SUBJECTS and (is_holder(child.name) or not entries_of(folder, *MARKS)):
            yield from _walk(child, depth - 1)


def _numbered_apart(subject: str, files: Sequence[Path]) -> list[tuple[str, list[Path]]]:
    """Part a subject's files into cases where only a number tells them apart, as with runs or days."""
    groups = defaultdict(list)
    for file in files:
        groups[subject_key(case_name(file))].append(file)
    if len(groups) < 2 or len({re.sub(r"\d+", "#", " ".join(key)) for key in groups}) > 1:
        return [(subject, list(files))] if files else []
    return [(_within(subject, case_name(own[0])), own) for own in groups.values()]


def _of_files(choice: str | None) -> str | None:
    """A choice such as ":2" is among the volumes within each file."""
    return None if choice and choice.lstrip().startswith(":") else choice


def _is_contrast(file: Path, name: str) -> bool:
    return f" {' '.join(words_of(name))} " in f" {' '.join(words_of(case_name(file)))} "


def _contrasts(files: Sequence[Path], choice: str | None, case: str) -> Path | list[Path]:
    """Return a case's one image, or those that `choice` names, as channels."""
    names = listed(map(case_name, files))
    if choice is None and len(files) > 1:
        words = [words_of(case_name(file))[-1] for file in files[:2]]
        raise InputError(
            f"{case} has several images: {names}. "
            f"Choose one with --series {words[0]}, or take channels with --series {','.join(words)}."
        )
    chosen = [] if choice else list(files)
    for name in choice.split(",") if choice else ():
        fitting = [file for file in files if _is_contrast(file, name)]
        fitting = [file for file in fitting if words_of(case_name(file)) == words_of(name)] or fitting
        if len(fitting) != 1:
            raise InputError(
                f"--series {name} fits {len(fitting)} of the images of {case}: {names}. It must fit one."
            )
        chosen += fitting
    return chosen[0] if len(chosen) == 1 else chosen
