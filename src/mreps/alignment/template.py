"""A picture of the anatomy round the organs, made from training scans, and the search for it in a scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mreps.alignment.intensity import Intensities, Look, intensities_of
from mreps.alignment.shading import tissue_level
from mreps.base.arrays import Array
from mreps.imaging.registration.images import blurred, thinned, values_on
from mreps.imaging.registration.probes import Probes, agreement, choose_probes, register
from mreps.imaging.registration.search import best_shifts
from mreps.imaging.transforms import about, affine, apply
from mreps.imaging.volume import Grid, Volume

REACH_MM = 90.0  # how far from the organs a template goes
_COARSE_VOXELS, _FINE_VOXELS = 22, 64  # across a template
_NEAR_VOXELS = 2.5  # the organs' neighbourhood, as a standard deviation in fine voxels
_UNMISTAKABLE = 0.8  # a coarse agreement after which no other start is tried
_NODS = [Rotation.from_euler("x", degrees, degrees=True).as_matrix() for degrees in (-15, 15)]


class Subject:
    """An image that is being aligned, with the small copies of it that have been made so far."""

    def __init__(self, image: Volume) -> None:
        self.image = image
        self._wholes: dict[tuple[Look, float], Volume] = {}

    @cached_property
    def intensities(self) -> Intensities:
        return intensities_of(self.image)

    def part(self, look: Look, spacing: float, points: Array) -> Volume:
        """Return the part round these points, with the detail of voxels of `spacing` mm."""
        grid = self.image.grid
        within = grid.world(np.clip(grid.index(points), 0, np.array(grid.shape) - 1))
        part = thinned(self.image, spacing / 2, grid.box(within, 3 * spacing))
        level = self.level.resampled(part.grid).array if look != "signal" else 0
        return blurred(part.with_array(self.intensities.seen_as(look, part.array, level)), spacing)

    @cached_property
    def level(self) -> Volume:
        return tissue_level(self.image)

    def whole(self, look: Look, spacing: float) -> Volume:
        if (look, spacing) not in self._wholes:
            self._wholes[look, spacing] = self.part(look, spacing, self.image.grid.corners)
        return self._wholes[look, spacing]


@dataclass(frozen=True, eq=False)
class Template:
    look: Look
    overview: Volume  # coarse, for the search
    coarse: Probes
    fine: Probes
    near: Probes  # fine, and gathered round the organs

    def outline(self, subject: Subject) -> Volume:
        """Return the coarse copy of the whole image."""
        return subject.whole(self.look, self.coarse.spacing)

    def detail(self, subject: Subject, matrix: Array) -> Volume:
        """Return the fine copy of the image where the matrix lays the template."""
        return subject.part(self.look, self.fine.spacing, apply(matrix, self.overview.grid.corners))

    def surroundings(self, subject: Subject, matrix: Array) -> Volume:
        """Return the fine copy of the image where the matrix lays the organs' neighbourhood."""
        return subject.part(self.look, self.near.spacing, self.near.corners(matrix))

    def search(self, outline: Volume, hints: Sequence[Array] = ()) -> tuple[Array, float]:
        """Return the best coarse placement anywhere in the image, and its merit."""
        centre = self.overview.grid.centre
        shifts = [*best_shifts(self.overview, outline, 3), outline.grid.centre - centre]
        starts = [*hints, *(affine(shift=shift) for shift in shifts)]
        starts += [about(nod, centre, centre + shifts[0]) for nod in _NODS]
        best, merit = starts[0], -np.inf
        for start in starts:
            matrix = register(self.coarse, outline, start, scale=False, steps=8)
            if (score := agreement(self.coarse, outline, matrix).score) > merit:
                best, merit = matrix, score
            if merit > _UNMISTAKABLE:
                break
        return best, merit


def build_template(
    look: Look, subjects: Sequence[Subject], matrices: Sequence[Array], organs: Array
) -> Template | None:
    """Average the images, each placed by its matrix, round the points `organs` of the first one's world.

    Return None if the images show nothing of this look.
    """
    image = subjects[0].image.grid
    low = np.maximum(organs.min(axis=0) - REACH_MM, image.corners.min(axis=0))
    high = np.minimum(organs.max(axis=0) + REACH_MM, image.corners.max(axis=0))
    width, voxel = np.prod(high - low) ** (1 / 3), image.voxel_mm3 ** (1 / 3)
    overview, picture = (
        _mean_image(look, subjects, matrices, Grid.spanning(low, high, max(width / count, voxel)))
        for count in (_COARSE_VOXELS, _FINE_VOXELS)
    )
    coarse, fine = choose_probes(overview, 1200), choose_probes(picture, 4000)
    if coarse is None or fine is None or np.nanstd(overview.array) < 0.35 * np.nanstd(picture.array):
        return None  # flat, or noise, which fades when it is blurred
    # Bones may all lie well away from the organs, and then the nearest of them must still count.
    distances = _distances(picture.grid, organs)
    weights = (
        1 / (1 + (distances / 10) ** 4) if look == "bone" else np.exp(-0.5 * (distances / _NEAR_VOXELS) ** 2)
    )
    return Template(look, overview, coarse, fine, choose_probes(picture, 4000, weights) or fine)


def _mean_image(look: Look, subjects: Sequence[Subject], matrices: Sequence[Array], grid: Grid) -> Volume:
    """Return the mean where most of the images are known, and NaN elsewhere."""
    grids, spacing = [grid.transformed(matrix) for matrix in matrices], float(grid.spacing[0])
    pairs = zip(subjects, grids, strict=True)
    stack = np.array([values_on(subject.part(look, spacing, own.corners), own) for subject, own in pairs])
    counts = (~np.isnan(stack)).sum(axis=0, dtype=np.float32)
    return Volume(
        np.nansum(stack, axis=0) / np.where(2 * counts > len(stack), counts, np.nan), grid.index_to_world
    )


def _distances(grid: Grid, points: Array) -> Array:
    """Return each voxel's distance to the nearest of the points, in voxels."""
    away = np.ones(grid.shape, bool)
    away[*np.clip(np.rint(grid.index(points)).astype(int), 0, np.array(grid.shape) - 1).T] = False
    return ndimage.distance_transform_edt(away)
