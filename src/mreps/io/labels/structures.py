"""Organs from DICOM: the ROIs of a structure set, and the segments of a SEG."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mreps.base.words import counted, listed
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Volume
from mreps.io import limits
from mreps.io.dicom.polygons import without_keyholes
from mreps.io.dicom.rtstruct import Roi, read_rois
from mreps.io.dicom.seg import read_seg
from mreps.io.files import Note
from mreps.io.images.scans import require_overlap
from mreps.io.images.squaring import squared
from mreps.io.labels.choosing import by_name_or_number
from mreps.io.labels.contour_masks import fill_contours, united
from mreps.io.labels.sources import Backdrop, union_of
from mreps.io.organs import Wanted
from mreps.io.worlds import hashes, require_drawn_on, world_of


def roi_contours(
    path: Path, organs: Sequence[Wanted], backdrop: Backdrop, stem: str, note: Note
) -> tuple[dict[str, tuple[Contour, ...]], str]:
    """Return the contours found, and what the file holds, in words."""
    found, present = _rois(path, organs, backdrop, stem, note)
    drawn = {}
    for name, rois in found.items():
        drawings = [roi.drawing.contours for roi in rois]
        as_stated = len(rois) == 1 and rois[0].drawing.even_odd
        contours = drawings[0] if as_stated else united(drawings, f"the {name}", note)
        drawn[name] = tuple(part for contour in contours for part in without_keyholes(contour))
    return drawn, present


def roi_masks(
    path: Path, organs: Sequence[Wanted], backdrop: Backdrop, stem: str, note: Note
) -> tuple[dict[str, Volume], str]:
    found, present = _rois(path, organs, backdrop, stem, note)
    masks: dict[str, Volume] = {}
    for name, rois in found.items():
        parts = [mask for roi in rois if (mask := _filled(roi, backdrop, name, note))]
        masks |= {name: union_of(parts)} if parts else {}
        present += "" if parts else f" ({name} has only open contours)"
    return masks, present


def seg_masks(
    path: Path, organs: Sequence[Wanted], backdrop: Backdrop, stem: str, note: Note
) -> tuple[dict[str, Volume], str]:
    seg = read_seg(path)
    require_drawn_on(world_of(path), backdrop.world, path.name, note)
    chosen = by_name_or_number(organs, seg.names, seg.numbers, stem, note, serial=True)
    if chosen and seg.is_fractional:
        note(f"{path.name} holds fractions, and a voxel of more than a half was taken as inside.")
    masks = {
        name: union_of([seg.mask(k, backdrop.world.series, backdrop.grid) for k in places])
        for name, places in chosen.items()
    }
    masks = {name: squared(mask, path, note, labels=True) for name, mask in masks.items()}
    return masks, f"the segments {listed(seg.names)}"


def _rois(
    path: Path, organs: Sequence[Wanted], backdrop: Backdrop, stem: str, note: Note
) -> tuple[dict[str, list[Roi]], str]:
    rois, world = read_rois(path), world_of(path if backdrop.world.frames or backdrop.world.images else None)
    names = [roi.name for roi in rois]
    chosen = by_name_or_number(organs, names, [roi.number for roi in rois], stem, note, serial=True)
    found, present = {}, f"the ROIs {listed(names)}"
    for name, places in chosen.items():
        for roi in (rois[k] for k in places):
            own = hashes([roi.frame_uid])
            several = len(world.frames) > 1 and own and backdrop.world.frames & world.frames
            lies_in = replace(world, frames=own, images=frozenset()) if several else world
            require_drawn_on(
                lies_in, backdrop.world, f"The ROI {roi.name} of {path.name}" if several else path.name, note
            )
            if roi.drawing.remarks:
                note(f"The ROI {roi.name} has {'; '.join(roi.drawing.remarks)}.")
        if drawn := [rois[k] for k in places if rois[k].drawing.contours]:
            found[name] = drawn
        else:
            present += f" ({name} has no contours)"
    return found, present


def _filled(roi: Roi, backdrop: Backdrop, name: str, note: Note) -> Volume | None:
    closed, like = [contour for contour in roi.drawing.contours if contour.closed], backdrop.grid
    if not closed:
        return None
    if left := len(roi.drawing.contours) - len(closed) + len(roi.drawing.points):
        note(f"The ROI {roi.name} has {counted(left, 'open contour')} or points, left out of its mask.")
    points = np.concatenate([contour.points for contour in closed])
    if like and backdrop.bounds:
        require_overlap(points, like, f"The {name} of {roi.source}")
    elif like:
        index, margin = like.index(points), np.ceil(3 / like.spacing) + 1
        low, high = np.floor(index.min(axis=0) - margin), np.ceil(index.max(axis=0) + margin)
        like = like.cropped(tuple(slice(int(a), int(b) + 1) for a, b in zip(low, high, strict=True)))
        limits.check_voxels(f"The {name} of {roi.source}", like.shape)
    return fill_contours(closed, like, f"the {name}", note, even_odd=roi.drawing.even_odd)
