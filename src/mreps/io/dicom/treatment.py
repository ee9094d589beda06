"""What the headers of a course of treatment say: whose it is, when, and which plan a file belongs to."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from mreps.io.dicom.headers import items, number, read_header, read_whole, reading_dicom, text

_MOMENTS = ("Series", "Acquisition", "Content", "Study", "InstanceCreation")


@dataclass(frozen=True)
class Facts:
    """Of any DICOM file."""

    path: Path
    modality: str
    uid: str
    patient: str  # a hash of the ID, or else of the name; "" if it has neither
    moment: datetime | None
    frame_uid: str
    refers_to: frozenset[str]  # the UIDs of every series and instance that it names
    by_mreps: bool


@dataclass(frozen=True)
class RtPlan:
    facts: Facts
    fractions: int | None  # None unless it has one group of fractions
    beams: frozenset[int]  # those that give dose
    prescription_gy: float | None


def facts_of(path: Path) -> Facts:
    with reading_dicom(path):
        header = read_header(path)
        modality, who = text(header, "Modality"), text(header, "PatientID") or text(header, "PatientName")
        moments = ("Content", *_MOMENTS) if modality in ("REG", "RTDOSE") else _MOMENTS
        return Facts(
            path,
            modality,
            text(header, "SOPInstanceUID"),
            who and hashlib.sha256(who.casefold().encode()).hexdigest(),
            next(filter(None, (_moment(header, kind) for kind in moments)), None),
            text(header, "FrameOfReferenceUID"),
            frozenset(_references(header) if modality.startswith("R") else ()),
            text(header, "Manufacturer") == "mreps",
        )


def read_plan(facts: Facts) -> RtPlan:
    with reading_dicom(facts.path):
        header = read_header(facts.path)
        groups = items(header, "FractionGroupSequence")
        counts = [int(number(group, "NumberOfFractionsPlanned", 0)) for group in groups]
        beams = [beam for group in groups for beam in items(group, "ReferencedBeamSequence")]
        setup = {
            int(beam.BeamNumber)
            for kind in ("BeamSequence", "IonBeamSequence")
            for beam in items(header, kind)
            if text(beam, "TreatmentDeliveryType") not in ("", "TREATMENT")
        }
        doses = [number(one, "TargetPrescriptionDose", 0) for one in items(header, "DoseReferenceSequence")]
        return RtPlan(
            facts,
            counts[0] if len(counts) == 1 and counts[0] > 0 else None,
            frozenset(int(beam.ReferencedBeamNumber) for beam in beams) - setup,
            max(doses, default=0) or None,
        )


def is_approved(path: Path) -> bool:
    with reading_dicom(path):
        return text(read_whole(path), "ApprovalStatus") == "APPROVED"


def _moment(header: Any, kind: str) -> datetime | None:
    date, time = (re.sub(r"\D", "", text(header, f"{kind}{part}")) for part in ("Date", "Time"))
    with suppress(ValueError):
        return datetime.strptime(date + time[:6].ljust(6, "0"), "%Y%m%d%H%M%S") if len(date) == 8 else None
    return None


def _references(dataset: Any) -> set[str]:
    from pydicom.datadict import dictionary_has_tag, dictionary_VR

    found = {text(dataset, "ReferencedSOPInstanceUID")}
    for tag in dataset.keys():  # noqa: SIM118 (iterating the data set would convert its elements)
        if dictionary_has_tag(tag) and dictionary_VR(tag) == "SQ" and tag not in _NO_REFERENCES:
            for item in dataset[tag].value or ():
                found |= {text(item, "SeriesInstanceUID"), *_references(item)}
    return found - {""}


_NO_REFERENCES = (0x300A00B0, 0x300A03A2, 0x30060016)  # beams, ion beams and contours' images: long, and idle
