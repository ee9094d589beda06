"""Write a DICOM RT Structure Set (PS3.3, A.19) that refers to an image series."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.io.dicom.cutting import loops_by_slice
from mreps.io.dicom.polygons import signed_area, with_keyholes
from mreps.io.dicom.series import Series, Slice
from mreps.io.dicom.writing import (
    algorithm,
    decimals,
    derived_from,
    encoded,
    image_reference,
    item,
    save,
    short_name,
)
from mreps.io.files import Source
from mreps.io.labels.plane_masks import even_odd
from mreps.io.labels.segments import UNREVIEWED
from mreps.io.standards import style_of

Sections = Sequence[tuple[Slice, Contour]]

_STRUCTURE_SET_STORAGE = "1.2.840.10008.5.1.4.1.1.481.3"
_STUDY_CLASS = "1.2.840.10008.3.1.2.3.1"  # Detached Study Management, which planning systems expect here
_SAME_POINT = 1e-3  # pixels


def write_rtstruct(
    target: Source, series: Series, surfaces: Mapping[str, Surface], guided: Collection[str] = ()
) -> None:
    """Write each surface, which is in the series' own coordinates, as its sections by the slices.

    `guided` names the organs that a user's drawing or edits helped to make.
    """
    write_sections(target, series, {name: sections(one, series) for name, one in surfaces.items()}, guided)


def sections(surface: Surface, series: Series) -> Sections:
    """Return the contours in which the slices cut a surface: within the pictures, and with keyholes."""
    found, edge = [], np.array(series.size) - 0.5
    for k, loops in loops_by_slice(surface, series):
        part = series.slices[k]
        kept = [np.clip(loop, -0.5, edge) for loop in with_keyholes(_solid(loops))]
        found += [(part, Contour(part.position + loop @ series.steps)) for loop in _solid(kept)]
    return found


def _solid(loops: list[Array]) -> list[Array]:
    """Drop repeated points, and the slivers where a slice grazes the surface."""
    thinned = (loop[norm(np.diff(loop, axis=0, prepend=loop[-1:])) > _SAME_POINT] for loop in loops)
    return [loop for loop in thinned if len(loop) > 2 and not _is_sliver(loop)]


def _is_sliver(loop: Array) -> bool:
    """Whether a loop is smaller than a pixel, and holds no pixel's centre."""
    if abs(signed_area(loop)) >= 1:
        return False
    moved = loop - np.floor(loop.min(axis=0))
    return not even_odd([moved], tuple(moved.max(axis=0).astype(int) + 1)).any()


def write_sections(
    target: Source, series: Series, organs: Mapping[str, Sections], guided: Collection[str] = ()
) -> None:
    dataset = derived_from(series, "RTSTRUCT", _STRUCTURE_SET_STORAGE)
    references = {part: image_reference(part) for part in series.slices}
    images = item(SeriesInstanceUID=series.uid, ContourImageSequence=b"".join(references.values()))
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    numbered = list(enumerate(organs, 1))
    dataset.update(
        item(
            SeriesNumber=None,
            OperatorsName="",
            StructureSetLabel="mreps",
            StructureSetDescription=UNREVIEWED,
            StructureSetDate=dataset.SeriesDate,
            StructureSetTime=dataset.SeriesTime,
            ApprovalStatus="UNAPPROVED",
            ReferencedFrameOfReferenceSequence=[
                item(FrameOfReferenceUID=series.frame_uid, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[
                item(
                    ROINumber=number,
                    ReferencedFrameOfReferenceUID=series.frame_uid,
                    ROIName=short_name(name),
                    ROIGenerationAlgorithm=algorithm(name in guided),
                )
                for number, name in numbered
            ],
            ROIContourSequence=[_shapes(number, name, organs[name], references) for number, name in numbered],
            RTROIObservationsSequence=[_observation(number, name) for number, name in numbered],
        )
    )
    save(target, dataset)


def _shapes(number: int, name: str, found: Sections, references: Mapping[Slice, bytes]) -> Any:
    colour = [round(255 * part) for part in style_of(name).colour]
    contours = b"".join(
        encoded(
            ContourImageSequence=references[part],
            ContourGeometricType="CLOSED_PLANAR",
            NumberOfContourPoints=len(contour.points),
            ContourData=decimals(contour.points),
        )
        for part, contour in found
    )
    return item(
        ReferencedROINumber=number, ROIDisplayColor=colour, **({"ContourSequence": contours} if found else {})
    )


def _observation(number: int, name: str) -> Any:
    observation = item(
        ObservationNumber=number, ReferencedROINumber=number, RTROIInterpretedType="ORGAN", ROIInterpreter=""
    )
    if standard := style_of(name).standard:
        code = item(CodeValue=standard.code, CodingSchemeDesignator="SCT", CodeMeaning=standard.title)
        observation.RTROIIdentificationCodeSequence = [code]
    return observation
