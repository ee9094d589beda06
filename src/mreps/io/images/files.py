"""NIfTI, NRRD and MetaImage files, and SimpleITK images."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io import limits
from mreps.io.files import Source, atomic, existing, reading
from mreps.io.images.nifti import is_nifti, read_nifti_header, read_nifti_voxels
from mreps.io.images.streams import check_compressed


@dataclass(frozen=True, eq=False)
class ImageFile:
    """A file's voxels as stored: one volume for each channel or layer, and the header's own fields."""

    layers: tuple[Volume, ...]
    fields: dict[str, str]


def read_image_header(source: Source) -> tuple[Grid, dict[str, str]]:
    """Return a file's grid and its header's own fields, having checked its size."""
    path = existing(source)
    with reading(path, "image"):
        if is_nifti(path):
            shape, sform, description = read_nifti_header(path)
            matrix, fields = _matrix(_reader(path)) if sform is None else sform, {"descrip": description}
        else:
            reader = _reader(path)
            shape, matrix, fields = list(reader.GetSize()), _matrix(reader), _fields(reader)
            if len(shape) == 4 and "Segment0_ID" in fields and "NRRD_space" not in fields:
                raise InputError(
                    f"{path} is an early form of segmentation that does not say whether it is RAS or LPS. "
                    "Load it in Slicer and save it again."
                )
            shape += [reader.GetNumberOfComponents()] * (reader.GetNumberOfComponents() > 1)
        limits.check_voxels(path, shape)
        limits.check_count(path, prod(shape[3:]), limits.LAYERS, "layers or channels")
        if not np.isfinite(matrix).all() or not np.linalg.det(matrix):
            raise ValueError("its origin or axes are not numbers")
        return Grid(tuple(shape[:3]), matrix), fields


def read_image_file(source: Source) -> ImageFile:
    path = Path(source)
    grid, fields = read_image_header(path)
    with reading(path, "image"):
        if is_nifti(path):
            return ImageFile(_layers(read_nifti_voxels(path), grid.matrix), fields)
        check_compressed(path)
        return unpack_sitk(_reader(path).Execute(), path)


def unpack_sitk(image: Any, source: object = "The image") -> ImageFile:
    import SimpleITK as sitk

    if image.GetDimension() < 3:
        raise InputError(f"{source} is two-dimensional. Give a 3D image.")
    values = sitk.GetArrayFromImage(image)
    if values.dtype.kind == "c":
        raise InputError(f"{source} holds complex numbers. Save it with one grey value a voxel.")
    if image.GetNumberOfComponentsPerPixel() > 1:
        values = np.moveaxis(values, -1, 0)
    values = values.reshape(-1, *image.GetSize()[2::-1]).T
    return ImageFile(_layers(values, _matrix(image)), _fields(image))


def from_sitk(image: Any) -> Volume:
    layers = unpack_sitk(image).layers
    if len(layers) > 1:
        raise InputError(f"The image has {len(layers)} values a voxel. Give one of them.")
    return layers[0]


def to_sitk(volume: Volume) -> Any:
    array = volume.array
    return _placed((array.view(np.uint8) if array.dtype == bool else array).T, volume.grid)


def vectors_to_sitk(vectors: Array, grid: Grid) -> Any:
    """Return an image with several values a voxel, from an array indexed [i, j, k, value]."""
    return _placed(vectors.transpose(2, 1, 0, 3), grid)


def write_sitk(target: Source, image: Any) -> None:
    import SimpleITK as sitk

    with atomic(target) as draft:
        try:
            sitk.WriteImage(image, str(draft), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError(str(error).strip().split("\n")[-1]) from error


def _placed(values: Array, grid: Grid) -> Any:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
    image.SetSpacing(grid.spacing.tolist())
    image.SetOrigin(grid.matrix[:3, 3].tolist())
    image.SetDirection((grid.matrix[:3, :3] / grid.spacing).ravel().tolist())
    return image


def _reader(path: Path) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    if reader.GetDimension() < 3:
        raise InputError(f"{path} is two-dimensional. Give a 3D image.")
    return reader


def _fields(image: Any) -> dict[str, str]:
    return {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}


def _matrix(image: Any) -> Array:
    linear = np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()
    return affine(linear[:3, :3], np.array(image.GetOrigin()[:3]))


def _layers(values: Array, matrix: Array) -> tuple[Volume, ...]:
    return tuple(Volume(values[..., layer], matrix) for layer in range(values.shape[3]))
