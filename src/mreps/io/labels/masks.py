"""Organs' masks, from label maps, segmentations, structure sets and closed surfaces."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.words import listed
from mreps.imaging.masks import occupied_box
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.io.files import Note, ignore
from mreps.io.images.scans import require_overlap
from mreps.io.images.squaring import squared
from mreps.io.labels.choosing import lone_organ, report_missing, require_named
from mreps.io.labels.label_maps import NO_VALUES, masks_in
from mreps.io.labels.probabilities import are_probabilities, probabilities_in
from mreps.io.labels.segments import segments_of
from mreps.io.labels.sources import (
    Backdrop,
    dicom_kind,
    label_image,
    own_sources,
    resolved,
    title_of,
    union_of,
)
from mreps.io.labels.structures import roi_masks, seg_masks
from mreps.io.meshes import read_surface
from mreps.io.names import case_name, kind_of
from mreps.io.organs import Wanted
from mreps.io.worlds import world_of

_VOXELS_ACROSS = (80, 300)  # of a filled surface: across a cube of its volume, and at most along its length


def read_masks(
    source: Any,
    organs: Sequence[Wanted],
    *,
    like: Grid | None = None,
    drawn_on: Any = None,
    note: Note = ignore,
) -> dict[str, Volume]:
    """Return a mask for each organ that is there, each on the whole grid of its own source.

    The source is a label map, segmentation, structure set, SEG or closed surface, as a file or in memory;
    a folder with one of these, or with one for each organ; or {organ: one of them}.
    `like` is the image's grid: masks must overlap it, and contours are filled on it. `drawn_on` is the
    image as `read_scan` takes it: the labels must share its frame of reference, and take its NIfTI form.
    """
    return masks_against(source, organs, Backdrop(world_of(drawn_on), like), note)


def masks_against(
    source: Any, organs: Sequence[Wanted], backdrop: Backdrop, note: Note, *, unnamed: bool = False
) -> dict[str, Volume]:
    """As `read_masks`. A lone mask that could be several of the organs is an error, unless `unnamed`."""
    source = resolved(source, organs)
    if isinstance(source, Mapping):
        masks, present = _each_own(source, organs, backdrop, note), listed(source)
    else:
        masks, present = _masks(source, organs, backdrop, note)
    kept = {}
    for name, mask in masks.items():
        box = occupied_box(mask.array)
        if box[0].stop:
            kept[name] = mask
            if backdrop.grid and backdrop.bounds:
                corners = mask.grid.world(
                    np.array(list(product(*[(part.start, part.stop - 1) for part in box])))
                )
                require_overlap(corners, backdrop.grid, f"The {name or 'drawing'} of {title_of(source)}")
        else:
            present += f" ({name or 'it'} is empty)"
    if not unnamed:
        require_named(title_of(source), organs, kept)
    report_missing(title_of(source), organs, kept, present, note, bool(masks) or present == NO_VALUES)
    return kept


def _each_own(
    sources: Mapping[str, Any], organs: Sequence[Wanted], backdrop: Backdrop, note: Note
) -> dict[str, Volume]:
    masks = {}
    for organ, parts in own_sources(sources, organs).items():
        found = [_masks(resolved(part, [organ]), [organ], backdrop, note, organ.name)[0] for part in parts]
        if own := [mask for one in found for mask in one.values()]:
            hard = [mask.with_array(mask.array > 0.5) for mask in own] if backdrop.soft and own[1:] else own
            masks[organ.name] = union_of(hard)
    return masks


def _masks(
    source: Any, organs: Sequence[Wanted], backdrop: Backdrop, note: Note, stem: str = ""
) -> tuple[dict[str, Volume], str]:
    """Return the masks found in one source, and what it holds, in words."""
    kind = kind_of(source) if isinstance(source, Path) else None
    stem = stem or (case_name(source) if kind else "")
    if kind == "dicom":
        return (seg_masks if dicom_kind(source) == "SEG" else roi_masks)(source, organs, backdrop, stem, note)
    if kind == "surface" or isinstance(source, Surface):
        names = lone_organ(organs, stem)
        return {name: _solid(read_surface(source) if kind else source) for name in names}, "one surface"
    image = label_image(source, backdrop.world, note)
    if backdrop.soft and not segments_of(image, title_of(source)) and are_probabilities(image.layers):
        layers = [squared(layer, title_of(source), note) for layer in image.layers]
        return probabilities_in(layers, organs, title_of(source), stem)
    return masks_in(image, organs, backdrop.grid if backdrop.bounds else None, title_of(source), stem, note)


def _solid(surface: Surface) -> Volume:
    low, high = surface.vertices.min(axis=0), surface.vertices.max(axis=0)
    spacing = max(
        abs(surface.volume_mm3) ** (1 / 3) / _VOXELS_ACROSS[0], (high - low).max() / _VOXELS_ACROSS[1]
    )
    return surface.fill(Grid.spanning(low - 2.5 * spacing, high + 2 * spacing, spacing))
