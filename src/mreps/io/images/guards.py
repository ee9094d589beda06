"""What SimpleITK must be guarded from: paths outside ASCII, and unseen damage."""

import locale
import re
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path

from mreps.base.errors import InputError
from mreps.io.images.layout import inflated

_MOST_HEADER_LINES = 100_000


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


def check_compressed(path: Path) -> None:
    """Raise zlib.error if a NRRD's voxels are compressed and damaged. ITK would read wrong voxels."""
    with path.open("rb") as file:
        lines: list[bytes] = list(takewhile(bytes.strip, islice(file, _MOST_HEADER_LINES)))
        header = b"".join(lines)
        if re.search(rb"^encoding: *bz", header, re.I | re.M):
            raise InputError(f"{path} is compressed with bzip2, which ITK cannot read. Save it with gzip.")
        if not re.search(rb"^encoding: *gz", header, re.I | re.M):
            return
        detached = re.search(rb"^data ?file: *(\S.*?)\s*$", header, re.I | re.M)
        if not detached:
            deque(inflated(file), maxlen=0)
        elif (beside := path.parent / detached[1].decode()).is_file():  # it may be a pattern for several
            with beside.open("rb") as voxels:
                deque(inflated(voxels), maxlen=0)
