"""Write a DICOM RT Structure Set (part 3, A.19) that refers to an image series."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from mreps import __version__
from mreps.base.arrays import norm
from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.imaging.sections import cut
from mreps.imaging.surface import Surface
from mreps.io.dicom.headers import read_header, reading_dicom
from mreps.io.dicom.rtstruct import CONTOUR_DATA
from mreps.io.dicom.series import Series, Slice
from mreps.io.files import Source, atomic
from mreps.io.labels.segments import UNREVIEWED
from mreps.io.standards import style_of

Sections = Sequence[tuple[Slice, Contour]]

_STRUCTURE_SET_STORAGE = "1.2.840.10008.5.1.4.1.1.481.3"
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, which planning systems expect here
_PATIENT = ("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PositionReferenceIndicator")
_STUDY = (
    "StudyInstanceUID",
    "StudyDate",
    "StudyTime",
    "StudyID",
    "AccessionNumber",
    "ReferringPhysicianName",
)
_COPIED_IF_THERE = ("IssuerOfPatientID", "StudyDescription")
_CLOSEST_POINTS_MM = 0.01
_LONGEST_NAME = 64


def write_rtstruct(target: Source, series: Series, surfaces: Mapping[str, Surface]) -> None:
    """Write each surface, which is in the series' own coordinates, as its sections by the slices."""
    write_sections(target, series, {name: sections(surface, series) for name, surface in surfaces.items()})


def sections(surface: Surface, series: Series) -> Sections:
    """Return the contours in which the slices cut a surface, kept within the pictures."""
    normal, to_pixels, found = series.normal, np.linalg.pinv(series.steps), []
    heights = surface.vertices @ normal
    low, high = heights.min(), heights.max()
    for part in series.slices:
        if low < part.position @ normal < high:
            for contour in cut(surface, part.position, normal):
                pixels = np.clip(
                    (contour.points - part.position) @ to_pixels, -0.5, np.array(series.size) - 0.5
                )
                points = part.position + pixels @ series.steps
                points = points[norm(points - np.roll(points, 1, axis=0)) > _CLOSEST_POINTS_MM]
                if len(points) > 2 and np.ptp(pixels, axis=0).all():
                    found.append((part, Contour(points)))
    return found


def write_sections(target: Source, series: Series, organs: Mapping[str, Sections]) -> None:
    from pydicom.dataset import FileMetaDataset
    from pydicom.uid import ImplicitVRLittleEndian

    with reading_dicom(series.files[0]):
        dataset = _identity(series)
        if not (dataset.StudyInstanceUID and series.uid and series.frame_uid):
            raise InputError(
                f"Series {series} lacks a study, series or frame-of-reference UID, so no RTSTRUCT can refer "
                "to it. Export it again with its UIDs."
            )
        _add_structures(dataset, series, organs)
    texts = "".join(str(element.value) for element in dataset if element.VR in ("PN", "LO", "SH")) + "".join(
        organs
    )
    # Older planning systems know only Latin-1.
    dataset.SpecificCharacterSet = "ISO_IR 100" if max(texts) <= "\xff" else "ISO_IR 192"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian  # explicit VR limits a contour to 64 kB
    with atomic(target) as draft:
        dataset.save_as(draft, enforce_file_format=True)


def _item(**values: Any) -> Any:
    from pydicom import Dataset

    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def _identity(series: Series) -> Any:
    """Return the patient and study of the images, and a new series and instance."""
    from pydicom.uid import generate_uid

    image, now = read_header(series.files[0]), datetime.now()
    date, time = f"{now:%Y%m%d}", f"{now:%H%M%S}"
    copied = [*_PATIENT, *_STUDY, *(key for key in _COPIED_IF_THERE if key in image)]
    return _item(
        **{key: str(image.get(key) or "") for key in copied},
        SOPClassUID=_STRUCTURE_SET_STORAGE,
        SOPInstanceUID=generate_uid(None),
        InstanceCreationDate=date,
        InstanceCreationTime=time,
        InstanceNumber=1,
        Modality="RTSTRUCT",
        SeriesInstanceUID=generate_uid(None),
        SeriesNumber=None,
        SeriesDate=date,
        SeriesTime=time,
        SeriesDescription="mreps segmentation",
        OperatorsName="",
        FrameOfReferenceUID=series.frame_uid,
        Manufacturer="mreps",
        ManufacturerModelName="mreps",
        SoftwareVersions=__version__,
        StructureSetLabel="mreps",
        StructureSetDescription=UNREVIEWED,
        StructureSetDate=date,
        StructureSetTime=time,
        ApprovalStatus="UNAPPROVED",
    )


def _add_structures(dataset: Any, series: Series, organs: Mapping[str, Sections]) -> None:
    images = _item(
        SeriesInstanceUID=series.uid, ContourImageSequence=[_image(part) for part in series.slices]
    )
    study = _item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    dataset.ReferencedFrameOfReferenceSequence = [
        _item(FrameOfReferenceUID=series.frame_uid, RTReferencedStudySequence=[study])
    ]
    dataset.StructureSetROISequence, dataset.ROIContourSequence, dataset.RTROIObservationsSequence = (
        [],
        [],
        [],
    )
    for number, (name, found) in enumerate(organs.items(), 1):
        style = style_of(name)
        dataset.StructureSetROISequence.append(
            _item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=series.frame_uid,
                ROIName=re.sub(r"[\\\x00-\x1f]", "_", name).encode()[:_LONGEST_NAME].decode(errors="ignore"),
                ROIGenerationAlgorithm="AUTOMATIC",
            )
        )
        shapes = _item(
            ReferencedROINumber=number, ROIDisplayColor=[round(255 * part) for part in style.colour]
        )
        if found:
            shapes.ContourSequence = [_contour(part, contour) for part, contour in found]
        dataset.ROIContourSequence.append(shapes)
        observation = _item(
            ObservationNumber=number,
            ReferencedROINumber=number,
            RTROIInterpretedType="ORGAN",
            ROIInterpreter="",
        )
        if style.standard:
            observation.RTROIIdentificationCodeSequence = [
                _item(
                    CodeValue=style.standard.code,
                    CodingSchemeDesignator="SCT",
                    CodeMeaning=style.standard.title,
                )
            ]
        dataset.RTROIObservationsSequence.append(observation)


def _image(part: Slice) -> Any:
    item = _item(ReferencedSOPClassUID=part.class_uid, ReferencedSOPInstanceUID=part.instance_uid)
    if part.frame is not None:
        item.ReferencedFrameNumber = part.frame + 1
    return item


def _contour(part: Slice, contour: Contour) -> Any:
    item = _item(
        ContourImageSequence=[_image(part)],
        ContourGeometricType="CLOSED_PLANAR",
        NumberOfContourPoints=len(contour.points),
    )
    text = "\\".join(map(repr, contour.points.round(4).ravel().tolist()))
    # With implicit VR the type is not written, so bytes spare pydicom an object for each number.
    item.add_new(CONTOUR_DATA, "OB", (text + " " * (len(text) % 2)).encode())
    return item
