"""A generated patient's CT series, plan and couch registrations. Equal inputs give equal files."""

from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.volume import Volume
from mreps.io.dicom.dose import PLAN_STORAGE
from mreps.io.dicom.writing import decimals, item, save

_CT, _REG, _STRUCTURES = (f"1.2.840.10008.5.1.4.1.1.{ending}" for ending in ("2", "66.1", "481.3"))
_PATIENT = {
    "PatientName": "Phantom^Pelvis",
    "PatientID": "phantom",
    "PatientBirthDate": "",
    "PatientSex": "M",
}
_MAKER = "mreps phantom"


def uid(*words: object) -> str:
    from pydicom.uid import generate_uid

    return generate_uid(entropy_srcs=[_MAKER, repr(words)])


def write_ct(folder: Path, image: Volume, name: str, number: int, moment: datetime) -> None:
    """Write a series in a frame of reference of its own."""
    grid = image.grid
    for k in range(grid.shape[2]):
        dataset = _instance(_CT, "CT", name, moment, k)
        picture = item(
            SeriesNumber=number,
            SeriesDescription=name,
            PatientPosition="HFS",
            ImageType=["DERIVED", "SECONDARY", "AXIAL"],
            ImagePositionPatient=decimals(grid.world(np.array([0, 0, k]))),
            ImageOrientationPatient=decimals((grid.index_to_world[:3, :2] / grid.spacing[:2]).T),
            PixelSpacing=decimals(grid.spacing[1::-1]),
            SliceThickness=decimals(grid.spacing[2:]),
            Columns=grid.shape[0],
            Rows=grid.shape[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=1,
            RescaleIntercept=0,
            RescaleSlope=1,
            PixelData=image.array[:, :, k].T.astype("<i2").tobytes(),
        )
        dataset.update(picture)
        save(folder / f"CT{k:03}.dcm", dataset)


def write_plan(target: Path, scan: str, moment: datetime, fractions: int, prescription_gy: float) -> None:
    """Write an RTPLAN with no beams, for the structure set `uid(scan, "RTSTRUCT", 0)`."""
    dataset = _instance(PLAN_STORAGE, "RTPLAN", scan, moment)
    drawn = item(ReferencedSOPClassUID=_STRUCTURES, ReferencedSOPInstanceUID=uid(scan, "RTSTRUCT", 0))
    aim = item(
        DoseReferenceNumber=1,
        DoseReferenceStructureType="SITE",
        DoseReferenceType="TARGET",
        TargetPrescriptionDose=prescription_gy,
    )
    group = item(
        FractionGroupNumber=1,
        NumberOfFractionsPlanned=fractions,
        NumberOfBeams=0,
        NumberOfBrachyApplicationSetups=0,
    )
    dataset.update(
        item(
            RTPlanLabel="Prostate",
            RTPlanGeometry="PATIENT",
            ReferencedStructureSetSequence=[drawn],
            DoseReferenceSequence=[aim],
            FractionGroupSequence=[group],
        )
    )
    save(target, dataset)


def write_match(target: Path, plan: str, day: str, moment: datetime, day_to_plan: Array) -> None:
    """Write a rigid REG between the scans of these names."""
    dataset = _instance(_REG, "REG", day, moment)
    dataset.FrameOfReferenceUID = uid(plan, "frame")
    dataset.RegistrationSequence = []
    for name, matrix in (plan, np.eye(4)), (day, day_to_plan):
        step = item(
            FrameOfReferenceTransformationMatrixType="RIGID",
            FrameOfReferenceTransformationMatrix=decimals(matrix, 8),
        )
        placed = item(
            FrameOfReferenceUID=uid(name, "frame"), MatrixRegistrationSequence=[item(MatrixSequence=[step])]
        )
        dataset.RegistrationSequence.append(placed)
    save(target, dataset)


def adopt(path: Path, scan: str, moment: datetime) -> None:
    """Make a structure set or a dose that mreps wrote into one of the generated patient's planning system."""
    import pydicom

    dataset = pydicom.dcmread(path)
    dataset.update(_instance(dataset.SOPClassUID, dataset.Modality, scan, moment))
    for keyword in "StructureSetDate", "StructureSetTime", "StructureSetDescription":
        if keyword in dataset:
            setattr(dataset, keyword, "")
    save(path, dataset)


def _instance(storage: str, modality: str, scan: str, moment: datetime, number: int = 0) -> Any:
    date, time = f"{moment:%Y%m%d %H%M%S}".split()
    kinds = "Study", "Series", "Content", "InstanceCreation"
    return item(
        **_PATIENT,
        **{f"{kind}{part}": value for kind in kinds for part, value in (("Date", date), ("Time", time))},
        SOPClassUID=storage,
        SOPInstanceUID=uid(scan, modality, number),
        InstanceNumber=number + 1,
        Modality=modality,
        Manufacturer=_MAKER,
        StudyInstanceUID=uid(scan, "study"),
        SeriesInstanceUID=uid(scan, modality),
        FrameOfReferenceUID=uid(scan, "frame"),
    )
