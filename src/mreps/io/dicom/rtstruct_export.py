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
from mreps.io.standards import colours_of, style_of
from mreps.radiotherapy.structures import Structure, kind_by_name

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


def sections(surface: Surface, series: Series, *, clipped: bool = True) -> Sections:
    """Return the slices' cuts through a surface, with keyholes; within the pictures if `clipped`."""
    found, edge = [], np.array(series.size) - 0.5
    for k, loops in loops_by_slice(surface, series):
        part = series.slices[k]
        kept = [np.clip(loop, -0.5, edge) if clipped else loop for loop in with_keyholes(_solid(loops))]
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
    rois = [
        (Structure(name, number, kind=kind_by_name(name) or "ORGAN"), found)
        for number, (name, found) in enumerate(organs.items(), 1)
    ]
    _write(target, series, rois, guided)


def write_structures(
    target: Source, series: Series, structures: Sequence[Structure], guided: Collection[str] = ()
) -> None:
    """Write a plan's structures as they lie on a day: on its slices, but also beyond the pictures' edges."""
    rois = [(one, sections(one.surface, series, clipped=False) if one.surface else ()) for one in structures]
    _write(target, series, rois, guided)


def _write(
    target: Source, series: Series, rois: Sequence[tuple[Structure, Sections]], guided: Collection[str]
) -> None:
    dataset = derived_from(series, "RTSTRUCT", _STRUCTURE_SET_STORAGE)
    references = {part: image_reference(part) for part in series.slices}
    images = item(SeriesInstanceUID=series.uid, ContourImageSequence=b"".join(references.values()))
    study = item(
        ReferencedSOPClassUID=_STUDY_CLASS,
        ReferencedSOPInstanceUID=dataset.StudyInstanceUID,
        RTReferencedSeriesSequence=[images],
    )
    colours = colours_of([roi.name for roi, _ in rois])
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
                    ROINumber=roi.number,
                    ReferencedFrameOfReferenceUID=series.frame_uid,
                    ROIName=short_name(roi.name),
                    ROIGenerationAlgorithm=algorithm(roi.name in guided),
                )
                for roi, _ in rois
            ],
            ROIContourSequence=[_shapes(roi, colours[roi.name], found, references) for roi, found in rois],
            RTROIObservationsSequence=[_observation(roi) for roi, _ in rois],
        )
    )
    save(target, dataset)


def _shapes(
    roi: Structure, rgb: tuple[float, ...], found: Sections, references: Mapping[Slice, bytes]
) -> Any:
    colour = list(roi.colour) or [round(255 * part) for part in rgb]
    contours = b"".join(
        [
            *(_contour("CLOSED_PLANAR", one, ContourImageSequence=references[part]) for part, one in found),
            *(_contour("OPEN_NONPLANAR" if len(one.points) > 1 else "POINT", one) for one in roi.marks),
        ]
    )
    drawn = {"ContourSequence": contours} if contours else {}
    return item(ReferencedROINumber=roi.number, ROIDisplayColor=colour, **drawn)


def _contour(kind: str, contour: Contour, **more: bytes) -> bytes:
    count, data = len(contour.points), decimals(contour.points)
    return encoded(ContourGeometricType=kind, NumberOfContourPoints=count, ContourData=data, **more)


def _observation(roi: Structure) -> Any:
    observation = item(
        ObservationNumber=roi.number,
        ReferencedROINumber=roi.number,
        RTROIInterpretedType=roi.kind,
        ROIInterpreter="",
    )
    if standard := style_of(roi.name).standard:
        code = item(CodeValue=standard.code, CodingSchemeDesignator="SCT", CodeMeaning=standard.title)
        observation.RTROIIdentificationCodeSequence = [code]
    return observation
