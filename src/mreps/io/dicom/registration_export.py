"""Write a warp as a DICOM Deformable Spatial Registration (PS3.3, A.39.2)."""

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.volume import Grid
from mreps.io.dicom.series import Series
from mreps.io.dicom.writing import decimals, derived_from, image_reference, item, save, study_of
from mreps.io.files import Source

DEFORMABLE = "1.2.840.10008.5.1.4.1.1.66.3"


def write_deformable(target: Source, fixed: Series, moving: Series, vectors: Array, grid: Grid) -> None:
    """Write displacements [i, j, k, axis] from the fixed series' points to the moving one's.

    The grid must be square and not mirrored. The vectors hold the whole motion, and there are no matrices,
    which some programs pass over.
    """
    dataset = derived_from(fixed, "REG", DEFORMABLE)
    own, other = (b"".join(map(image_reference, series.slices)) for series in (fixed, moving))
    field = item(
        ImagePositionPatient=decimals(grid.index_to_world[:3, 3]),
        ImageOrientationPatient=decimals((grid.index_to_world[:3, :2] / grid.spacing[:2]).T, 9),
        GridDimensions=list(grid.shape),
        GridResolution=grid.spacing.tolist(),
        VectorGridData=np.asarray(vectors, "<f4").transpose(2, 1, 0, 3).tobytes(),
    )
    registration = item(
        SourceFrameOfReferenceUID=moving.frame_uid,
        ReferencedImageSequence=other,
        RegistrationTypeCodeSequence=[
            item(
                CodeValue="125024", CodingSchemeDesignator="DCM", CodeMeaning="Image Content-based Alignment"
            )
        ],
        DeformableRegistrationGridSequence=[field],
    )
    here, there = (
        item(SeriesInstanceUID=series.uid, ReferencedInstanceSequence=images)
        for series, images in ((fixed, own), (moving, other))
    )
    dataset.update(
        item(
            SeriesNumber=None,
            Laterality="",
            DeviceSerialNumber="none",
            SeriesDescription="mreps warp",
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            ContentLabel="MREPS",
            ContentDescription="Elastic warp, not reviewed",
            ContentCreatorName="",
            DeformableRegistrationSequence=[registration],
            ReferencedSeriesSequence=[here],
        )
    )
    if (study := study_of(moving)) == dataset.StudyInstanceUID:
        dataset.ReferencedSeriesSequence.append(there)
    else:
        elsewhere = item(StudyInstanceUID=study, ReferencedSeriesSequence=[there])
        dataset.StudiesContainingOtherReferencedInstancesSequence = [elsewhere]
    save(target, dataset)
