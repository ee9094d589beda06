"""Pairing images with their labels, contours and landmarks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.dicom.series import Series, StructureSet
from mreps.io.labels.sources import resolved
from mreps.io.organs import Wanted
from mreps.io.tables import read_manifest
from mreps.workflows.inputs.listing import (
    Entry,
    Inputs,
    Listing,
    curves_together,
    expanded,
    is_manifest,
    is_path,
    list_images,
    list_marks,
    plain_names,
)
from mreps.workflows.inputs.naming import subject_key

_NO_LABELS = "The labels are missing. Give them after the images, or list both in a manifest."


@dataclass(frozen=True, eq=False)
class CaseInputs:
    """Where one case's data are. Nothing has been read yet."""

    name: str
    image: Any = None
    labels: Any = None
    contours: Any = None
    landmarks: Any = None
    series: str | None = None  # which DICOM series of `image` is meant


def find_cases(
    images: Inputs = None,
    labels: Inputs = None,
    *,
    contours: Inputs = None,
    landmarks: Inputs = None,
    organs: Sequence[Wanted] = (),
    series: str | None = None,
) -> list[CaseInputs]:
    """Return a case for each image, or for each label map if no images are given.

    The first argument given may be a manifest. Every case must be in each of the other inputs.
    """
    images, labels = expanded(images), expanded(labels)
    first = labels if images is None else images
    others = {"labels": None if images is None else labels, "contours": contours, "landmarks": landmarks}
    known = [] if images is None else plain_names(images)
    marks = {
        role: list_marks(given, organs, role, known) for role, given in others.items() if given is not None
    }
    if is_manifest(first):
        cases = [
            CaseInputs(
                row.case, list(row.images), row.labels, row.contours, row.landmarks, row.series or series
            )
            for row in read_manifest(first)
        ]
        listing = Listing(tuple(Entry(case.name, None) for case in cases))
    elif images is None:
        listing = list_marks(labels, organs)
        cases = [CaseInputs(entry.name, labels=entry.source) for entry in listing.entries]
    else:
        listing = _narrowed(list_images(images, series, organs, marks.get("labels")), marks.values())
        cases = [CaseInputs(entry.name, entry.source, series=series) for entry in listing.entries]
    _require_distinct([case.name for case in cases])
    if "contours" in marks and len(cases) == 1:
        marks["contours"] = curves_together(marks["contours"], cases[0].name, organs)
    for role, found in marks.items():
        sources = partners(listing, found, role, all_used=role == "labels")
        cases = [replace(case, **{role: source}) for case, source in zip(cases, sources, strict=True)]
    return cases


def find_labelled_cases(
    images: Inputs,
    labels: Inputs,
    organs: Sequence[Wanted],
    *,
    landmarks: Inputs = None,
    series: str | None = None,
) -> list[CaseInputs]:
    """Like `find_cases`. Without `labels`, they are in the manifest, or among the images."""
    images = expanded(images)
    if labels is None and not is_manifest(images):
        if not (isinstance(images, frozenset) or (is_path(images) and images.is_dir())):
            raise InputError(_NO_LABELS)
        labels = images
    cases = find_cases(images, labels, landmarks=landmarks, organs=organs, series=series)
    if any(
        isinstance(case.image, Path) and case.image.is_file() and _is_only(case.image, case.labels, organs)
        for case in cases
    ):
        raise InputError(_NO_LABELS)
    if lacking := [case.name for case in cases if case.labels is None]:
        raise InputError(f"The manifest gives no labels for {listed(lacking)}. Fill in its labels column.")
    return cases


def _is_only(image: Path, labels: Any, organs: Sequence[Wanted]) -> bool:
    """Whether all that was found for labels is the image itself."""
    return isinstance(labels, Path) and (
        labels == image or (labels == image.parent and resolved(labels, organs) == image)
    )


