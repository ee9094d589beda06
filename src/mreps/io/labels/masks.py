"""Organs' masks and contours, from whatever holds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.sections import contours_of
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io.dicom.rtstruct import read_rois
from mreps.io.dicom.survey import read_header, reading_dicom, survey
from mreps.io.files import Note, case_name, existing, ignore, kind_of, listed, visible_files
from mreps.io.images.files import ImageFile, read_image_file, read_image_header, unpack_sitk
from mreps.io.images.scans import require_overlap
from mreps.io.labels.choosing import MissingOrgans, by_name, by_value, curves_by_organ, report_missing
from mreps.io.labels.contour_masks import fill_contours
from mreps.io.labels.label_maps import masks_in, whole_labels
from mreps.io.labels.segments import SEGMENTATION_FILE, UNREVIEWED, occupied_box, segments_of
from mreps.io.markups import curve_contour, read_markups
from mreps.io.meshes import SPOKES_ENDING, read_surface
from mreps.io.organs import Wanted

_VOXELS_ACROSS = (80, 300)  # of a filled surface: across a cube of its volume, and at most along its length


@dataclass(frozen=True)
class _Only:
    """An organ to look for in a source of its own."""

    name: str
    value: int | str | None


def read_masks(
    source: Any, organs: Sequence[Wanted], *, like: Grid | None = None, note: Note = ignore
) -> dict[str, Volume]:
    """Return a mask for each organ that is there, each on the whole grid of its own source.

    The source is a label map, segmentation, structure set or closed surface, as a file or in memory;
    a folder with one of these, or with one for each organ; or {organ: one of them}.
    `like` is the image's grid: masks must overlap it, and contours are filled on it.
    """
    source = _resolved(source, organs)
    if isinstance(source, Mapping):
        masks, present = _each_own(source, organs, like, note), listed(source)
    else:
        masks, present = _masks(source, organs, like, note)
    kept = {}
    for name, mask in masks.items():
        box = occupied_box(mask.array)
        if box[0].stop:
            kept[name] = mask
            if like:
                corners = np.array(list(product(*[(part.start, part.stop - 1) for part in box])))
                require_overlap(mask.grid.world(corners), like, f"The {name} of {_title(source)}")
        else:
            present += f" ({name} is empty)"
    report_missing(_title(source), organs, kept, present, note)
    return kept


def read_contours(
    source: Any, organs: Sequence[Wanted], *, note: Note = ignore
) -> dict[str, tuple[Contour, ...]]:
    """Return the contours of each organ that has any: from markups, or any source of `read_masks`."""
    curve_files = _curve_files(source)
    source = source if curve_files else _resolved(source, organs)
    if curve_files:
        found, present = _curves(curve_files, organs)
    elif isinstance(source, Mapping):
        own = _own_sources(source, organs).items()
        found = {o.name: read_contours(part, [_Only(o.name, None)], note=note)[o.name] for o, part in own}
        present = listed(source)
    elif isinstance(source, Path) and kind_of(source) == "dicom":
        found, present = _rois(source, organs)
    else:
        return {name: contours_of(mask) for name, mask in read_masks(source, organs, note=note).items()}
    report_missing(_title(source), organs, found, present, note)
    return found


def labels_in(source: Any) -> tuple[str | int, ...]:
    """Return the names of a source's segments, ROIs or files, or else its label values."""
    source = _resolved(source, ())
    if isinstance(source, Mapping):
        return tuple(source)
    if isinstance(source, Path) and kind_of(source) == "dicom":
        return tuple(roi.name for roi in read_rois(source) if roi.contours)
    if isinstance(source, Path) and kind_of(source) == "surface":
        return (case_name(source),)
    image = _image(source)
    if segments := segments_of(image, _title(source)):
        return tuple(segment.name for segment in segments)
    values = whole_labels(image.layers[0].array, _title(source))[1]
    return tuple(int(value) if float(value).is_integer() else 1 for value in values)


