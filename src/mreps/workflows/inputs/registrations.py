"""The clinic's DICOM registrations, and which of them is a scan's."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.imaging.frames import Registration
from mreps.imaging.volume import Scan
from mreps.io.dicom.headers import modality_of
from mreps.io.dicom.registration import read_registration
from mreps.io.files import Source
from mreps.io.names import case_name, kind_of
from mreps.segmentation.prior import Prior
from mreps.workflows.inputs.listing import anchored


def read_registrations(source: Source) -> "Registrations":
    """Read a REG file, or those anywhere in a folder."""
    path = anchored(source)
    if not path.is_dir():
        return Registrations({path.name: read_registration(path)}, chosen=True)
    found, faults = {}, []
    for file in sorted(path.rglob("[!.]*")):
        try:
            if file.is_file() and kind_of(file) == "dicom" and modality_of(file) == "REG":
                found[file.relative_to(path).as_posix()] = read_registration(file)
        except InputError as error:
            faults.append(str(error))
    if not found:
        raise InputError(f"{path} holds no rigid DICOM registration. {next(iter(faults), 'Check the path.')}")
    return Registrations(found, chosen=False)


@dataclass(frozen=True, eq=False)
class Registrations:
    by_file: dict[str, Registration]
    chosen: bool  # the user named the one file

    def of(self, scan: Scan, prior: Prior, case: str) -> Registration | None:
        """Return the one that links a scan with the prior's; None if the two share a frame and need none.

        A scan that has no frame of reference takes the file that is named after its case.
        """
        if self.chosen:
            return next(iter(self.by_file.values()))
        known = prior.frame.references
        if scan.frame in known:
            return None
        fitting = {
            file: one
            for file, one in self.by_file.items()
            if (scan.frame in one.frames if scan.frame else case_name(Path(file)) == case)
            and (not known or known.keys() & set(one.frames))
        }
        if not fitting:
            how = (
                "links this scan with a training scan"
                if scan.frame
                else f"is named {case}, and fits the prior"
            )
            raise InputError(
                f"No registration in the folder {how}. Add it, or segment this scan without one."
            )
        first, *others = fitting.values()
        if not all(
            one.frames == first.frames and np.allclose(one.frame_to_common, first.frame_to_common)
            for one in others
        ):
            raise InputError(
                f"Several registrations place this scan: {listed(fitting)}. Give the one to use."
            )
        return first
