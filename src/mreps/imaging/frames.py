"""DICOM frames of reference, and a clinic's registration between them."""

import hashlib
from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array, freeze
from mreps.base.errors import InputError


def frame_hash(uid: str | None) -> str | None:
    """Return what stands for a frame of reference wherever its UID, which can identify a scan, must not."""
    uid = (uid or "").strip(" \0")
    return hashlib.sha256(f"frame of reference {uid}".encode()).hexdigest()[:24] if uid else None


@dataclass(frozen=True, eq=False)
class Registration:
    """A DICOM spatial registration (PS3.3, C.20.2): where each of some frames lies in a common one."""

    frames: tuple[str | None, ...]  # hashes; None where the file names images but no frame
    frame_to_common: Array  # (frames, 4, 4), in LPS mm

    def __post_init__(self) -> None:
        freeze(self, "frame_to_common", dtype=float)

    def between(self, first: str | None, second: str | None) -> Array:
        """Return the 4 x 4 matrix from the world of the frame `first` to that of the frame `second`.

        None is an input with no frame, such as a NIfTI file. It is taken to lie in the frame that the
        other input leaves, if only one is left.
        """
        if first is None and second is None:
            raise InputError(
                "Neither input has a DICOM frame of reference, so the registration could apply either way. "
                "Give one of the scans as its DICOM series."
            )
        source, target = self._place(first, second), self._place(second, first)
        return np.linalg.solve(self.frame_to_common[target], self.frame_to_common[source])

    def _place(self, frame: str | None, other: str | None) -> int:
        if any(one is not None and one not in self.frames for one in (frame, other)):
            raise InputError(
                "The registration does not link the frames of reference of these scans. "
                "Give the REG file that was made for them."
            )
        if frame in self.frames:
            places = [k for k, one in enumerate(self.frames) if one == frame]
        else:
            places = [k for k, one in enumerate(self.frames) if one != other]
        if frame is not None and places[1:]:
            raise InputError(
                "The registration places one frame of reference in several ways, so it does not say which "
                "scan moves. Export it again with a frame for each scan, or do without it."
            )
        if len(places) != 1:
            raise InputError(
                f"One input has no DICOM frame of reference, and the registration leaves {len(places)} "
                "that it could lie in. Give both scans as DICOM series."
            )
        return places[0]
