"""A stored value as a zip: header.json, record.json and one .npy file for each array."""

import json
from collections.abc import Callable
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io import limits
from mreps.io.files import Source, atomic, reading
from mreps.io.stored.records import from_tree, to_tree
from mreps.io.stored.versions import Format

T = TypeVar("T")


def write_archive(target: Source, value: Any, form: Format) -> None:
    with atomic(target) as draft, draft.open("wb") as file:
        pack(file, value, form)


def pack(file: IO[bytes], value: Any, form: Format) -> None:
    """Write the zip. It holds no dates, so equal values give equal bytes."""
    with ZipFile(file, "w") as archive:

        def store(array: Array) -> str:
            name, data = f"arrays/{len(archive.filelist)}.npy", BytesIO()
            np.save(data, array, allow_pickle=False)
            # Measured floats hardly shrink, and inflating them would slow every start.
            method = ZIP_STORED if array.dtype.kind == "f" and array.ndim < 3 else ZIP_DEFLATED
            archive.writestr(ZipInfo(name), data.getbuffer(), method, compresslevel=1)
            return name

        archive.writestr(ZipInfo("header.json"), json.dumps(form.header()))
        archive.writestr(ZipInfo("record.json"), json.dumps(to_tree(value, store)), ZIP_DEFLATED)
        _check_size("What is being saved", archive)


def read_archive(
    source: Source | IO[bytes], kind: type[T], form: Format, pruned: Callable[[Any], Any] = lambda tree: tree
) -> T:
    """Read a stored value. The arrays of what `pruned` takes out of its record are never unpacked."""
    name = f"The stored {form.name}" if hasattr(source, "read") else Path(source)
    with reading(name, f"{form.name} file"), ZipFile(source) as archive:

        def read(member: str, limit: int) -> bytes:
            size = archive.getinfo(member).file_size
            limits.check_count(f"{name}: {member}", size, limit, "bytes")
            with archive.open(member) as file:
                return file.read(size)  # no more than was declared, whatever the stream holds

        @cache
        def load(member: str) -> Array:
            return np.lib.format.read_array(BytesIO(read(member, limits.UNPACKED_BYTES)), allow_pickle=False)

        _check_size(name, archive)
        form.check(name, json.loads(read("header.json", limits.TEXT_BYTES)))
        return from_tree(kind, pruned(json.loads(read("record.json", limits.TEXT_BYTES))), load)


def _check_size(name: object, archive: ZipFile) -> None:
    size = sum(member.file_size for member in archive.filelist)
    if size > limits.UNPACKED_BYTES:
        raise InputError(
            f"{name} unpacks to {size // limits.MEGABYTE:,} MB, and the limit is "
            f"{limits.UNPACKED_BYTES // limits.MEGABYTE:,} MB. Train on fewer cases or organs."
        )