def is_unreviewed(source: Any) -> bool:
    """Return whether labels are as mreps wrote them: saving them from another program clears the mark."""
    source = _resolved(source, ())
    if isinstance(source, Mapping):
        return any(map(is_unreviewed, source.values()))
    if isinstance(source, Path) and kind_of(source) == "dicom":
        with reading_dicom(source):
            return bool(read_header(source).get("StructureSetDescription") == UNREVIEWED) and not _approved(
                source
            )
    return (
        isinstance(source, Path)
        and kind_of(source) == "image"
        and UNREVIEWED in read_image_header(source)[1].values()
    )


def _approved(path: Path) -> bool:
    import pydicom

    return bool(pydicom.dcmread(path, force=True).get("ApprovalStatus") == "APPROVED")


def _title(source: Any) -> str:
    if isinstance(source, Mapping):
        folders = {Path(part).parent for part in source.values() if isinstance(part, str | os.PathLike)}
        return str(folders.pop()) if len(folders) == 1 else "The set of masks"
    return str(source) if isinstance(source, str | os.PathLike) else "The label map"


def _resolved(source: Any, organs: Sequence[Wanted]) -> Any:
    """Turn a folder into the file that holds its labels, or into {name: file}."""
    if not isinstance(source, str | os.PathLike):
        return source
    path = existing(source)
    if not path.is_dir():
        return path
    if (path / SEGMENTATION_FILE).is_file():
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


def _own_sources(sources: Mapping[str, Any], organs: Sequence[Wanted]) -> dict[_Only, Any]:
    parts, places = list(sources.values()), by_name(organs, list(sources))
    return {_Only(o.name, o.value): parts[places[o.name]] for o in organs if o.name in places}


def _each_own(
    sources: Mapping[str, Any], organs: Sequence[Wanted], like: Grid | None, note: Note
) -> dict[str, Volume]:
    masks: dict[str, Volume] = {}
    for organ, part in _own_sources(sources, organs).items():
        masks |= _masks(_resolved(part, [organ]), [organ], like, note, organ.name)[0]
    return masks


def _masks(
    source: Any, organs: Sequence[Wanted], like: Grid | None, note: Note, stem: str = ""
) -> tuple[dict[str, Volume], str]:
    """Return the masks found in one source, and what it holds, in words."""
    kind = kind_of(source) if isinstance(source, Path) else None
    stem = stem or (case_name(source) if kind else "")
    if kind == "dicom":
        found, present = _rois(source, organs)
        closed = {name: [c for c in contours if c.closed] for name, contours in found.items()}
        return {name: _filled(c, like, name, source, note) for name, c in closed.items() if c}, present
    if kind == "surface" or isinstance(source, Surface):
        names = by_value([_Only(organ.name, None) for organ in organs], [1], stem)
        return {name: _solid(read_surface(source) if kind else source) for name in names}, "one surface"
    return masks_in(_image(source), organs, like, _title(source), stem, note)


def _image(source: Any) -> ImageFile:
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


def _rois(path: Path, organs: Sequence[Wanted]) -> tuple[dict[str, tuple[Contour, ...]], str]:
    rois = read_rois(path)
    names = [roi.name for roi in rois]
    found = {name: rois[place].contours for name, place in by_name(organs, names).items()}
    empty = "".join(f" ({name} has no contours)" for name, contours in found.items() if not contours)
    return {
        name: contours for name, contours in found.items() if contours
    }, f"the ROIs {listed(names)}{empty}"


def _filled(contours: Sequence[Contour], like: Grid | None, name: str, path: Path, note: Note) -> Volume:
    if like:
        require_overlap(
            np.concatenate([contour.points for contour in contours]), like, f"The {name} of {path}"
        )
    return fill_contours(contours, like, f"the {name}", note)


def _solid(surface: Surface) -> Volume:
    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    spacing = max(
        abs(surface.volume_mm3) ** (1 / 3) / _VOXELS_ACROSS[0], (high - low).max() / _VOXELS_ACROSS[1]
    )
    return surface.fill(Grid.spanning(low - 2.5 * spacing, high + 2 * spacing, spacing))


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
