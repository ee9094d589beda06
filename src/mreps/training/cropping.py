"""Cleaning and aligning labelled scans, and keeping of each the region round its organs and an overview."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.alignment.frame import Frame, Placement, overview_of
from mreps.alignment.intensity import intensities_of
from mreps.alignment.poses import Outline, poses_of
from mreps.base.arrays import Array
from mreps.fitting.mask import Fit
from mreps.imaging.cleaning import usable_masks
from mreps.imaging.depths import ball_radius
from mreps.imaging.marks import Landmarks
from mreps.imaging.resampling import averaged, coarsened, finite
from mreps.imaging.volume import Scan, Volume
from mreps.segmentation.cohort import Label, Sample, scan_digest
from mreps.training.cases import Case, CaseSource

FINEST = 1 / 30  # of the organs' typical radius: much finer voxels are averaged
SURROUNDINGS = (0.6, 8)  # how much image is kept round the organs: so many radii, and so many voxels


@dataclass(frozen=True, eq=False)
class Cropped:
    """A case that is cropped, and not yet fitted."""

    digest: str
    placement: Placement | None  # None while its labels have still to place it
    scan: Scan
    overview: Scan
    masks: dict[str, Volume]
    landmarks: Landmarks | None
    notes: tuple[str, ...]

    @property
    def prior_to_scan(self) -> Array:
        assert self.placement is not None
        return self.placement.prior_to_scan

    def sample(self, fits: dict[str, Fit]) -> Sample:
        labels = {name: Label(self.masks[name], fit) for name, fit in fits.items()}
        return Sample(self.digest, self.prior_to_scan, self.scan, self.overview, labels, self.landmarks)


def cropped(
    source: CaseSource, frame: Frame, *, training: bool = True, other_patient: bool = False
) -> Cropped:
    """Load a case. A template aligns it if the user chose that, or if it is of the frame's one patient."""
    case, placement = cleaned(source()), None
    if frame.method == "localiser":
        frame.kind.require(case.scan, intensities_of(case.scan.image))
    else:
        placement = frame.place(
            case.scan,
            landmarks=case.landmarks,
            drawn=frame.align == "auto",
            training=training,
            other_patient=other_patient,
        )
    notes = case.notes + (placement.notes if placement else ())
    if (
        placement
        and frame.align == "auto"
        and not placement.same_patient
        and (frame.one_patient or frame.scores)
    ):
        placement = None
    return Cropped(
        scan_digest(case.scan),
        placement,
        _surroundings(case),
        overview_of(case.scan),
        case.masks,
        case.landmarks,
        notes,
    )


def placed(cases: Sequence[Cropped], earlier: Sequence[Sample] = ()) -> list[Cropped]:
    """Return the cases with a placement each: those that had none are aligned by their labels."""
    known = [one.prior_to_scan for one in earlier] + [
        one.prior_to_scan if one.placement else None for one in cases
    ]
    if all(pose is not None for pose in known):
        return list(cases)
    if all(pose is None for pose in known):
        known[int(np.argmax([len(case.masks) for case in cases]))] = np.eye(4)
    outlines = [
        Outline(one.overview.image, {name: label.mask for name, label in one.labels.items()})
        for one in earlier
    ]
    poses = poses_of(outlines + [Outline(one.overview.image, one.masks) for one in cases], known)[
        len(earlier) :
    ]
    return [
        replace(one, placement=one.placement or Placement(pose, 1.0, False))
        for one, pose in zip(cases, poses, strict=True)
    ]


def _surroundings(case: Case) -> Scan:
    """Keep the image round the organs, and no more voxels of it than the image matches can use."""
    scan, masks = case.scan, case.masks.values()
    radius = np.exp(np.mean(np.log([ball_radius(mask.array.sum() * mask.grid.voxel_mm3) for mask in masks])))
    voxel = max(scan.grid.spacing.min(), FINEST * radius)
    near = scan.around(
        np.concatenate([mask.grid.corners for mask in masks]), np.dot(SURROUNDINGS, (radius, voxel))
    )
    return replace(near, channels=tuple(_binned(finite(channel), voxel) for channel in near.channels))


def _binned(image: Volume, spacing_mm: float) -> Volume:
    if image.grid.spacing.min() > 0.7 * spacing_mm:
        return image
    means = averaged(image, coarsened(image.grid, spacing_mm))
    return (
        means
        if image.array.dtype.kind == "f"
        else means.with_array(np.rint(means.array).astype(image.array.dtype))
    )


def cleaned(case: Case) -> Case:
    usable, faults = usable_masks(case.masks, case.scan.grid, keep="pieces")
    notes = (f"{name}: {note}" for name, (_, remarks) in usable.items() for note in remarks)
    masks = {name: mask for name, (mask, _) in usable.items()}
    return replace(case, masks=masks, notes=(*case.notes, *notes, *faults))
