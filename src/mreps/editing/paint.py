"""Fitting what the user has painted on an organ's segment into its solid."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.editing.marks import place_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.cleaning import Anatomy, Keep, organ_mask
from mreps.imaging.depths import depth_of, depth_on, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Grid, Volume
from mreps.learning.lattice import lattice

PINHOLE = 6  # erased voxels that may be filled in again, with a note


@dataclass(frozen=True, eq=False)
class Paint:
    """A segment after painting, beside the one that was shown, on one box of the image's grid."""

    shown: Volume
    solid: Volume  # as painted, less any crumbs and pinholes that the brush left behind
    notes: tuple[str, ...]

    @classmethod
    def of(cls, painted: Volume, shown: Volume, name: str) -> "Paint":
        """Compare a segment with the one shown on the image's whole grid, or refuse what no m-rep holds."""
        voxels = [mask.grid.world(np.argwhere(mask.array)) for mask in (painted, shown)]
        if not shown.grid.contains(voxels[0]).any():
            raise InputError(f"The painted {name} is empty, or lies outside the image. Undo the painting.")
        shown = shown.cropped(shown.grid.box(np.concatenate(voxels), 3 * shown.grid.spacing.max()))
        painted = _on(painted, shown.grid)
        changed = painted.array != shown.array
        keep: Keep = "pieces" if len(Anatomy.of(shown).pieces) > 1 else "solid"
        try:
            whole = _on(organ_mask(painted, keep=keep)[0], shown.grid)
        except InputError as error:
            raise InputError(f"The painted {name} cannot be fitted. {error}") from None
        undone, notes = whole.array != painted.array, []
        for lost, allowed, fault in (
            (undone & changed & painted.array, 0, "an island at ({}). Join it to the rest or erase it"),
            (
                undone & changed & ~painted.array,
                PINHOLE,
                "a hole or a gap at ({}). Fill it, or open it to one side",
            ),
        ):
            if lost.sum() > allowed:
                fault = fault.format(place_of(shown.grid.world(np.argwhere(lost)[0])))
                raise InputError(f"The painted {name} has {fault}: an edit adds no piece or cavity.")
        if undone.any():
            place = place_of(shown.grid.world(np.argwhere(undone)[0]))
            notes.append(
                f"Pinholes and crumbs in the paint were tidied: {undone.sum()} voxels, as at ({place})."
            )
        return cls(shown, whole, tuple(notes))

    @property
    def changed(self) -> Array:
        return self.solid.array != self.shown.array

    @property
    def boundary(self) -> Boundary:
        return Boundary.of_mask(self.solid)

    def touches(self, points: Array) -> Array:
        """Whether points lie in or beside a voxel that was painted or erased."""
        beside = ndimage.binary_dilation(self.changed, np.ones((3, 3, 3), bool))
        return self.shown.with_array(beside).sample(points, order=0) > 0

    def applied(self, depth: Volume) -> Volume:
        """Return a depth that is the paint's beside the changed voxels, and its own elsewhere."""
        grid, voxel = self.shown.grid, self.shown.grid.spacing.max()
        if not np.isclose(depth.grid.voxel_mm3, grid.voxel_mm3, rtol=1e-3):  # the brush's voxels must show
            depth = averaged(depth, lattice(grid, float(grid.spacing.min()), depth.grid.corners))
        depth = depth_of(depth, 3 * voxel, grid.world(np.argwhere(self.solid.array)))
        painted = depth_of(self.solid.with_array(self.solid.array - np.float32(0.5)), 3 * voxel)
        beside = ndimage.binary_dilation(self.changed, np.ones((3, 3, 3), bool))
        share = averaged(self.shown.with_array(beside), depth.grid).array
        mended = depth.with_array(depth.array + share * (depth_on(painted, depth.grid) - depth.array))
        return solid(mended) or depth


def _on(mask: Volume, grid: Grid) -> Volume:
    return Volume(
        mask.with_array(mask.array != 0).resampled(grid, outside=0).array > 0.5, grid.index_to_world
    )
