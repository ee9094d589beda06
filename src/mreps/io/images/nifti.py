"""NIfTI-1 voxels and sforms. ITK takes a cut-off file without a word, and refuses a skewed sform."""

import gzip
from math import prod
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.io.files import RAS_TO_LPS

_HEADER_BYTES = 348
_FIELDS = {
    "sizeof_hdr": ("i4", 0),
    "dim": ("8i2", 40),
    "datatype": ("i2", 70),
    "vox_offset": ("f4", 108),
    "scl_slope": ("f4", 112),
    "scl_inter": ("f4", 116),
    "xyzt_units": ("u1", 123),
    "descrip": ("S80", 148),
    "qform_code": ("i2", 252),
    "sform_code": ("i2", 254),
    "srow": ("(3,4)f4", 280),
}
_TYPES = {
    2: "u1",
    4: "i2",
    8: "i4",
    16: "f4",
    64: "f8",
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz"))


def read_nifti_voxels(path: Path) -> Array:
    """Return the values, indexed [i, j, k, layer]."""
    with _open(path) as file:
        header, order = _header(file.read(_HEADER_BYTES))
        shape = _shape(header)
        if header["datatype"] not in _TYPES:
            raise InputError(f"{path} holds colours or complex numbers. Save it with one grey value a voxel.")
        dtype = np.dtype(order + _TYPES[header["datatype"]])
        file.seek(max(int(header["vox_offset"]), _HEADER_BYTES + 4))
        size = prod(shape) * dtype.itemsize
        data = file.read(size)
        while file.read(2**20):  # reaching the end makes gzip test its checksum
            pass
    if len(data) < size:
        raise ValueError(f"{len(data):,} of {size:,} bytes of voxels are there")
    values = np.frombuffer(data, dtype, prod(shape)).astype(dtype.newbyteorder("="), copy=False)
    slope, intercept = header["scl_slope"], np.nan_to_num(header["scl_inter"])
    if np.isfinite(slope) and slope != 0 and (slope, intercept) != (1, 0):
        values = values.astype(np.float32) * slope + intercept
    return values.reshape([*shape[:3], -1], order="F")


def read_nifti_header(path: Path) -> tuple[list[int], Array | None, str]:
    """Return the shape, the matrix if the sform alone gives it, and the description."""
    with _open(path) as file:
        header = _header(file.read(_HEADER_BYTES))[0]
    return _shape(header), _sole_sform(header), header["descrip"].decode(errors="replace")


def _shape(header: Any) -> list[int]:
    shape = [int(size) for size in header["dim"][1 : int(header["dim"][0]) + 1]]
    if not shape or min(shape) < 1:
        raise ValueError("its header gives no size")
    return shape + [1] * (3 - len(shape))


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _header(data: bytes) -> tuple[Any, str]:
    for order in "<>":
        header = np.frombuffer(data, np.dtype(cast(Any, _FIELDS)).newbyteorder(cast(Any, order)), 1)[0]
        if header["sizeof_hdr"] == _HEADER_BYTES:
            return header, order
    raise ValueError("it has no NIfTI-1 header")


def _sole_sform(header: Any) -> Array | None:
    if header["qform_code"] > 0 or header["sform_code"] <= 0:
        return None
    rows = header["srow"].astype(float) * _MM_PER_UNIT.get(header["xyzt_units"] & 7, 1.0)
    return RAS_TO_LPS @ affine(rows[:, :3], rows[:, 3])
