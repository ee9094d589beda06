"""Voxels that follow one another in a file, as NIfTI, FreeSurfer and MetaImage store them."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import IO, Any, Literal, cast

import numpy as np

from mreps.base.arrays import Array

_CHUNK = 2**20


@dataclass(frozen=True, eq=False)
class Layout:
    """What a header says: where the voxels are in their files, and where they lie in the patient."""

    shape: tuple[int, ...]  # i, j, k, then any further axes
    dtype: np.dtype[Any]
    files: tuple[Path, ...]  # each has an equal share
    offset: int
    index_to_world: Array
    other_form: Array | None = None  # a second matrix, which puts the voxels elsewhere
    slope: float = 1.0
    intercept: float = 0.0
    fields: dict[str, str] = field(default_factory=dict)
    note: str = ""  # what had to be assumed
    packing: Literal["raw", "gzip", "zlib", "text"] = "raw"  # gzip covers the offset too, and zlib does not
    interleaved: int = 1  # how many values of one voxel lie together

    def voxels(self) -> Array:
        """Return the values, indexed [i, j, k, layer]."""
        size = prod(self.shape) * self.dtype.itemsize
        if self.packing == "raw" and sum(file.stat().st_size - self.offset for file in self.files) < size:
            raise ValueError(f"it is too short for {size:,} bytes of voxels")
        data = np.empty(size, np.uint8)
        for file, share in zip(self.files, data.reshape(len(self.files), -1), strict=True):
            done = 0
            for chunk in self._chunks(file):  # to the end, where a checksum is tested
                share[done : done + len(chunk)] = np.frombuffer(chunk, np.uint8)[: max(len(share) - done, 0)]
                done += len(chunk)
            if done < len(share):
                raise ValueError(f"{done:,} of {len(share):,} bytes of voxels are there")
        values = data.view(self.dtype).astype(self.dtype.newbyteorder("="), copy=False)
        if (self.slope, self.intercept) != (1, 0):
            values = values.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)
        return values.reshape(-1, self.interleaved).reshape([*self.shape[:3], -1], order="F")

    def _chunks(self, path: Path) -> Iterator[bytes]:
        with opened(path, self.packing) as file:
            file.seek(self.offset)
            if self.packing == "text":
                yield np.array(file.read().split(), float).astype(self.dtype).tobytes()
            else:
                yield from inflated(file) if self.packing == "zlib" else iter(lambda: file.read(_CHUNK), b"")


def packing_of(path: Path) -> Literal["raw", "gzip"]:
    """Go by the first bytes, if a header comes first: browsers leave either under either name."""
    if path.suffix.lower() == ".img":
        return "raw"
    with path.open("rb") as file:
        return "gzip" if file.read(3) == b"\x1f\x8b\x08" else "raw"


def opened(path: Path, packing: str) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if packing == "gzip" else path.open("rb")


def inflated(file: IO[bytes]) -> Iterator[bytes]:
    """Yield what a gzip or zlib stream holds; raise zlib.error if it is damaged."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    while not stream.eof:
        chunk = stream.unconsumed_tail or file.read(_CHUNK)
        data = stream.decompress(chunk, _CHUNK)
        if not (chunk or data or stream.eof):
            raise zlib.error("its voxels end early")
        yield data


def record(data: bytes, fields: dict[str, tuple[str, int]], order: str) -> Any:
    """Return a header's fields, given as {name: (type, offset)}, in this byte order."""
    return np.frombuffer(data, np.dtype(cast(Any, fields)).newbyteorder(cast(Any, order)), 1)[0]
