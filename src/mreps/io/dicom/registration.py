"""Read a DICOM Spatial Registration (REG)."""

from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.frames import Registration, frame_hash
from mreps.io import limits
from mreps.io.dicom.headers import numbers, read_whole, reading_dicom
from mreps.io.dicom.registration_export import DEFORMABLE
from mreps.io.files import Source, existing
from mreps.io.names import kind_of


def read_registration(source: Source) -> Registration:
    """Return the file's matrices, with a hash of each frame of reference."""
    path = existing(source)
    with reading_dicom(path):
        dataset = read_whole(path) if kind_of(path) == "dicom" else None
        if dataset is None or dataset.get("Modality", "REG") != "REG":
            raise InputError(f"{path} is not a DICOM spatial registration. Give the REG file itself.")
        if dataset.SOPClassUID == DEFORMABLE:
            raise InputError(f"{path} is a deformable registration. Export the rigid one instead.")
        placed: list[tuple[str | None, Array]] = []
        for item in dataset.RegistrationSequence:
            frame, matrix = frame_hash(item.get("FrameOfReferenceUID")), _frame_to_common(item)
            if not any(frame == other and np.allclose(matrix, its) for other, its in placed):
                placed.append((frame, matrix))
        if not placed:
            raise ValueError("it registers nothing")
        common = frame_hash(dataset.get("FrameOfReferenceUID"))
    if common not in dict(placed):  # the file's own frame needs no item
        placed.insert(0, (common, np.eye(4)))
    return Registration(tuple(frame for frame, _ in placed), np.array([matrix for _, matrix in placed]))


def _frame_to_common(item: Any) -> Array:
    """Return the product of an item's matrices, of which the first is applied first (C.20.2.1.1)."""
    product, steps = np.eye(4), item.MatrixRegistrationSequence[0].MatrixSequence
    for step in steps:
        product = numbers(step, "FrameOfReferenceTransformationMatrix").reshape(4, 4) @ product
    sound = steps and (np.abs(product) < limits.REACH_MM).all() and np.allclose(product[3], [0, 0, 0, 1])
    if not sound or abs(np.linalg.det(product)) < 1e-6:
        raise ValueError("a matrix is no transform")
    return product
