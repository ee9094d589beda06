"""Making a user's mask fit to be fitted, and saying what was changed."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.masks import is_cut, occupied_box, padded, points_in, signed_distance, slice_areas
from mreps.imaging.volume import Grid, Volume

MARGIN = 3  # voxels kept round an organ
PLAUSIBLE_MM = (1.0, 1000.0)  # an organ's longest extent
LARGE_PART = 0.4  # of the largest piece


def organ_mask(mask: Volume) -> tuple[Volume, tuple[str, ...]]:
    """Return one solid organ, cropped, with notes. It touches the grid's edge only where it is cut."""
    mask, notes = _with_margin(mask), []
    extent = max([part.stop - part.start for part in occupied_box(mask.array)] * mask.grid.spacing)
    if not PLAUSIBLE_MM[0] <= extent <= PLAUSIBLE_MM[1]:
        raise InputError(
            f"The organ is {extent:.3g} mm long. Check that the file's spacing is in millimetres."
        )
    millilitres = mask.grid.voxel_mm3 / 1000
    inside, skipped = _between_slices(mask)
    if skipped:
        notes.append(f"{skipped} skipped slices were filled in between the labelled ones.")
    main = _main_piece(inside, millilitres)
    if dropped := inside.sum() - main.sum():
        notes.append(f"{dropped} stray voxels ({dropped * millilitres:.2g} mL) were dropped.")
    solid = _solid(main)
    if filled := solid.sum() - main.sum():
        notes.append(f"{filled * millilitres:.2g} mL of cavities or tunnels were filled.")
    if solid.sum() < 8:
        raise InputError(f"The organ has only {solid.sum()} voxels. Label it on a finer grid.")
    organ = _with_margin(mask.with_array(solid))
    if is_cut(organ):
        notes.append("The organ runs off the image, and was fitted where it is seen.")
    return organ, tuple(notes)


def usable_masks(
    masks: Mapping[str, Volume], image: Grid | None = None
) -> tuple[dict[str, tuple[Volume, tuple[str, ...]]], list[str]]:
    """Return `organ_mask` of one case's organs, and why any was skipped. Raise InputError if all are."""
    usable, faults = {}, []
    for name, mask in masks.items():
        try:
            organ, notes = organ_mask(mask)
            if image and image.contains(points_in(organ)).mean() < 0.5:
                raise InputError("It lies outside the image. Check that the labels belong to this scan.")
            usable[name] = organ, notes
        except InputError as error:
            faults.append(f"{name} was skipped: {error}")
    if not usable:
        raise InputError(next(iter(faults), "None of the organs is labelled in this case."))
    return usable, faults


def _with_margin(mask: Volume) -> Volume:
    """Crop to the organ and a margin. A face that it merely grazes, or a tight crop, cuts nothing."""
    box = occupied_box(mask.array)
    if not box[0].stop:
        raise InputError("The mask is empty. Check the organ's label value or name.")
    touched = np.array(
        [[part.start == 0, part.stop == n] for part, n in zip(box, mask.array.shape, strict=True)]
    )
    tight = Volume(np.ascontiguousarray(mask.array[box], bool), mask.grid.cropped(box).matrix)
    sections = [slice_areas(tight.array, axis) for axis in range(3)]
    broad = np.array([areas[[0, -1]] > 0.3 * areas.max() for areas in sections])
    return padded(tight, np.where(touched & broad & ~touched.all(), 0, MARGIN))


def _between_slices(mask: Volume) -> tuple[Array, int]:
    """Interpolate a mask that was labelled on every few slices only; return it and how many were added."""
    for axis in range(3):
        skips = _skips(slice_areas(mask.array, axis))
        if len(skips):
            stack, spacing = np.moveaxis(mask.array.copy(), axis, 0), np.delete(mask.grid.spacing, axis)
            for low, high in skips:
                stack[low + 1 : high] = _morphed(stack[low], stack[high], high - low, spacing)
            return np.moveaxis(stack, 0, axis), int(np.sum(np.diff(skips) - 1))
    return mask.array, 0


