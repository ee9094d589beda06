"""The header of a MetaImage, `.mha` or `.mhd`.

ITK's reader crashes on some cut-off headers, and on Windows may open no path outside ASCII.
"""

import re
from itertools import islice
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.io import limits
from mreps.io.images.layout import Layout

_MOST_LINES = 100_000
_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_TYPES |= {f"U{name}": f"u{kind[1]}" for name, kind in _TYPES.items()} | {"FLOAT": "f4", "DOUBLE": "f8"}


def metaimage_layout(path: Path) -> Layout:
    fields, end, listed = _fields(path)

    def numbers(otherwise: Array, *keys: str) -> Array:
        given = next((fields[key] for key in keys if key in fields), None)
        return (
            otherwise
            if given is None
            else np.array(given.split(), float)[: otherwise.size].reshape(otherwise.shape)
        )

    def says(*keys: str) -> bool:
        return any(fields.get(key, "")[:1] in ("T", "t", "1") for key in keys)

    count = int(fields["NDims"])
    shape = [int(size) for size in fields["DimSize"].split()[:count]]
    if not 0 < count == len(shape) or min(shape) < 1:
        raise ValueError("its header gives no size")
    spacing = numbers(np.ones(count), "ElementSpacing", "ElementSize")
    linear = numbers(np.eye(count), "TransformMatrix", "Rotation", "Orientation").T * spacing
    matrix, space = affine(), slice(0, min(count, 3))
    matrix[space, space] = linear[space, space]
    matrix[space, 3] = numbers(np.zeros(count), "Offset", "Position", "Origin")[space]
    order = ">" if says("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    dtype = np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")])
    channels = max(int(fields.get("ElementNumberOfChannels", 1)), 1)
    shape = [*shape, *[1] * (3 - count), channels]
    limits.check_voxels(path, shape)
    files = _data_files(path, fields["ElementDataFile"], listed, shape[count - 1])
    packing: Literal["raw", "zlib", "text"] = "zlib" if says("CompressedData") else "raw"
    if "BinaryData" in fields and not says("BinaryData"):
        packing = "text"
    skipped = int(fields.get("HeaderSize", 0))
    if skipped < 0:  # the voxels are at the end
        skipped = max(files[0].stat().st_size - prod(shape) * dtype.itemsize // len(files), 0)
    offset = skipped or (end if files == (path,) else 0)
    return Layout(
        tuple(shape), dtype, files, offset, matrix, fields=fields, packing=packing, interleaved=channels
    )


def _fields(path: Path) -> tuple[dict[str, str], int, list[str]]:
    """Return the header's fields, where it ends, and the files that it lists after that."""
    fields = {}
    with path.open("rb") as file:
        for line in islice(file, _MOST_LINES):
            if found := re.fullmatch(
                r"\s*([^=:]*?)\s*[=:]\s*(.*?)\s*", line.decode("utf-8-sig", "replace"), re.S
            ):
                fields[found[1]] = found[2]
            if fields.get("ElementDataFile"):
                end, listing = file.tell(), fields["ElementDataFile"].split()[0] == "LIST"
                lines = islice(file, _MOST_LINES * listing)
                return fields, end, [name for line in lines if (name := line.decode().strip())]
    raise ValueError("its header ends early")


def _data_files(path: Path, name: str, listed: list[str], slices: int) -> tuple[Path, ...]:
    """`name` is LOCAL, LIST, a file's name, or a pattern with its first and last number and a step."""
    if name.upper() == "LOCAL":
        return (path,)
    if found := re.fullmatch(r"(.*%\d*d\S*)((?:\s+\d+){0,3})", name):
        first, _, step = (*map(int, found[2].split()), *(1, 0, 1)[len(found[2].split()) :])
        listed = [found[1] % (first + k * step) for k in range(min(slices, _MOST_LINES))]
    return tuple(path.parent / one for one in listed or [name])
