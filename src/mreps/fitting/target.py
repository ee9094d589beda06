"""A labelled organ, prepared once for all the fits to it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.boundary import Boundary
from mreps.imaging.cleaning import Anatomy, organ_mask
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import cut_faces, padded
from mreps.imaging.volume import Volume

MOST_POINTS = 8000
THIN = 0.045  # half the mean thickness over size, below which the two walls confuse the first steps
UNSEEN_TRUST = 0.002  # off the image, the reference decides where the organ ends


@dataclass(frozen=True, eq=False)
class Target:
    mask: Volume  # cleaned and cropped
    boundary: Boundary
    rough: Boundary  # for the first steps: the boundary itself, or a thin organ's dilated one
    dilation_mm: float
    landmarks: Landmarks | None
    notes: tuple[str, ...]

    @classmethod
    def of(cls, mask: Volume, landmarks: Landmarks | None = None, *, pieces: bool = False) -> "Target":
        """Clean a user's mask, and find its boundary."""
        return cls.of_clean(*organ_mask(mask, keep="all" if pieces else "solid"), landmarks)

    @classmethod
    def of_clean(
        cls, organ: Volume, notes: tuple[str, ...] = (), landmarks: Landmarks | None = None
    ) -> "Target":
        """Find the boundary of a mask that touches its grid's edge only where it is cut."""
        spacing = organ.grid.spacing
        whole = padded(
            organ,
            cut_faces(organ.array) * np.ceil(3 * spacing.max() / spacing)[:, None].astype(int),
            extend=True,
        )
        whole = padded(whole, cut_faces(whole.array) * 2)
        boundary = Boundary.of_mask(whole).thinned(MOST_POINTS)
        trust = np.where(organ.grid.contains(boundary.points), 1, UNSEEN_TRUST)  # a cut face is no boundary
        boundary = Boundary(boundary.points, boundary.normals, boundary.areas, trust)
        size = np.sqrt(boundary.points.var(axis=0).sum())
        thickness = 2 * whole.array.sum() * whole.grid.voxel_mm3 / boundary.areas.sum()
        if thickness > max(THIN * 2 * size, 1.2 * spacing.min()):
            return cls(organ, boundary, boundary, 0.0, landmarks, notes)
        by = float(np.clip(2 * thickness, THIN * size, 0.1 * size))
        whole = padded(whole, np.ceil(by / spacing + 1)[:, None].astype(int).repeat(2, axis=1))
        field = (by + spacing.min() / 2 - ndimage.distance_transform_edt(~whole.array, spacing)).astype(
            np.float32
        )
        rough = Boundary.of_field(whole.with_array(field), ndimage.gaussian_filter(field, 0.8))
        return cls(organ, boundary, rough.thinned(MOST_POINTS), by, landmarks, notes)

    @cached_property
    def anatomy(self) -> Anatomy:
        return Anatomy.of(self.mask)

    @property
    def voxel_mm(self) -> float:
        """The side of a cube as large as a voxel: how precise the label is."""
        return float(np.cbrt(self.mask.grid.voxel_mm3))

    def keeping(self, pieces: Array, cavities: Array) -> "Target":
        """Return the target with only these of the anatomy's pieces and cavities, and notes on the rest."""
        mask, notes = self.anatomy.keeping(pieces, cavities)
        return Target.of_clean(mask, self.notes + notes, self.landmarks) if notes else self