def _skips(areas: Array) -> Array:
    """Return (k, 2): the slices on either side of each gap in one organ.

    That is one forgotten slice, or two or more gaps at which the label stops bluntly. Separate pieces
    taper towards the gaps between them.
    """
    drawn, (runs, count) = np.flatnonzero(areas), ndimage.label(areas)
    sides = np.column_stack([drawn[:-1], drawn[1:]])[np.diff(drawn) > 1]
    widths, solid = np.diff(sides)[:, 0] - 1, areas[sides].min(axis=1) > 0.05 * areas.max()
    fullest = np.array(ndimage.maximum(areas, runs, np.arange(count + 1)))
    blunt = solid & (areas[sides] > 0.6 * fullest[runs[sides]]).all(axis=1)
    return sides[widths <= widths[blunt].max() if blunt.sum() > 1 else solid & (widths == 1)]


def _morphed(first: Array, last: Array, steps: int, spacing: Array) -> Array:
    """Return the slices between two. If they barely overlap, the section travels from one to the other."""
    way = np.argwhere(last).mean(axis=0) - np.argwhere(first).mean(axis=0)
    way *= np.sum(first & last) < 0.5 * min(first.sum(), last.sum())
    before, after = signed_distance(first, spacing), signed_distance(last, spacing)
    fields = [
        (1 - share) * ndimage.shift(before, share * way, order=1, mode="nearest")
        + share * ndimage.shift(after, (share - 1) * way, order=1, mode="nearest")
        for share in np.arange(1, steps) / steps
    ]
    return np.array(fields) < 0


def _main_piece(inside: Array, millilitres: float) -> Array:
    """Return the largest piece, with all that lies within a voxel or two of it."""
    everywhere = np.ones((3, 3, 3))
    pieces, count = ndimage.label(inside, everywhere)
    if count == 1:
        return inside
    pieces = ndimage.label(ndimage.maximum_filter(inside, 3), everywhere)[0] * inside
    sizes = np.bincount(pieces[inside])
    second, first = np.sort(sizes)[-2:]
    if second > LARGE_PART * first:
        raise InputError(
            f"The mask has two large parts ({first * millilitres:.3g} and {second * millilitres:.3g} mL). "
            "Which is meant? Give each its own label."
        )
    return pieces == sizes.argmax()


def _solid(inside: Array) -> Array:
    """Fill cavities and tunnels."""
    solid = inside.copy()
    for axis in range(3):
        flat = np.zeros((3, 3, 3), bool)
        flat[(slice(None),) * axis + (1,)] = ndimage.generate_binary_structure(2, 1)
        gaps = ndimage.label(~inside, flat)[0]
        rim = np.concatenate([gaps.take([0, -1], other).ravel() for other in {0, 1, 2} - {axis}])
        open_to_rim = np.zeros(gaps.max() + 1, bool)
        open_to_rim[rim] = open_to_rim[0] = True
        holes = ~open_to_rim[gaps]
        if holes.any():
            pieces = ndimage.label(holes)[0]
            for number, box in enumerate(ndimage.find_objects(pieces), 1):
                hole = pieces[box] == number
                solid[box] |= hole & _is_closed_in(inside, hole, box, axis)
    return solid


def _is_closed_in(inside: Array, hole: Array, box: tuple[slice, ...], axis: int) -> bool:
    """A hole in each of its slices is a cavity or a tunnel unless it is a dent, open at one end only."""
    ends = np.clip([box[axis].start - 1, box[axis].stop], 0, inside.shape[axis] - 1)
    column = np.moveaxis(inside[(*box[:axis], slice(None), *box[axis + 1 :])], axis, 0)
    capped = column[ends][:, hole.any(axis=axis)].mean(axis=1) > 0.25
    return bool(capped[0] == capped[1])
