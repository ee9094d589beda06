"""Test the checksum of a compressed NRRD or MetaImage. ITK does not, and reads damage as wrong voxels."""

import re
import zlib
from itertools import islice
from pathlib import Path
from typing import IO

_MOST_HEADER_LINES = 100_000
_CHUNK = 2**16


def check_compressed(path: Path) -> None:
    """Raise zlib.error if the file's voxels are compressed and damaged."""
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    with path.open("rb") as file:
        header = b""
        for line in islice(file, _MOST_HEADER_LINES):
            header += line
            if not line.strip() if is_nrrd else line.startswith(b"ElementDataFile"):
                break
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


def _inflate(file: IO[bytes]) -> None:
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # with a gzip or a zlib header
    while not stream.eof:
        if not (chunk := file.read(_CHUNK)):
            raise zlib.error("its voxels end early")
        stream.decompress(chunk)
