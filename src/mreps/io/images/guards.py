"""What SimpleITK must be guarded from: paths outside ASCII, headers that crash it, and unseen damage."""

import locale
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

_MOST_HEADER_LINES = 100_000
_LONGEST_META_VALUE = 250  # MetaIO copies some values into buffers of 255 bytes
_CHUNK = 2**16


@contextmanager
def itk_files() -> Iterator[None]:
    """A block in which SimpleITK opens any path, and a lack of memory raises MemoryError.

    SimpleITK hands UTF-8 to the C library, which on Windows reads paths in the code page of the locale.
    """
    before = locale.setlocale(locale.LC_CTYPE) if sys.platform == "win32" else None
    if before:
        locale.setlocale(locale.LC_CTYPE, ".UTF-8")
    try:
        yield
    except RuntimeError as error:
        if re.search(r"bad[_ ]alloc|Failed to allocate|couldn't c?alloc|calloc\(.*failed", str(error)):
            raise MemoryError from error
        raise
    finally:
        if before:
            locale.setlocale(locale.LC_CTYPE, before)


def check_header(path: Path) -> None:
    """Raise ValueError for a MetaImage header that is cut off or garbled. MetaIO trusts what it reads."""
    if is_nrrd(path):
        return
    with path.open("rb") as file:
        pairs = re.findall(rb"^[ \t]*(\w+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", _header(path, file), re.M)
    fields = dict(pairs)
    if not all(fields.get(key) for key in (b"NDims", b"DimSize", b"ElementType", b"ElementDataFile")):
        raise ValueError("its header ends early")
    sizes = [int(size) for size in fields[b"DimSize"].split()]
    if not 0 < int(fields[b"NDims"]) <= min(len(sizes), 10) or min(sizes) < 1:
        raise ValueError("its header gives no size")
    if any(len(fields.get(key, b"")) > _LONGEST_META_VALUE for key in (b"ObjectType", b"ElementType")):
        raise ValueError("its header is garbled")


def check_compressed(path: Path) -> None:
    """Raise zlib.error if the file's voxels are compressed and damaged. ITK would read wrong voxels."""
    with path.open("rb") as file:
        header = _header(path, file)
        if not re.search(rb"^(encoding: *gz|CompressedData *= *[t1])", header, re.I | re.M):
            return
        detached = re.search(
            rb"^(?:data ?file:|ElementDataFile *=) *(?!LOCAL\b)(\S.*?)\s*$", header, re.I | re.M
        )
        if not detached:
            _inflate(file)
        elif (beside := path.parent / detached[1].decode()).is_file():  # it may be a pattern for several
            with beside.open("rb") as voxels:
                _inflate(voxels)


def is_nrrd(path: Path) -> bool:
    return path.suffix.lower() in (".nrrd", ".nhdr")


def _header(path: Path, file: IO[bytes]) -> bytes:
    """Read the text of a NRRD or MetaImage, up to its voxels."""
    lines, nrrd = [], is_nrrd(path)
    for line in islice(file, _MOST_HEADER_LINES):
        lines.append(line)
        if not line.strip() if nrrd else line.lstrip().startswith(b"ElementDataFile"):
            break
    return b"".join(lines)


def _inflate(file: IO[bytes]) -> None:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # with a gzip or a zlib header
    while not stream.eof:
        if not (chunk := stream.unconsumed_tail or file.read(_CHUNK)):
            raise zlib.error("its voxels end early")
        stream.decompress(chunk, 4 * _CHUNK)
