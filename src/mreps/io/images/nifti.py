"""The headers of NIfTI-1, NIfTI-2 and Analyze 7.5, in one file or as a `.hdr` and an `.img`.

ITK takes a cut-off file without a word, reads no NIfTI-2, and passes over a sheared sform.
"""

from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid
from mreps.io.files import RAS_TO_LPS
from mreps.io.images.layout import Layout, opened, packing_of, record
from mreps.io.names import voxels_beside

_FIELDS = {  # each field's type and offset in NIfTI-1, then in NIfTI-2
    "magic": ("S3", 344, "S3", 4),
    "dim": ("8i2", 40, "8i8", 16),
    "datatype": ("i2", 70, "i2", 12),
    "pixdim": ("8f4", 76, "8f8", 104),
    "vox_offset": ("f4", 108, "i8", 168),
    "scl_slope": ("f4", 112, "f8", 176),
    "scl_inter": ("f4", 116, "f8", 184),
    "xyzt_units": ("u1", 123, "i4", 500),
    "descrip": ("S80", 148, "S80", 240),
    "qform_code": ("i2", 252, "i4", 344),
    "sform_code": ("i2", 254, "i4", 348),
    "quatern": ("3f4", 256, "3f8", 352),
    "qoffset": ("3f4", 268, "3f8", 376),
    "srow": ("(3,4)f4", 280, "(3,4)f8", 400),
}
_HEADERS = {  # by the size that their first four bytes give
    348: {name: field[:2] for name, field in _FIELDS.items()},
    540: {name: field[2:] for name, field in _FIELDS.items()},
}
_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"} | {
    1024: "i8",
    1280: "u8",
}
_COLOURS_AND_COMPLEX = (32, 128, 1792, 2048, 2304)
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER = 1  # the code of a form in the scanner's own coordinates
_SAME_PLACE = 0.25  # of a voxel
_SHEARED = 1e-4  # the cosine between two axes


def nifti_layout(path: Path) -> Layout:
    with opened(path, packing_of(path)) as file:
        header, order, length = _header(file.read(max(_HEADERS)))
    shape = [int(size) for size in header["dim"][1 : int(header["dim"][0]) + 1]]
    if not shape or min(shape) < 1:
        raise ValueError("its header gives no size")
    if header["datatype"] in _COLOURS_AND_COMPLEX:
        raise InputError(f"{path} holds colours or complex numbers. Save it with one grey value a voxel.")
    shape += [1] * (3 - len(shape))
    voxels = voxels_beside(path)
    slope, intercept = float(header["scl_slope"]), float(np.nan_to_num(header["scl_inter"]))
    index_to_world, other_form, note = _placed(header, tuple(shape[:3]), path.name)
    return Layout(
        tuple(shape),
        np.dtype(order + _TYPES[int(header["datatype"])]),
        (voxels or path,),
        max(int(header["vox_offset"]), 0 if voxels else length + 4),
        index_to_world,
        other_form,
        *((slope, intercept) if np.isfinite(slope) and slope != 0 else (1.0, 0.0)),
        {"descrip": header["descrip"].decode(errors="replace")},
        note,
        packing_of(voxels or path),
    )


def _header(data: bytes) -> tuple[Any, str, int]:
    for order in "<>":
        length = int(np.frombuffer(data, f"{order}i4", 1)[0])
        if length in _HEADERS:
            return record(data, _HEADERS[length], order), order, length
    raise ValueError("it has no NIfTI or Analyze header")


def _placed(header: Any, shape: tuple[int, ...], name: str) -> tuple[Array, Array | None, str]:
    """Return the matrix to LPS, the other form if that disagrees with it, and what was assumed.

    The choice is ITK's, and so Slicer's, but for a sheared sform: a qform cannot hold a shear.
    """
    is_nifti = header["magic"] in (b"n+1", b"ni1", b"n+2", b"ni2")
    mm = _MM_PER_UNIT.get(header["xyzt_units"] & 7, 1.0) if is_nifti else 1.0
    spacing = np.where(header["pixdim"][1:4] == 0, 1.0, np.abs(header["pixdim"][1:4]))
    if not is_nifti or max(header["qform_code"], header["sform_code"]) <= 0:
        note = (
            f"{name} does not say which way the patient lies, so its axes were taken as LPS. Check the sides."
        )
        return affine(np.diag(spacing * mm)), None, note
    to_lps = RAS_TO_LPS @ np.diag([mm, mm, mm, 1])
    sform = to_lps @ affine(header["srow"][:, :3], header["srow"][:, 3])
    qform = to_lps @ affine(_turn(header) * spacing, header["qoffset"])
    if header["qform_code"] <= 0:
        return sform, None, ""
    if header["sform_code"] <= 0 or not (np.isfinite(sform).all() and np.linalg.det(sform)):
        return qform, None, ""
    grid = Grid(shape, sform)
    apart = norm(grid.corners - Grid(shape, qform).corners).max()
    if not apart > _SAME_PLACE * grid.spacing.min():
        return sform, None, ""
    axes = sform[:3, :3] / grid.spacing
    shear_alone = np.abs(axes.T @ axes - np.eye(3)).max() > _SHEARED and np.allclose(sform[:, 3], qform[:, 3])
    note = f"The qform and the sform of {name} are up to {apart:.3g} mm apart. It was placed by the "
    if header["sform_code"] == _SCANNER or shear_alone:
        return sform, qform, f"{note}sform."
    return qform, sform, f"{note}qform."


def _turn(header: Any) -> Array:
    """Return the qform's rotation, with its third axis mirrored if `pixdim[0]` says so."""
    vector = header["quatern"].astype(float)
    rest = 1 - vector @ vector
    scalar, vector = (np.sqrt(rest), vector) if rest > 1e-7 else (0.0, vector / norm(vector))
    across = np.cross(np.eye(3), vector)
    return (np.eye(3) + 2 * scalar * across + 2 * across @ across) * [1, 1, np.sign(header["pixdim"][0]) or 1]
