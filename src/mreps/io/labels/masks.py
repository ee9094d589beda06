"""Organs' masks, from label maps, segmentations, structure sets and closed surfaces."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.words import listed
from mreps.imaging.marks import Contour
from mreps.imaging.masks import occupied_box
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io.files import Note, ignore
from mreps.io.images.scans import require_overlap
from mreps.io.labels.choosing import by_value, report_missing
from mreps.io.labels.contour_masks import fill_contours
from mreps.io.labels.label_maps import masks_in
from mreps.io.labels.sources import Only, label_image, own_sources, resolved, roi_contours, title_of
from mreps.io.meshes import read_surface
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted

_VOXELS_ACROSS = (80, 300)  # of a filled surface: across a cube of its volume, and at most along its length


def read_masks(
    source: Any, organs: Sequence[Wanted], *, like: Grid | None = None, note: Note = ignore
) -> dict[str, Volume]:
    """Return a mask for each organ that is there, each on the whole grid of its own source.

    The source is a label map, segmentation, structure set or closed surface, as a file or in memory;
    a folder with one of these, or with one for each organ; or {organ: one of them}.
    `like` is the image's grid: masks must overlap it, and contours are filled on it.
    """
    source = resolved(source, organs)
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
                require_overlap(mask.grid.world(corners), like, f"The {name} of {title_of(source)}")
        else:
            present += f" ({name} is empty)"
    report_missing(title_of(source), organs, kept, present, note)
    return kept


def _each_own(
    sources: Mapping[str, Any], organs: Sequence[Wanted], like: Grid | None, note: Note
) -> dict[str, Volume]:
    masks: dict[str, Volume] = {}
    for organ, part in own_sources(sources, organs).items():
        masks |= _masks(resolved(part, [organ]), [organ], like, note, organ.name)[0]
    return masks


def _masks(
    source: Any, organs: Sequence[Wanted], like: Grid | None, note: Note, stem: str = ""
) -> tuple[dict[str, Volume], str]:
    """Return the masks found in one source, and what it holds, in words."""
    kind = kind_of(source) if isinstance(source, Path) else None
    stem = stem or (case_name(source) if kind else "")
    if kind == "dicom":
        found, present = roi_contours(source, organs)
        closed = {name: [c for c in contours if c.closed] for name, contours in found.items()}
        return {name: _filled(c, like, name, source, note) for name, c in closed.items() if c}, present
    if kind == "surface" or isinstance(source, Surface):
        names = by_value([Only(organ.name, None) for organ in organs], [1], stem)
        return {name: _solid(read_surface(source) if kind else source) for name in names}, "one surface"
    return masks_in(label_image(source), organs, like, title_of(source), stem, note)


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
