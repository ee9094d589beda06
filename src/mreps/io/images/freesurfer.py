"""The header of FreeSurfer's `.mgh` and `.mgz`."""

from pathlib import Path

import numpy as np

from mreps.imaging.transforms import about
from mreps.io.files import RAS_TO_LPS
from mreps.io.images.layout import Layout, opened, packing_of, record

_HEADER_BYTES = 284
_FIELDS = {
    "version": ("u1", 3),  # the bytes before it may say what the values mean
    "shape": ("4i4", 4),
    "type": ("i4", 20),
    "placed": ("i2", 28),
    "spacing": ("3f4", 30),
    "axes": ("(3,3)f4", 42),
    "centre": ("3f4", 78),
}
_TYPES = {0: ">u1", 1: ">i4", 3: ">f4", 4: ">i2", 10: ">u2"}
_CORONAL = np.array([[-1.0, 0, 0], [0, 0, -1], [0, 1, 0]])  # FreeSurfer's axes for a file that gives none


def freesurfer_layout(path: Path) -> Layout:
    """Place the file in the scanner's coordinates, not in those of FreeSurfer's surfaces."""
    with opened(path, packing := packing_of(path)) as file:
        header = record(file.read(_HEADER_BYTES), _FIELDS, ">")
    if header["version"] != 1 or header["shape"].min() < 1:
        raise ValueError("it has no MGH header")
    linear, centre, note = header["axes"].T * header["spacing"].astype(float), header["centre"], ""
    if header["placed"] <= 0:
        linear, centre = _CORONAL.T, np.zeros(3)
        note = f"{path.name} does not say where it lies, so it was taken as coronal slices of 1 mm."
    matrix = RAS_TO_LPS @ about(linear, header["shape"][:3] / 2, centre)
    dtype = np.dtype(_TYPES[int(header["type"])])
    return Layout(
        tuple(header["shape"].tolist()), dtype, (path,), _HEADER_BYTES, matrix, note=note, packing=packing
    )
