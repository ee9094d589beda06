"""Read and write a DICOM RT Dose (PS3.3, A.18)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io.dicom.headers import items, read_header, reading_dicom, text
from mreps.io.dicom.series import Series
from mreps.io.dicom.survey import survey
from mreps.io.dicom.voxels import read_series
from mreps.io.dicom.writing import decimals, derived_from, item, save
from mreps.io.files import Source, existing, ignore

_DOSE_STORAGE, PLAN_STORAGE = "1.2.840.10008.5.1.4.1.1.481.2", "1.2.840.10008.5.1.4.1.1.481.5"
_STEPS = 65_000  # every program reads 16 bits, and a step is about a thousandth of a gray


@dataclass(frozen=True, eq=False)
class DoseFile:
    series: Series
    units: str  # GY or RELATIVE
    kind: str  # PHYSICAL, EFFECTIVE or ERROR
    summation: str  # what it is the dose of: PLAN, BEAM, FRACTION_SESSION...
    plan_uids: tuple[str, ...]
    beams: tuple[int, ...]

    @property
    def path(self) -> Path:
        return self.series.files[0]

    @property
    def is_of_a_session(self) -> bool:
        """Whether it holds one fraction, and not all of its plan's."""
        return self.summation.endswith("SESSION") or self.summation == "RECORD"

    def read(self) -> Volume:
        """Return it in Gy."""
        if self.units != "GY" or self.kind == "ERROR":
            raise InputError(f"{self.path} does not hold a dose in Gy. Export it as absolute dose.")
        dose = read_series(self.series, ignore)
        if not (np.isfinite(dose.array).all() and dose.array.min() >= 0 < dose.array.max()):
            raise InputError(f"{self.path} holds no dose, or negative values. Export it again.")
        return dose.with_array(dose.array.astype(np.float32))


def dose_file(series: Series) -> DoseFile:
    with reading_dicom(series.files[0]):
        header = read_header(series.files[0])
        plans = items(header, "ReferencedRTPlanSequence")
        groups = [group for plan in plans for group in items(plan, "ReferencedFractionGroupSequence")]
        return DoseFile(
            series,
            text(header, "DoseUnits").upper(),
            text(header, "DoseType").upper(),
            text(header, "DoseSummationType").upper(),
            tuple(text(plan, "ReferencedSOPInstanceUID") for plan in plans),
            tuple(
                int(beam.ReferencedBeamNumber)
                for one in groups
                for beam in items(one, "ReferencedBeamSequence")
            ),
        )


def read_dose(source: Source) -> Volume:
    """Return an RTDOSE file's dose in Gy."""
    if len(found := survey(existing(source)).doses) != 1:
        raise InputError(f"{source} is not one RTDOSE with a grid of several planes. Give such a file.")
    return dose_file(found[0]).read()


def write_dose(
    target: Source, dose: Volume, series: Series, plan_uid: str, comment: str, kind: str = "PHYSICAL"
) -> None:
    """Write a dose in Gy, on a square grid in the frame of reference of the series."""
    grid, dataset = dose.grid, derived_from(series, "RTDOSE", _DOSE_STORAGE)
    axes = (grid.index_to_world[:3, :3] / grid.spacing).T
    step = float(np.cross(axes[0], axes[1]) @ grid.index_to_world[:3, 2])
    scaling = float(f"{max(float(dose.array.max()), 1e-6) / _STEPS:.8e}")
    dataset.update(
        item(
            SeriesNumber=None,
            SeriesDescription="mreps dose",
            OperatorsName="",
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            ImagePositionPatient=decimals(grid.index_to_world[:3, 3]),
            ImageOrientationPatient=decimals(axes[:2], 9),
            PixelSpacing=decimals(grid.spacing[1::-1], 6),
            SliceThickness=None,
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            NumberOfFrames=grid.shape[2],
            FrameIncrementPointer=0x3004000C,
            Rows=grid.shape[1],
            Columns=grid.shape[0],
            BitsAllocated=16,
            BitsStored=16,
            HighBit=15,
            PixelRepresentation=0,
            DoseUnits="GY",
            DoseType=kind,
            DoseComment=comment,
            DoseSummationType="PLAN",
            GridFrameOffsetVector=decimals(step * np.arange(grid.shape[2]) + 0),
            DoseGridScaling=f"{scaling:.8e}",
            PixelData=np.rint(dose.array.T.astype(float) / scaling).astype("<u2").tobytes(),
        )
    )
    if plan_uid:
        plan = item(ReferencedSOPClassUID=PLAN_STORAGE, ReferencedSOPInstanceUID=plan_uid)
        dataset.ReferencedRTPlanSequence = [plan]
    save(target, dataset)
