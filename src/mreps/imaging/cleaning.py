"""Making a user's mask fit to be fitted, and saying what was changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.depths import LEAST_PIECE
from mreps.imaging.masks import is_cut, occupied_box, padded, points_in, signed_distance, slice_areas
from mreps.imaging.volume import Grid, Volume

MARGIN = 3  # voxels kept round an organ
PLAUSIBLE_MM = (1.0, 1000.0)  # an organ's longest extent
LARGE_PART = 0.4  # of the largest piece: too much to leave out of a solid organ
SPECK = 0.05  # of the largest piece: a smaller one is dropped
PINHOLE = 10  # voxels: a smaller cavity or tunnel is filled

Keep = Literal["solid", "pieces", "all"]
"""One solid piece; the large pieces, each solid, as a result holds them; or all but specks and pinholes."""


@dataclass(frozen=True, eq=False)
class Anatomy:
    """A mask's separate pieces, and the cavities and tunnels in them."""

    mask: Volume
    labels: Array  # pieces from 1 up, and cavities from -1 down
    pieces: Array  # the voxels of each
    cavities: Array

    @classmethod
    def of(cls, mask: Volume) -> "Anatomy":
        """What lies within a voxel or two of a piece belongs to it."""
        inside, everywhere = mask.array, np.ones((3, 3, 3))
        labels, count = ndimage.label(inside, everywhere)
        if count > 1:
            labels = ndimage.label(ndimage.maximum_filter(inside, 3), everywhere)[0] * inside
        hollow = _solid(inside) & ~inside
        if hollow.any():
            labels -= ndimage.label(hollow)[0]
        sizes = np.bincount(labels[inside])[1:], np.bincount(-labels[hollow])[1:]
        return cls(mask, labels.astype(np.min_scalar_type(-1 - max(map(len, sizes)))), *sizes)

    @property
    def centres(self) -> Array:
        """(pieces, 3) in the world."""
        index = np.nonzero(self.mask.array)
        sums = [np.bincount(self.labels[index], each)[1:] for each in index]
        return self.mask.grid.world(np.transpose(sums / self.pieces))

    def pieces_at(self, points: Array) -> set[int]:
        """Return the pieces, from 0 up, in which any of these points lie."""
        found = self.mask.with_array(self.labels).sample(points, order=0)
        return set((found[found > 0].astype(int) - 1).tolist())

    def keeping(self, pieces: Array, cavities: Array) -> tuple[Volume, tuple[str, ...]]:
        """Return the mask with only the pieces and cavities that are marked true, and what was changed."""
        inside, notes, millilitres = self.mask.array, [], self.mask.grid.voxel_mm3 / 1000
        dropped, filled = self.pieces[~pieces], self.cavities[~cavities].sum()
        if dropped.any() or filled:
            inside = np.concatenate([[False], pieces, ~cavities[::-1]])[self.labels]
        if dropped.any() and filled:  # what was filled in a piece goes with it
            whole = ndimage.label(inside, np.ones((3, 3, 3)))[0]
            inside &= np.isin(whole, whole[inside & self.mask.array])
            filled = np.sum(inside & ~self.mask.array)
        if dropped.max(initial=0) >= SPECK * self.pieces.max():
            notes.append(
                f"A separate part of {dropped.sum() * millilitres:.3g} mL was left out. If it is meant, "
                "give it its own label."
            )
        elif dropped.any():
            notes.append(f"{dropped.sum()} stray voxels ({dropped.sum() * millilitres:.2g} mL) were dropped.")
        if filled:
            notes.append(f"{filled * millilitres:.2g} mL of cavities or tunnels were filled.")
        return self.mask.with_array(inside), tuple(notes)


def organ_mask(mask: Volume, *, keep: Keep = "solid") -> tuple[Volume, tuple[str, ...]]:
    """Return the organ without what it should not keep, and notes.

    It is cropped, and touches the grid's edge only where it is cut.
    """
    mask, notes = _with_margin(mask), []
    extent = max([part.stop - part.start for part in occupied_box(mask.array)] * mask.grid.spacing)
    if not PLAUSIBLE_MM[0] <= extent <= PLAUSIBLE_MM[1]:
        raise InputError(
            f"The organ is {extent:.3g} mm long. Check that the file's spacing is in millimetres."
        )
    inside, skipped = _between_slices(mask)
    if skipped:
        notes.append(f"{skipped} skipped slices were filled in between the labelled ones.")
    anatomy = Anatomy.of(mask.with_array(inside))
    sizes, largest = anatomy.pieces, anatomy.pieces.max()
    if keep == "solid" and (second := np.sort(sizes)[-2:-1].sum()) > LARGE_PART * largest:
        millilitres = mask.grid.voxel_mm3 / 1000
        raise InputError(
            f"The mask has two large parts ({largest * millilitres:.3g} and {second * millilitres:.3g} mL). "
            "Which is meant? Give each its own label."
        )
    least = {"solid": 1, "pieces": LEAST_PIECE, "all": SPECK}[keep] * largest
    organ, changes = anatomy.keeping(sizes >= least, (anatomy.cavities >= PINHOLE) & (keep == "all"))
    if largest < 8:
        raise InputError(f"The organ has only {largest} voxels. Label it on a finer grid.")
    organ, notes = _with_margin(organ), [*notes, *changes]
    if is_cut(organ):
        notes.append("The organ runs off the image, and was fitted where it is seen.")
    return organ, tuple(notes)


def usable_masks(
    masks: Mapping[str, Volume], image: Grid | None = None, *, keep: Keep = "solid"
) -> tuple[dict[str, tuple[Volume, tuple[str, ...]]], list[str]]:
    """Return `organ_mask` of one case's organs, and why any was skipped. Raise InputError if all are."""
    usable, faults = {}, []
    for name, mask in masks.items():
        try:
            organ, notes = organ_mask(mask, keep=keep)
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
    tight = Volume(np.ascontiguousarray(mask.array[box], bool), mask.grid.cropped(box).index_to_world)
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
