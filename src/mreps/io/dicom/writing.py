"""What the DICOM files that mreps writes have in common."""

import re
import struct
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from mreps import __version__
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io.dicom.headers import read_header, reading_dicom, text
from mreps.io.dicom.series import Series, Slice
from mreps.io.files import Source, atomic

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
_LONGEST_NAME = 64
_ITEM = b"\xfe\xff\x00\xe0"


def derived_from(series: Series, modality: str, storage: str) -> Any:
    """Return a data set with the patient, study and frame of the images, and a new series and instance."""
    from pydicom.uid import generate_uid

    date, time = f"{datetime.now():%Y%m%d %H%M%S}".split()
    with reading_dicom(series.files[0]):
        image = read_header(series.files[0])
        if not (image.get("StudyInstanceUID") and series.uid and series.frame_uid):
            raise InputError(
                f"Series {series} lacks a study, series or frame-of-reference UID, so no {modality} can "
                "refer to it. Export it again with its UIDs."
            )
        copied = [*_PATIENT, *_STUDY, *(key for key in _COPIED_IF_THERE if key in image)]
        return item(
            **{key: str(image.get(key) or "") for key in copied},
            SOPClassUID=storage,
            SOPInstanceUID=generate_uid(None),
            InstanceCreationDate=date,
            InstanceCreationTime=time,
            InstanceNumber=1,
            Modality=modality,
            SeriesInstanceUID=generate_uid(None),
            SeriesDate=date,
            SeriesTime=time,
            SeriesDescription="mreps segmentation",
            FrameOfReferenceUID=series.frame_uid,
            Manufacturer="mreps",
            ManufacturerModelName="mreps",
            SoftwareVersions=__version__,
        )


def study_of(series: Series) -> str:
    with reading_dicom(series.files[0]):
        return text(read_header(series.files[0]), "StudyInstanceUID")


def decimals(values: Array, places: int = 4) -> bytes:
    """Return numbers as a Decimal String, of even length."""
    joined = (b"%%.%df\\" % places * values.size % tuple(values.ravel().tolist()))[:-1]
    return joined + b" " * (len(joined) % 2)


def save(target: Source, dataset: Any) -> None:
    """Write it with implicit VR, which `encoded` needs. Explicit VR would limit a contour to 64 kB."""
    from pydicom.dataset import FileMetaDataset
    from pydicom.uid import ImplicitVRLittleEndian

    texts = "".join(str(element.value) for element in dataset.iterall() if element.VR in ("PN", "LO", "SH"))
    # Older planning systems know only Latin-1.
    dataset.SpecificCharacterSet = "ISO_IR 100" if max(texts) <= "\xff" else "ISO_IR 192"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    with atomic(target) as draft:
        dataset.save_as(draft, enforce_file_format=True)


def item(**values: Any) -> Any:
    """Return a data set. A value that is bytes is written as it is."""
    from pydicom import Dataset

    dataset = Dataset()
    for keyword, value in values.items():
        if isinstance(value, bytes):
            dataset.add_new(keyword, "OB", value)
        else:
            setattr(dataset, keyword, value)
    return dataset


def encoded(**values: str | bytes | int | Sequence[int]) -> bytes:
    """Return the bytes of a sequence's item. Joined, they are the sequence's value.

    For the items that each slice or contour has: pydicom takes fifty times as long over them.
    """
    body = b""
    for (tag, packing), value in sorted((_entry(keyword), value) for keyword, value in values.items()):
        if packing and not isinstance(value, str | bytes):
            each = [value] if isinstance(value, int) else value
            data = struct.pack(f"<{len(each)}{packing[-1]}", *each)
        else:
            data = value if isinstance(value, bytes) else str(value).encode("latin-1")
            data += (b"\0" if packing == "UI" else b" ") * (len(data) % 2)
        body += struct.pack("<2HI", *divmod(tag, 2**16), len(data)) + data
    return _ITEM + struct.pack("<I", len(body)) + body


def image_reference(part: Slice, **more: bytes) -> bytes:
    frame = {} if part.frame is None else {"ReferencedFrameNumber": part.frame + 1}
    return encoded(
        ReferencedSOPClassUID=part.class_uid, ReferencedSOPInstanceUID=part.instance_uid, **frame, **more
    )


def short_name(name: str) -> str:
    """Return an organ's name as a Long String can hold it."""
    return re.sub(r"[\\\x00-\x1f]", "_", name).encode()[:_LONGEST_NAME].decode(errors="ignore")


def algorithm(guided: bool) -> str:
    return "SEMIAUTOMATIC" if guided else "AUTOMATIC"


@cache
def _entry(keyword: str) -> tuple[int, str]:
    """Return a keyword's tag, and struct's code if its values are binary, or "UI", which pads differently."""
    from pydicom.datadict import dictionary_VR
    from pydicom.tag import Tag

    return int(Tag(keyword)), {"US": "H", "UL": "I", "UI": "UI"}.get(dictionary_VR(keyword), "")
