"""Voxels that follow one another in a file, as NIfTI and FreeSurfer store them."""

import gzip
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import IO, Any, cast

import numpy as np

from mreps.base.arrays import Array

_CHUNK = 2**20


@dataclass(frozen=True, eq=False)
class Layout:
    """What a header says: where the voxels are in the file, and where they lie in the patient."""

    shape: tuple[int, ...]  # i, j, k, then any further axes
    dtype: np.dtype[Any]
    file: Path
    offset: int
    index_to_world: Array
    other_form: Array | None = None  # a second matrix, which puts the voxels elsewhere
    slope: float = 1.0
    intercept: float = 0.0
    description: str = ""
    note: str = ""  # what had to be assumed

    def voxels(self) -> Array:
        """Return the values, indexed [i, j, k, layer]."""
        size, done = prod(self.shape) * self.dtype.itemsize, 0
        with opened(self.file) as file:
            if not isinstance(file, gzip.GzipFile) and self.file.stat().st_size < self.offset + size:
                raise ValueError(f"it is too short for {size:,} bytes of voxels")
            data = np.empty(size, np.uint8)
            file.seek(self.offset)
            while chunk := file.read(_CHUNK):  # reaching the end makes gzip test its checksum
                data[done : done + len(chunk)] = np.frombuffer(chunk, np.uint8)[: max(size - done, 0)]
                done += len(chunk)
        if done < size:
            raise ValueError(f"{done:,} of {size:,} bytes of voxels are there")
        values = data.view(self.dtype).astype(self.dtype.newbyteorder("="), copy=False)
        if (self.slope, self.intercept) != (1, 0):
            values = values.astype(np.float32) * np.float32(self.slope) + np.float32(self.intercept)
        return values.reshape([*self.shape[:3], -1], order="F")


def opened(path: Path) -> IO[bytes]:
    """Open a file, through gzip if it is compressed: programs and browsers leave either under either name."""
    with path.open("rb") as file:
        compressed = file.read(3) == b"\x1f\x8b\x08" and path.suffix.lower() != ".img"
    return cast(IO[bytes], gzip.open(path)) if compressed else path.open("rb")


def record(data: bytes, fields: dict[str, tuple[str, int]], order: str) -> Any:
    """Return a header's fields, given as {name: (type, offset)}, in this byte order."""
    return np.frombuffer(data, np.dtype(cast(Any, fields)).newbyteorder(cast(Any, order)), 1)[0]
