"""Cleaning and aligning one labelled scan, and keeping only the region round each organ."""

from dataclasses import dataclass, replace

import numpy as np

from mreps.fitting.mask import Fit
from mreps.imaging.cleaning import usable_masks
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import points_in
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan, Volume
from mreps.alignment.frame import Frame, Placement
from mreps.segmentation.cohort import Region, Sample, scan_digest
from mreps.training.cases import Case, CaseSource

FINEST = 1 / 28  # of the side of a cube as large as the organ: finer voxels are averaged
SURROUNDINGS = 0.7  # how much image is kept round an organ, in its root mean square radii


@dataclass(frozen=True, eq=False)
class Cropped:
    """A case that is aligned and cropped, and not yet fitted."""

    digest: str
    placement: Placement
    scans: dict[str, Scan]
    masks: dict[str, Volume]
    landmarks: Landmarks | None
    notes: tuple[str, ...]

    def sample(self, fits: dict[str, Fit]) -> Sample:
        regions = {name: Region(self.scans[name], self.masks[name], fit) for name, fit in fits.items()}
        return Sample(self.digest, self.placement.matrix, regions, self.landmarks)


def cropped(
    source: CaseSource, frame: Frame, *, training: bool = True, other_patient: bool = False
) -> Cropped:
    case = cleaned(source())
    placement = frame.place(
        case.scan, landmarks=case.landmarks, training=training, other_patient=other_patient
    )
    scans = {name: _surroundings(case.scan, mask) for name, mask in case.masks.items()}
    return Cropped(
        scan_digest(case.scan), placement, scans, case.masks, case.landmarks, case.notes + placement.notes
    )


def _surroundings(scan: Scan, mask: Volume) -> Scan:
    """Keep the image round an organ, and no more voxels of it than the image matches can use."""
    points = points_in(mask)
    size = np.sqrt(points.var(axis=0).sum())
    near = scan.around(points, SURROUNDINGS * size + 10 * scan.grid.spacing.min())
    finest = FINEST * np.cbrt(mask.array.sum() * mask.grid.voxel_mm3)
    return replace(near, channels=tuple(_binned(channel, finest) for channel in near.channels))


def _binned(image: Volume, spacing: float) -> Volume:
    factors = np.clip(spacing // image.grid.spacing, 1, image.grid.shape).astype(int)
    if factors.max() == 1:
        return image
    counts = np.array(image.grid.shape) // factors
    blocks = image.array[tuple(map(slice, counts * factors))].reshape(
        np.column_stack([counts, factors]).ravel()
    )
    means = blocks.mean(axis=(1, 3, 5), dtype=np.float32)
    means = means if image.array.dtype.kind == "f" else np.rint(means).astype(image.array.dtype)
    return Volume(means, image.matrix @ affine(np.diag(factors), (factors - 1) / 2))


def cleaned(case: Case) -> Case:
    usable, faults = usable_masks(case.masks, case.scan.grid)
    notes = (f"{name}: {note}" for name, (_, remarks) in usable.items() for note in remarks)
    masks = {name: mask for name, (mask, _) in usable.items()}
    return replace(case, masks=masks, notes=(*case.notes, *notes, *faults))
