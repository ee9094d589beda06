"""Write a binary DICOM Segmentation (PS3.3, A.51) on an image series' own slices."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from mreps.base.arrays import Array, norm, unit
from mreps.imaging.surface import Surface
from mreps.io.dicom.cutting import loops_by_slice
from mreps.io.dicom.series import Series, Slice, is_even
from mreps.io.dicom.writing import algorithm, derived_from, encoded, image_reference, item, save, short_name
from mreps.io.files import Source
from mreps.io.labels.plane_masks import even_odd
from mreps.io.labels.segments import UNREVIEWED
from mreps.io.standards import Code, cielab, colours_of, style_of

_SEGMENTATION_STORAGE = "1.2.840.10008.5.1.4.1.1.66.4"
_SERIES_NUMBER = 300


def write_seg(
    target: Source, series: Series, surfaces: Mapping[str, Surface], guided: Collection[str] = ()
) -> None:
    """Write each surface, which is in the series' own coordinates, as the pixels whose centres it holds.

    Each organ has its own frames, so organs may overlap. `guided` is as for `write_rtstruct`.
    """
    from pydicom.uid import generate_uid

    dataset, organization = derived_from(series, "SEG", _SEGMENTATION_STORAGE), generate_uid(None)
    frames = list(_frames(series, surfaces)) or [(1, 0, np.packbits(np.zeros(np.prod(series.size), bool)))]
    instances = {part.instance_uid: part.class_uid for part in series.slices}
    dimensions = {"ReferencedSegmentNumber": "SegmentIdentification", "ImagePositionPatient": "PlanePosition"}
    ranks = {k: rank for rank, k in enumerate(sorted({k for _, k, _ in frames}), 1)}
    dataset.update(
        item(
            SeriesNumber=_SERIES_NUMBER,
            DeviceSerialNumber="none",
            ImageType=["DERIVED", "PRIMARY"],
            ContentDate=dataset.SeriesDate,
            ContentTime=dataset.SeriesTime,
            ContentLabel="MREPS",
            ContentDescription=UNREVIEWED,
            ContentCreatorName="",
            SegmentationType="BINARY",
            SegmentsOverlap="YES" if _overlap(frames) else "NO",
            SegmentSequence=[
                _segment(n, name, colour, name in guided)
                for n, (name, colour) in enumerate(colours_of(surfaces).items(), 1)
            ],
            ReferencedSeriesSequence=encoded(
                SeriesInstanceUID=series.uid,
                ReferencedInstanceSequence=b"".join(
                    encoded(ReferencedSOPClassUID=kind, ReferencedSOPInstanceUID=uid)
                    for uid, kind in instances.items()
                ),
            ),
            DimensionOrganizationSequence=[item(DimensionOrganizationUID=organization)],
            DimensionIndexSequence=[
                item(
                    DimensionOrganizationUID=organization,
                    DimensionIndexPointer=keyword,
                    FunctionalGroupPointer=f"{group}Sequence",
                )
                for keyword, group in dimensions.items()
            ],
            SharedFunctionalGroupsSequence=_shared(series),
            PerFrameFunctionalGroupsSequence=b"".join(
                _own(n, series.slices[k], ranks[k]) for n, k, _ in frames
            ),
            NumberOfFrames=len(frames),
            Columns=series.size[0],
            Rows=series.size[1],
            SamplesPerPixel=1,
            PhotometricInterpretation="MONOCHROME2",
            BitsAllocated=1,
            BitsStored=1,
            HighBit=0,
            PixelRepresentation=0,
            LossyImageCompression="00",
            PixelData=_joined([bits for *_, bits in frames], series.size[0] * series.size[1]),
        )
    )
    save(target, dataset)


def _frames(series: Series, surfaces: Mapping[str, Surface]) -> Iterator[tuple[int, int, Array]]:
    """Yield the segment's number, the slice's place and the packed bits of each frame that is not empty."""
    for number, surface in enumerate(surfaces.values(), 1):
        for k, loops in loops_by_slice(surface, series):
            if loops and (bits := np.packbits(even_odd(loops, series.size).T, bitorder="little")).any():
                yield number, k, bits


def _overlap(frames: list[tuple[int, int, Array]]) -> bool:
    taken: dict[int, Any] = {}
    for _, k, bits in frames:
        if (bits & taken.get(k, 0)).any():
            return True
        taken[k] = bits | taken.get(k, 0)
    return False


def _joined(frames: list[Array], pixels: int) -> bytes:
    """Return the frames' bits with nothing between them, even where a frame ends within a byte."""
    if pixels % 8:
        bits = [np.unpackbits(frame, count=pixels, bitorder="little") for frame in frames]
        frames = [np.packbits(np.concatenate(bits), bitorder="little")]
    data = b"".join(frame.tobytes() for frame in frames)
    return data + b"\0" * (len(data) % 2)


def _shared(series: Series) -> bytes:
    gaps = np.diff(series.heights)
    between = {"SpacingBetweenSlices": _decimals(gaps.mean())} if is_even(series.heights) else {}
    return encoded(
        PlaneOrientationSequence=encoded(ImageOrientationPatient=_decimals(unit(series.steps))),
        PixelMeasuresSequence=encoded(
            PixelSpacing=_decimals(norm(series.steps)[::-1]),
            SliceThickness=_decimals(np.median(gaps)),
            **between,
        ),
    )


def _own(segment: int, part: Slice, rank: int) -> bytes:
    """Return one frame's functional groups."""
    purpose = encoded(**_code(("DCM", "121322", "Source image for image processing operation")))
    return encoded(
        DerivationImageSequence=encoded(
            SourceImageSequence=image_reference(part, PurposeOfReferenceCodeSequence=purpose),
            DerivationCodeSequence=encoded(**_code(("DCM", "113076", "Segmentation"))),
        ),
        FrameContentSequence=encoded(DimensionIndexValues=[segment, rank]),
        PlanePositionSequence=encoded(ImagePositionPatient=_decimals(part.position)),
        SegmentIdentificationSequence=encoded(ReferencedSegmentNumber=segment),
    )


def _segment(number: int, name: str, colour: tuple[float, ...], guided: bool) -> Any:
    style = style_of(name)
    kind = item(**_code(style.kind))
    if style.side:
        kind.SegmentedPropertyTypeModifierCodeSequence = [item(**_code(style.side))]
    return item(
        SegmentNumber=number,
        SegmentLabel=short_name(name),
        SegmentAlgorithmType=algorithm(guided),
        SegmentAlgorithmName="mreps",
        RecommendedDisplayCIELabValue=_cielab(colour),
        SegmentedPropertyCategoryCodeSequence=[item(**_code(style.category))],
        SegmentedPropertyTypeCodeSequence=[kind],
    )


def _code(code: Code) -> dict[str, str]:
    return dict(zip(("CodingSchemeDesignator", "CodeValue", "CodeMeaning"), code, strict=True))


def _decimals(values: Any) -> str:
    return "\\".join(f"{value:.9g}" for value in np.ravel(values))


def _cielab(colour: tuple[float, ...]) -> list[int]:
    """Return an sRGB colour as DICOM stores CIELab (PS3.3, C.10.7.1.1)."""
    scaled = (np.array(cielab(colour)) + [0, 128, 128]) / [100, 255, 255]
    return [round(0xFFFF * part) for part in np.clip(scaled, 0, 1)]
