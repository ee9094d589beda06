"""Digests that tell whether earlier work came from the same data, settings and code."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import mreps
from mreps.io.files import reading
from mreps.io.images.files import unpack_sitk


def fingerprint(*values: Any) -> str:
    """Digest these values and the program itself. A path counts by its contents, not its place or date."""
    digest = hashlib.sha256(_code())
    for piece in _pieces(values):
        digest.update(hashlib.sha256(piece).digest())
    return digest.hexdigest()


def _files_of(path: Path) -> list[Path]:
    """Return every file that reading this path may touch."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and not file.name.startswith("."))
    if path.suffix.lower() in (".mhd", ".nhdr", ".hdr"):  # the voxels are in a file beside it
        return sorted(file for file in path.parent.iterdir() if file.name.startswith(f"{path.stem}."))
    return [path]


@cache
def _code() -> bytes:
    files = sorted(Path(mreps.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, Path):
        for file in _files_of(value):
            yield file.name.encode(errors="replace")
            with reading(file, "file"), file.open("rb") as stream:
                digest = hashlib.file_digest(stream, "sha256")
            yield digest.digest()
    elif isinstance(value, np.ndarray):
        yield repr((value.shape, value.dtype.str, value.flags.f_contiguous)).encode()
        yield value.ravel("A")
    elif is_dataclass(value):
        yield from _pieces([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, Mapping):
        yield from _pieces(list(value.items()))
    elif isinstance(value, list | tuple):
        yield b"%d items" % len(value)
        for part in value:
            yield from _pieces(part)
    elif hasattr(value, "GetPixelID"):
        yield from _pieces(unpack_sitk(value))
    else:
        yield repr(value).encode()
