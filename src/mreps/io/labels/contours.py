"""Organs' contours, from curves, structure sets or a few drawn slices."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mreps.base.words import listed
from mreps.imaging.marks import Contour
from mreps.imaging.sections import contours_of
from mreps.io.files import Note, existing, ignore, visible_files
from mreps.io.labels.choosing import MissingOrgans, curves_by_organ, report_missing, require_named
from mreps.io.labels.contour_masks import united
from mreps.io.labels.masks import masks_against
from mreps.io.labels.sources import Backdrop, Only, dicom_kind, own_sources, resolved, title_of
from mreps.io.labels.structures import roi_contours
from mreps.io.markups import curve_contour, read_markups
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted
from mreps.io.worlds import world_of


def read_contours(
    source: Any, organs: Sequence[Wanted], *, drawn_on: Any = None, unnamed: bool = False, note: Note = ignore
) -> dict[str, tuple[Contour, ...]]:
    """Return the contours of each organ that has any: from markups, or any source of `read_masks`.

    A lone drawing that could be several of the organs raises an InputError that asks which. With `unnamed`
    it is returned under the key `imaging.marks.UNNAMED`, for a caller that can tell by its place.
    """
    curve_files, backdrop = _curve_files(source), Backdrop(world_of(drawn_on))
    source = source if curve_files else resolved(source, organs)
    if curve_files:
        found, present = _curves(curve_files, organs)
    elif isinstance(source, Mapping):
        found, present = {}, listed(source)
        for organ, parts in own_sources(source, organs).items():
            each = [_own(part, organ, backdrop, note) for part in parts]
            found[organ.name] = united(each, organ.name, note) if each[1:] else each[0]
    elif dicom_kind(source) not in (None, "SEG"):
        found, present = roi_contours(source, organs, backdrop, case_name(source), note)
    else:
        masks = masks_against(source, organs, backdrop, note, unnamed=unnamed)
        return {name: contours_of(mask) for name, mask in masks.items()}
    if not unnamed:
        require_named(title_of(source), organs, found)
    report_missing(title_of(source), organs, found, present, note)
    return found


def _own(source: Any, organ: Only, backdrop: Backdrop, note: Note) -> tuple[Contour, ...]:
    return read_contours(source, [Only(organ.name, None)], drawn_on=backdrop.world, note=note)[organ.name]


def _curve_files(source: Any) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        return []
    path = existing(source)
    if path.is_dir():
        return [file for file in visible_files(path) if kind_of(file) == "markups"]
    return [path] if kind_of(path) == "markups" or path.suffix.lower() == ".json" else []


def _curves(files: list[Path], organs: Sequence[Wanted]) -> tuple[dict[str, tuple[Contour, ...]], str]:
    curves = [(file, m) for file in files for m in read_markups(file) if m.is_curve and len(m.points)]
    if not curves:
        raise MissingOrgans(f"{listed(files)} holds no curves. Draw closed curves, named after their organs.")
    owners = curves_by_organ(organs, [(markup.name, case_name(file), markup.stem) for file, markup in curves])
    found: dict[str, tuple[Contour, ...]] = {}
    for (file, markup), organ in zip(curves, owners, strict=True):
        if organ is not None:
            found[organ] = (*found.get(organ, ()), curve_contour(markup, file))
    return found, f"the curves {listed(markup.name or case_name(file) for file, markup in curves)}"
