"""Organs' contours, from curves, structure sets or a few drawn slices."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mreps.base.words import listed
from mreps.imaging.marks import Contour
from mreps.imaging.sections import contours_of
from mreps.io.files import Note, existing, ignore, visible_files
from mreps.io.labels.choosing import MissingOrgans, curves_by_organ, report_missing
from mreps.io.labels.masks import (
    read_masks,
)
from mreps.io.labels.sources import Only, own_sources, resolved, roi_contours, title_of
from mreps.io.markups import curve_contour, read_markups
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted


def read_contours(
    source: Any, organs: Sequence[Wanted], *, note: Note = ignore
) -> dict[str, tuple[Contour, ...]]:
    """Return the contours of each organ that has any: from markups, or any source of `read_masks`."""
    curve_files = _curve_files(source)
    source = source if curve_files else resolved(source, organs)
    if curve_files:
        found, present = _curves(curve_files, organs)
    elif isinstance(source, Mapping):
        own = own_sources(source, organs).items()
        found = {o.name: read_contours(part, [Only(o.name, None)], note=note)[o.name] for o, part in own}
        present = listed(source)
    elif isinstance(source, Path) and kind_of(source) == "dicom":
        found, present = roi_contours(source, organs)
    else:
        return {name: contours_of(mask) for name, mask in read_masks(source, organs, note=note).items()}
    report_missing(title_of(source), organs, found, present, note)
    return found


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
        if organ:
            found[organ] = (*found.get(organ, ()), curve_contour(markup, file))
    return found, f"the curves {listed(markup.name or case_name(file) for file, markup in curves)}"
