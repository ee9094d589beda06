"""The warp between two days, which carries points, labels and dose.

It is the deformation of an elastic body (see `mechanics`). The m-reps' object coordinates start it, the
organs' boundaries drive it, and the images, if there are any, refine it. It never folds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array, bounds, freeze, norm
from mreps.base.errors import InputError
from mreps.imaging.transforms import about, affine, apply, procrustes
from mreps.imaging.volume import Grid, Volume
from mreps.mechanics import fields
from mreps.mechanics.deformation import deformation, lattice_for
from mreps.mechanics.images import prepared, rigid_motion, shown_mm3
from mreps.mechanics.organs import Organ, Pairs, moments
from mreps.medial.coordinates import feet
from mreps.medial.mrep import MRep

DEPTHS = ((1.0, 1.0), (0.5, 0.2), (0.0, 0.1))  # of the points that are paired, and what they weigh
FINER_INVERSE = 2.5  # it bends within the cells, so a table of it needs so much finer a grid


@dataclass(frozen=True, eq=False)
class Warp:
    """A map from one day's points to another's: x -> background(x + shift(x)).

    Like a transform of SimpleITK or a field in Slicer, it brings the other day's *images* to the first.
    """

    lattice: Grid
    shifts: Array  # (3, i, j, k) in cells, zero at the lattice's faces and beyond
    background: Array  # 4 x 4, what is left far from the organs: with images of CT, the bones' motion
    backwards: bool = False  # the shifts are undone: x -> background(y), where y + shift(y) = x

    def __post_init__(self) -> None:
        freeze(self, "shifts", "background")

    @classmethod
    def between(
        cls, fixed: Sequence[MRep], moving: Sequence[MRep], background: Array | None = None
    ) -> "Warp":
        """Return the warp that takes each fixed m-rep's points to the matching moving one's.

        The background is by default none if the organs overlap, and otherwise their rigid motion.
        """
        if not fixed or [model.figure for model in fixed] != [model.figure for model in moving]:
            raise InputError("A warp needs two m-reps with one figure. Take both from one prior or one fit.")
        organs = [Organ(a.surface, b.surface, atom_pairs(a, b)) for a, b in zip(fixed, moving, strict=True)]
        return cls.driven(organs, background)

    @classmethod
    def driven(
        cls,
        organs: Sequence[Organ],
        background: Array | None = None,
        images: tuple[Volume, Volume] | None = None,
        ct: bool = False,
    ) -> "Warp":
        """Return the warp of these organs. Swapping the days gives its inverse.

        The two days' `images` refine it and its background. If they are `ct`, they show the bones too.
        """
        sizes = [
            (shown_mm3(images[day]) if images else 0, sum(surface.volume_mm3 for surface in surfaces))
            for day, surfaces in enumerate(([one.fixed for one in organs], [one.moving for one in organs]))
        ]
        if sizes[0] >= sizes[1]:  # the body is always that of the day which shows more
            return cls._of_fixed_body(organs, background, images, ct)
        back = None if background is None else np.linalg.inv(background)
        swapped = [organ.swapped() for organ in organs]
        return cls._of_fixed_body(swapped, back, images and images[::-1], ct).inverse

    @classmethod
    def _of_fixed_body(
        cls, organs: Sequence[Organ], known: Array | None, images: tuple[Volume, Volume] | None, ct: bool
    ) -> "Warp":
        background = _organs_motion(organs) if known is None else known
        lattice = lattice_for(_undone(organs, background), images and images[0].grid)
        if images:
            half = float(lattice.spacing[0]) / 2
            fixed = prepared(images[0], lattice.corners, half)
            moving = prepared(images[1], apply(background, lattice.corners), half)
            region = Grid.spanning(lattice.corners.min(axis=0), lattice.corners.max(axis=0), half)
            starts = [_rigid(background, lattice.centre), _shift(organs)]
            background = rigid_motion(fixed, moving, region, starts, ct)
            images = fixed, moving.transformed(np.linalg.inv(background))
        return cls(lattice, deformation(lattice, _undone(organs, background), images, ct), background)

    @property
    def inverse(self) -> "Warp":
        """The warp from the moving day to the fixed one: this very map, solved for its starting points."""
        lattice = self.lattice.transformed(self.background)
        return Warp(lattice, self.shifts, np.linalg.inv(self.background), not self.backwards)

    def points(self, points: Array) -> Array:
        """Carry points (..., 3) of the fixed day to the moving one."""
        index = np.ascontiguousarray(self.lattice.index(points).reshape(-1, 3).T)
        cells = (
            fields.sources(self.shifts, index) - index
            if self.backwards
            else fields.sampled(self.shifts, index)
        )
        shifts = cells.T @ self.lattice.index_to_world[:3, :3].T
        return apply(self.background, points + shifts.reshape(np.shape(points)))

    def displacements(self, grid: Grid) -> Array:
        """Return the displacement field on a grid of the fixed day: (i, j, k, 3) in LPS mm."""
        field = np.empty((*grid.shape, 3), np.float32)
        for at, points in enumerate(slices_of(grid)):
            field[:, :, at] = self.points(points) - points
        return field

    @property
    def grid(self) -> Grid:
        """A grid on which `displacements` holds the warp. Some programs misread one that is oblique."""
        if not self.backwards:
            return self.lattice
        return Grid.spanning(*bounds(self.lattice.corners), self.lattice.spacing[0] / FINER_INVERSE)

    def grid_over(self, image: Grid) -> Grid:
        """Return that grid, extended over an image of the fixed day."""
        index = self.grid.index(image.corners)
        ends = zip(np.floor(index.min(axis=0)), np.ceil(index.max(axis=0)), strict=True)
        return self.grid.cropped(tuple(slice(int(low), int(high) + 1) for low, high in ends))

    def resampled(self, moving: Volume, grid: Grid, *, labels: bool = False) -> Volume:
        """Bring the moving day's image, dose or labels onto a grid of the fixed day; zero off its edge."""
        labels = labels or moving.array.dtype == bool
        values = np.empty(grid.shape, moving.array.dtype if labels else np.float32)
        for at, points in enumerate(map(self.points, slices_of(grid))):
            values[:, :, at] = moving.sample(points, order=0 if labels else 1) * moving.grid.contains(points)
        return Volume(values, grid.index_to_world)

    @property
    def least_jacobian(self) -> float:
        """The smallest ratio of volumes anywhere; a fold would make it negative."""
        ratios = (1 / one if self.backwards else one for one in fields.corner_jacobians(self.shifts))
        return float(min(one.min() for one in ratios) * np.linalg.det(self.background))


