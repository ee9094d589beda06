"""nibabel's images, known by their attributes, so that nibabel need not be installed."""

from math import prod
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.volume import Volume
from mreps.io import limits
from mreps.io.files import RAS_TO_LPS, reading

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}


@runtime_checkable
class NibabelImage(Protocol):
    """Such as a `nibabel.Nifti1Image`: voxels indexed [i, j, k], and the matrix from those to RAS."""

    @property
    def dataobj(self) -> ArrayLike: ...

    @property
    def affine(self) -> Array | None: ...


def index_to_world(image: NibabelImage) -> Array:
    """Return the matrix to LPS mm. It is the image's `affine`, whatever else its header offers."""
    affine = np.asarray(np.nan if image.affine is None else image.affine, float)
    if affine.shape != (4, 4) or not np.isfinite(affine).all() or not np.linalg.det(affine):
        raise InputError("The image does not say where it lies. Give it a 4 x 4 affine.")
    units = getattr(getattr(image, "header", None), "get_xyzt_units", lambda: ("mm",))()[0]
    return np.diag([*[_MM_PER_UNIT.get(units, 1.0)] * 3, 1.0]) @ RAS_TO_LPS @ affine


def layers_of(image: NibabelImage) -> tuple[Volume, ...]:
    """Return a volume for each place along the axes after the third, with the header's scaling applied."""
    shape, matrix = np.shape(image.dataobj), index_to_world(image)
    if len(shape) < 3:
        raise InputError("The image is two-dimensional. Give a 3D image.")
    limits.check_voxels("The image", shape)
    limits.check_count("The image", prod(shape[3:]), limits.LAYERS, "layers or channels")
    with reading("The image's file", "image"):
        values = np.asarray(image.dataobj)
    if values.dtype.kind not in "biuf":
        raise InputError("The image holds colours or complex numbers. Give one grey value a voxel.")
    values = values.astype(values.dtype.newbyteorder("="), copy=False).reshape(*shape[:3], -1, order="F")
    return tuple(Volume(values[..., layer], matrix) for layer in range(values.shape[3]))
