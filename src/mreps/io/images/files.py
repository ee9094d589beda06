"""Image files and SimpleITK images. Whatever asks where a file lies asks `read_image_header`."""

from collections.abc import Sequence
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
from mreps.io.files import Note, Source, atomic, existing, ignore, reading
from mreps.io.images.freesurfer import freesurfer_layout
from mreps.io.images.guards import check_compressed, itk_files
from mreps.io.images.layout import Layout
from mreps.io.images.metaimage import metaimage_layout
from mreps.io.images.nifti import nifti_layout
from mreps.io.names import header_of

_LAYOUTS = {  # SimpleITK reads NRRD
    (".nii", ".nii.gz", ".hdr", ".hdr.gz"): nifti_layout,
    (".mgz", ".mgh", ".mgh.gz"): freesurfer_layout,
    (".mha", ".mhd"): metaimage_layout,
}


@dataclass(frozen=True, eq=False)
class ImageHeader:
    grid: Grid
    fields: dict[str, str]
    layout: Layout | None = None

    @property
    def forms(self) -> tuple[Array, ...]:
        """The matrix that places it, then any other that the file offers."""
        other = self.layout.other_form if self.layout else None
        return (self.grid.index_to_world,) if other is None else (self.grid.index_to_world, other)


@dataclass(frozen=True, eq=False)
class ImageFile:
    """A file's voxels as stored: one volume for each channel or layer, and the header's own fields."""

    layers: tuple[Volume, ...]
    fields: dict[str, str]
    other_forms: tuple[Array, ...] = ()

    @property
    def forms(self) -> tuple[Array, ...]:
        return (self.layers[0].index_to_world, *self.other_forms)

    def placed(self, matrix: Array) -> "ImageFile":
        return ImageFile(tuple(Volume(layer.array, matrix) for layer in self.layers), self.fields)


def read_image_header(source: Source) -> ImageHeader:
    """Return a file's grid and its header's own fields, having checked its size."""
    path = header_of(existing(source))
    with reading(path, "image"), np.errstate(all="ignore"):
        layout = next(
            (read(path) for ends, read in _LAYOUTS.items() if path.name.lower().endswith(ends)), None
        )
        shape: Sequence[int]
        if layout:
            shape, matrix, fields = layout.shape, layout.index_to_world, layout.fields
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
        return ImageHeader(Grid(tuple(shape[:3]), matrix), fields, layout)


def read_image_file(source: Source, note: Note = ignore) -> ImageFile:
    path, header = Path(source), read_image_header(source)
    with reading(path, "image"):
        if header.layout:
            if header.layout.note:
                note(header.layout.note)
            return ImageFile(
                _layers(header.layout.voxels(), header.grid.index_to_world), header.fields, header.forms[1:]
            )
        check_compressed(path)
        with itk_files():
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
            with itk_files():
                sitk.WriteImage(image, str(draft), useCompression=True, compressionLevel=1)
        except RuntimeError as error:
            raise OSError(str(error).strip().split("\n")[-1]) from error


def _placed(values: Array, grid: Grid) -> Any:
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(values, isVector=values.ndim == 4)
    image.SetSpacing(grid.spacing.tolist())
    image.SetOrigin(grid.index_to_world[:3, 3].tolist())
    image.SetDirection((grid.index_to_world[:3, :3] / grid.spacing).ravel().tolist())
    return image


def _reader(path: Path) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO")
    reader.SetFileName(str(path))
    with itk_files():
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
