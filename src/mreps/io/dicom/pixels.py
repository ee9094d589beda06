"""A file's stored values, which are the same however they are encoded. `values` says what they mean."""

from dataclasses import dataclass
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io.dicom.headers import number, reading_dicom, text
from mreps.io.images.guards import itk_files

_PIXEL_DATA = b"\xe0\x7f\x10\x00"
_PLAIN = ("1.2.840.10008.1.2", "1.2.840.10008.1.2.1")  # little endian, with implicit or explicit VR
_JPEG = "1.2.840.10008.1.2.4."
_DECODED = (*(f"{_JPEG}{kind}" for kind in (50, 51, 57, 70, 80, 81, 90, 91)), "1.2.840.10008.1.2.5")
_PICTURE = ("Rows", "Columns", "SamplesPerPixel", "NumberOfFrames", "PixelRepresentation")
_BITS = ("BitsAllocated", "BitsStored", "HighBit")


@dataclass(frozen=True)
class Encoding:
    shape: tuple[int, int, int]  # frames, rows, columns
    bits_allocated: int
    bits_stored: int
    high_bit: int
    signed: bool
    offset: int | None = None  # where the values begin, if they lie in the file as in memory


def encoding_of(header: Any, file: IO[bytes] | None = None) -> Encoding:
    """`file` is as `read_header` left it."""
    rows, columns, allocated = (
        int(text(header, keyword)) for keyword in ("Rows", "Columns", "BitsAllocated")
    )
    shape = int(number(header, "NumberOfFrames", 1)) or 1, rows, columns
    stored = int(number(header, "BitsStored", 0)) or allocated
    offset = None
    if file and allocated in (8, 16, 32) and text(header.file_meta, "TransferSyntaxUID") in _PLAIN:
        start, element = file.tell(), file.read(12)
        length = 12 if element[4:6] in (b"OB", b"OW") else 8
        size = int.from_bytes(element[length - 4 : length], "little")
        if element.startswith(_PIXEL_DATA) and prod(shape) * allocated // 8 <= size < 2**32 - 1:
            offset = start + length
    high_bit, signed = (
        int(number(header, "HighBit", stored - 1)),
        bool(number(header, "PixelRepresentation", 0)),
    )
    return Encoding(shape, allocated, stored, high_bit, signed, offset)


def stored_values(path: Path, encoding: Encoding) -> Array:
    """Return them, indexed [frame, row, column]."""
    with reading_dicom(path):
        if encoding.offset is None:
            values = _decoded(path, encoding)
        else:
            dtype = f"<{'i' if encoding.signed else 'u'}{encoding.bits_allocated // 8}"
            values = np.fromfile(path, dtype, prod(encoding.shape), offset=encoding.offset)
        values = values.reshape(encoding.shape)
        unused = 8 * values.itemsize - encoding.bits_stored
        if values.dtype.kind == "f" or encoding.bits_allocated == 1 or unused <= 0:
            return values
        # The other bits may hold anything, such as an overlay. Compression keeps only the stored ones.
        below = max(encoding.high_bit + 1 - encoding.bits_stored, 0) if encoding.offset else 0
        return (values << unused - below) >> unused


def unpacked_bits(data: bytes, shape: tuple[int, ...], frame: int) -> Array:
    """Return one frame of single bits, which need not begin on a byte."""
    size = shape[1] * shape[2]
    first, skipped = divmod(frame * size, 8)
    packed = np.frombuffer(data, np.uint8, (skipped + size + 7) // 8, first)
    return np.unpackbits(packed, bitorder="little")[skipped : skipped + size].reshape(shape[1:])


def _decoded(path: Path, encoding: Encoding) -> Array:
    import pydicom
    from pydicom.pixels.utils import pixel_array

    dataset = pydicom.dcmread(path, force=True)
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian).value
    if syntax.is_transfer_syntax and not syntax.is_compressed:
        return pixel_array(dataset, correct_unused_bits=False)
    try:
        return _through_gdcm(dataset)
    except RuntimeError as error:
        if syntax in _DECODED and encoding.bits_allocated > 1:
            raise
        raise InputError(
            f"{path} is compressed in a way that mreps cannot decode ({syntax.name}). Export it uncompressed."
        ) from error


def _through_gdcm(dataset: Any) -> Array:
    """pydicom has no JPEG decoders. GDCM rescales and inverts as it sees fit, so it gets the pixels alone."""
    import pydicom
    import SimpleITK as sitk

    bare = pydicom.Dataset()
    for keyword in (*_PICTURE, *_BITS, "PixelData"):
        if keyword in dataset:
            bare.add(dataset[keyword])
    bare.PhotometricInterpretation, bare.SOPInstanceUID = "MONOCHROME2", "1.2"
    bare.SOPClassUID = pydicom.uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = dataset.file_meta.TransferSyntaxUID
    with TemporaryDirectory() as folder, itk_files():
        path = Path(folder, "pixels.dcm")
        bare.save_as(path, enforce_file_format=True)
        return sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))
