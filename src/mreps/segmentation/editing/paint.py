"""Fitting what the user has painted on an organ's segment into its m-rep."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.fitting.mask import fit_mask
from mreps.imaging.boundary import Boundary
from mreps.imaging.cleaning import organ_mask
from mreps.imaging.volume import Grid, Volume
from mreps.segmentation.boundary.reshaping import joined, refitted
from mreps.segmentation.editing.marks import place_of
from mreps.segmentation.result import OrganResult

PINHOLE = 6  # erased voxels that may be filled in again, with a note
REPAINTED = 0.75  # the Dice with the earlier segment below which the fit begins afresh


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
        try:
            solid = _on(organ_mask(painted)[0], shown.grid)
        except InputError as error:
            raise InputError(f"The painted {name} cannot be fitted. {error}") from None
        undone, notes = solid.array != painted.array, []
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
                raise InputError(f"The painted {name} has {fault}: an m-rep is one solid piece.")
        if undone.any():
            place = place_of(shown.grid.world(np.argwhere(undone)[0]))
            notes.append(
                f"Pinholes and crumbs in the paint were tidied: {undone.sum()} voxels, as at ({place})."
            )
        return cls(shown, solid, tuple(notes))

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

    def fitted(self, organ: OrganResult, grid: Grid) -> OrganResult:
        """Return the organ fitted to the paint where there is any, and to its own boundary elsewhere."""
        own, painted = Boundary.of_surface(organ.untrimmed), self.boundary
        fresh, kept = self.touches(painted.points), ~self.touches(own.points)
        target = joined(painted, fresh, own, kept)
        moved = np.concatenate([painted.points[fresh], own.points[~kept]])
        depth = max(own.distances(moved).max(), painted.distances(moved).max())
        free = cKDTree(moved).query(own.points)[0] < depth + norm(grid.spacing)
        start = organ.model
        if 1 - self.changed.sum() / (self.solid.array.sum() + self.shown.array.sum()) < REPAINTED:
            start, free = fit_mask(self.solid, reference=start).model, np.ones_like(free)
        return refitted(organ, target, free, grid, start)


def _on(mask: Volume, grid: Grid) -> Volume:
    return Volume(mask.with_array(mask.array != 0).resampled(grid, outside=0).array > 0.5, grid.matrix)
