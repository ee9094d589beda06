"""A value in a file: a zip of header.json, the codec's tree in record.json, and a .npy for each array."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np

from mreps import __version__
from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io import limits
from mreps.io.files import Source, atomic, reading
from mreps.io.stored.codec import PASSING, Load, Tree, Vocabulary, decode, encode


@dataclass(frozen=True)
class Format:
    """One of the project's own formats. Those that are plain JSON need no vocabulary."""

    name: str
    version: int
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    upgrades: tuple[Callable[[Tree, Load], Tree], ...] = ()  # from version 1 to 2, from 2 to 3, ...

    def header(self) -> dict[str, Any]:
        return {"format": self.name, "version": self.version, "written_by": f"mreps {__version__}"}

    def check(self, source: object, header: Any) -> None:
        """Raise InputError unless the header is of this format and no newer."""
        if not isinstance(header, dict) or header.get("format") != self.name:
            raise InputError(f"{source} is not an {self.name} file. Choose one that mreps wrote.")
        if header["version"] > self.version:
            raise InputError(
                f"{source} is from a newer mreps (format version {header['version']}; "
                f"mreps {__version__} reads up to {self.version}). Update mreps."
            )


SCRATCH = Format("mreps scratch", 1, PASSING)
"""For passing values, which are neither compressed nor limited in size."""


@dataclass(frozen=True, eq=False)
class Contents:
    """An open archive, as it was written."""

    version: int
    tree: Tree
    load: Load


def write_archive(target: Source, value: object, form: Format) -> None:
    with atomic(target) as draft, draft.open("wb") as file:
        pack(file, value, form)


def pack(file: IO[bytes], value: object, form: Format) -> None:
    """Write the zip. It holds no dates, so equal values give equal bytes."""
    with ZipFile(file, "w", compresslevel=1) as archive:

        def member(name: str, *, deflated: bool, size: int = 0) -> IO[bytes]:
            archive.compression = ZIP_DEFLATED if deflated else ZIP_STORED
            return archive.open(name, "w", force_zip64=size > ZIP64_LIMIT // 2)

        def store(array: Array) -> str:
            name = f"arrays/{len(archive.filelist)}.npy"
            with member(name, deflated=form is not SCRATCH and _shrinks(array), size=array.nbytes) as out:
                np.lib.format.write_array(out, array, allow_pickle=False)
            return name

        with member("header.json", deflated=False) as out:
            out.write(json.dumps(form.header()).encode())
        tree = encode(value, form.vocabulary, store)
        with member("record.json", deflated=form is not SCRATCH) as out:
            out.write(json.dumps(tree).encode())
        _check_size("What is being saved", archive, form)


def read_archive[T](
    source: Source | IO[bytes],
    kind: type[T],
    form: Format,
    pruned: Callable[[Tree], Tree] = lambda tree: tree,
) -> T:
    """Read a stored value. The arrays of what `pruned` takes out of its tree are never unpacked."""
    with opened(source, form) as contents:
        value = decode(pruned(upgraded(contents, form)), form.vocabulary, contents.load)
        if not isinstance(value, kind):
            raise ValueError(f"it holds no {kind.__name__}")
        return value


def upgraded(contents: Contents, form: Format) -> Tree:
    """Return the tree as today's version would hold it."""
    tree = contents.tree
    for step in form.upgrades[contents.version - 1 :]:
        tree = step(tree, contents.load)
    return tree


@contextmanager
def opened(source: Source | IO[bytes], form: Format) -> Iterator[Contents]:
    """Give an archive of this format, or of an earlier version. Any fault in the block is the file's."""
    name = f"The stored {form.name}" if hasattr(source, "read") else Path(source)
    with reading(name, f"{form.name} file"), ZipFile(source) as archive:

        def text(member: str) -> Tree:
            size = archive.getinfo(member).file_size
            limits.check_count(f"{name}: {member}", size, limits.TEXT_BYTES, "bytes")
            with archive.open(member) as file:
                return json.loads(file.read(size))  # no more than was declared, whatever the stream holds

        @cache
        def load(member: str) -> Array:
            with archive.open(member) as file:
                array = np.lib.format.read_array(file, allow_pickle=False)
                if file.read(1):  # the checksum is tested only at the end
                    raise ValueError(f"{member} is longer than it says")
                return array

        _check_size(name, archive, form)
        form.check(name, header := text("header.json"))
        yield Contents(header["version"], text("record.json"), load)


def _shrinks(array: Array) -> bool:
    """Try a piece from the middle. Weights and depths hardly shrink, and are quicker left as they are."""
    piece = array.ravel("K")[array.size // 2 :][:2048].tobytes()
    return len(zlib.compress(piece, 1)) < 0.8 * len(piece)


def _check_size(name: object, archive: ZipFile, form: Format) -> None:
    size = sum(member.file_size for member in archive.filelist)
    if size > limits.UNPACKED_BYTES and form is not SCRATCH:
        raise InputError(
            f"{name} unpacks to {size // limits.MEGABYTE:,} MB, and the limit is "
            f"{limits.UNPACKED_BYTES // limits.MEGABYTE:,} MB. Train on fewer cases or organs."
        )