def atom_pairs(fixed: MRep, moving: MRep) -> Pairs | None:
    """Return the points at equal object coordinates, if the two have one figure."""
    if fixed.figure != moving.figure:
        return None
    starts, ends = (
        np.concatenate([hubs + depth * (tips - hubs) for depth, _ in DEPTHS])
        for hubs, tips in ((feet(model), model.implied.vertices) for model in (fixed, moving))
    )
    return Pairs(starts, ends, np.concatenate([weight * fixed.implied.areas for _, weight in DEPTHS]))


def _undone(organs: Sequence[Organ], motion: Array) -> list[Organ]:
    """Return the organs with the moving day brought into the fixed day's world."""
    back = np.linalg.inv(motion)
    return [
        Organ(
            organ.fixed,
            organ.moving.transformed(back),
            organ.atoms and Pairs(organ.atoms.starts, apply(back, organ.atoms.ends), organ.atoms.areas),
            organ.firm,
        )
        for organ in organs
    ]


def _shift(organs: Sequence[Organ]) -> Array:
    return affine(shift=np.mean([moments(one.moving)[0] - moments(one.fixed)[0] for one in organs], axis=0))


def _organs_motion(organs: Sequence[Organ]) -> Array:
    """Return no motion if the organs overlap. Else their shift, or the atoms' turn if it fits better."""
    shift = _shift(organs)
    if norm(shift[:3, 3]) < min(np.sqrt(organ.fixed.vertices.var(axis=0).sum()) for organ in organs):
        return np.eye(4)
    if not (atoms := [organ.atoms for organ in organs if organ.atoms]):
        return shift
    starts, ends = np.concatenate([one.starts for one in atoms]), np.concatenate([one.ends for one in atoms])
    turn = procrustes(starts, ends, scale=False)

    def gap(motion: Array) -> float:
        return sum(np.abs(one.moving.heights(apply(motion, one.fixed.vertices))[0]).mean() for one in organs)

    return turn if gap(turn) < 0.7 * gap(shift) else shift


def _rigid(motion: Array, centre: Array) -> Array:
    return about(Rotation.from_matrix(motion[:3, :3]).as_matrix(), centre, apply(motion, centre))


def slices_of(grid: Grid) -> Iterator[Array]:
    """Yield the voxels' centres, a slice at a time."""
    first = grid.world(np.moveaxis(np.indices((*grid.shape[:2], 1))[..., 0], 0, -1))
    return (first + at * grid.index_to_world[:3, 2] for at in range(grid.shape[2]))