def partners(cases: Listing, marks: Listing, role: str, *, all_used: bool) -> list[Any]:
    """Return each case's source among `marks`, by order, DICOM reference or name."""
    if cases.subject and marks.subject and cases.subject != marks.subject:
        raise InputError(
            f"{cases.subject} and {marks.subject} each hold a scan with its labels. "
            "Give the folder above them, or name the two files."
        )
    if cases.positional and marks.positional:
        if len(cases.entries) != len(marks.entries):
            counts = f"{len(cases.entries)} cases, but {role} for {len(marks.entries)}"
            raise InputError(f"There are {counts}. Give one for each.")
        return [entry.source for entry in marks.entries]
    by_name: dict[object, list[Entry]] = defaultdict(list)
    for mark in marks.entries:
        by_name[mark.name].append(mark)
        by_name[subject_key(mark.name)].append(mark)
    structure_sets = [mark for mark in marks.entries if mark.structures]
    sharing = Counter(map(subject_key, cases.names))
    found = {}
    for case in cases.entries:
        key = subject_key(case.name)
        alike = by_name[key] if key and sharing[key] == 1 else []
        found[case.name] = (
            [mark for mark in structure_sets if _refers(mark, case)] or by_name[case.name] or alike
        )
    for name, several in found.items():
        if len(several) > 1:
            files = listed(getattr(mark.source, "name", mark.name) for mark in several)
            raise InputError(f"Several files hold {role} for {name}: {files}. Name one, or use a manifest.")
    advice = "Cases pair by name or by DICOM reference: rename the files, or list the pairs in a manifest."
    if lacking := [name for name, several in found.items() if not several]:
        raise InputError(f"There are no {role} for {listed(lacking)}.\n{advice}")
    used = {several[0] for several in found.values()}
    spare = [mark.name for mark in marks.entries if mark not in used]
    if spare and all_used and not cases.positional:
        raise InputError(f"Nothing pairs with the {role} of {listed(spare)}.\n{advice}")
    return [several[0].source for several in found.values()]


def _refers(mark: Entry, case: Entry) -> bool:
    drawn = mark.structures
    if drawn is None:
        return False
    phase = len(case.series) == 1 and case.series[0].volume and not case.series[0].is_contrast
    return any(map(drawn.names_slices_of if phase and drawn.instance_uids else drawn.refers_to, case.series))


def _narrowed(images: Listing, marks: Iterable[Listing]) -> Listing:
    """Of several series in one folder, keep those that a structure set refers to, a case each."""
    sets = [mark.structures for listing in marks for mark in listing.entries if mark.structures]

    def chosen(entry: Entry) -> Iterator[Entry]:
        wanted = [series for series in entry.series if any(found.refers_to(series) for found in sets)]
        groups = _as_cases(wanted, sets) if len(entry.series) > 1 else []
        for number, volumes in enumerate(groups, 1):
            name = entry.name if len(groups) == 1 else f"{entry.name}-{number}"
            source = volumes if volumes[0].is_contrast else volumes[0] if len(volumes) == 1 else entry.source
            yield Entry(name, source, tuple(volumes))
        if not groups:
            yield entry

    entries = tuple(part for entry in images.entries for part in chosen(entry))
    return Listing(entries, images.positional and len(entries) == len(images.entries), images.subject)


def _as_cases(wanted: Sequence[Series], sets: Sequence[StructureSet]) -> list[list[Series]]:
    """Keep a series' volumes together, unless they are phases and structure sets name the slices of some."""
    cases = []
    for uid in dict.fromkeys(series.uid for series in wanted):
        volumes = [series for series in wanted if series.uid == uid]
        drawn = [one for one in volumes if any(found.names_slices_of(one) for found in sets)]
        picked = 0 < len(drawn) < len(volumes) and not volumes[0].is_contrast
        cases += [[one] for one in drawn] if picked else [volumes]
    return cases


def _require_distinct(names: list[str]) -> None:
    if not names:
        raise InputError("No case is given. Give at least one.")
    counts = Counter(name.casefold() for name in names)  # they become folders, on any file system
    if twice := sorted({name for name in names if counts[name.casefold()] > 1}):
        raise InputError(f"Several cases are named {listed(twice)}. Rename one, or name them in a manifest.")
