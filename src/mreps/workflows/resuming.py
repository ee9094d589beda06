"""Telling finished work from stale work, and going on with work that was interrupted.

A fingerprint says whether earlier work came from the same data, settings and code. Where the cases depend
on one another, as a population's fits do, the engine hands the executor the same items in the same order
whenever its inputs are the same. So a journal keeps each answer under its place in that order.
"""

import hashlib
import re
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

import mreps
from mreps.base.errors import InputError
from mreps.base.executor import Executor, WorkerLost
from mreps.io.files import reading
from mreps.io.images.files import read_image_file, unpack_sitk
from mreps.io.images.nibabel import NibabelImage, layers_of
from mreps.io.names import kind_of
from mreps.io.stored.archive import SCRATCH, pack, read_archive

WORTH_KEEPING_SECONDS = 0.02  # quicker answers are made again
_DATA_ELSEWHERE = re.compile(
    rb"^(data ?file *:|ElementDataFile\s*=(?!\s*LOCAL\s))", re.MULTILINE | re.IGNORECASE
)
_PAIRED = (".hdr", ".img", ".hdr.gz", ".img.gz")


def fingerprint(*values: object) -> str:
    """Digest these values and the program itself."""
    return digest(_code(), *values)


def digest(*values: object) -> str:
    """Digest values. A path counts by its name and contents, not by its place or date."""
    found = hashlib.sha256()
    for piece in _pieces(values):
        found.update(hashlib.sha256(piece).digest())
    return found.hexdigest()


@cache
def _code() -> str:
    files = sorted(Path(mreps.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _pieces(value: Any) -> Iterator[Any]:
    if isinstance(value, Path):
        files = (file for file in value.rglob("*") if file.is_file() and not file.name.startswith("."))
        for file in sorted(files) if value.is_dir() else [value]:
            yield from _file_pieces(file)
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
    elif isinstance(value, NibabelImage):
        yield from _pieces(layers_of(value))
    else:
        yield repr(value).encode()


def _file_pieces(file: Path) -> Iterator[Any]:
    """A header's voxels may lie in any other files, so they are asked of the reader."""
    yield file.name.encode(errors="replace")
    with reading(file, "file"), file.open("rb") as stream:
        start = stream.read(2**20) if kind_of(file) == "image" else b""
        found = hashlib.file_digest(stream, lambda: hashlib.sha256(start))
    yield found.digest()
    if start and (_DATA_ELSEWHERE.search(start) or file.name.lower().endswith(_PAIRED)):
        with suppress(InputError):  # if it matters, whatever needs the file will say so
            yield from _pieces(read_image_file(file))


class _Journal:
    def __init__(self, executor: Executor, folder: Path, key: str) -> None:
        self._executor, self._folder, self._key, self._calls = executor, folder, key, count()
        self._failed: list[tuple[int, int]] = []

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        # An item may fail in one run and not in the next, which shifts the places in all later calls.
        call, history = next(self._calls), tuple(self._failed)
        placed = (
            (self._folder / f"{self._key[:2]}{digest(self._key, history, call, place)[:12]}", item)
            for place, item in enumerate(items)
        )
        answers = self._executor.map(partial(_recall, function), placed)

        def answer(place: int) -> R:
            try:
                return next(answers)
            except InputError:
                self._failed.append((call, place))
                raise

        return map(answer, count())


@contextmanager
def journalled(executor: Executor, beside: Path | None, key: str) -> Iterator[Executor]:
    """Give an executor that keeps its answers in a hidden folder beside a file, until the block succeeds."""
    if beside is None:
        yield executor
        return
    folder = beside.with_name(f".{beside.name}.unfinished")
    with suppress(OSError):
        if any(not entry.name.startswith(key[:2]) for entry in folder.glob("*")):  # of other inputs
            shutil.rmtree(folder)
        folder.mkdir(exist_ok=True)
    try:
        yield _Journal(executor, folder, key)
    except InputError as error:
        if not isinstance(error, WorkerLost):  # the same input would fail again
            shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)


def _recall[T, R](function: Callable[[T], R], placed: tuple[Path, T]) -> R:
    path, item = placed
    with suppress(InputError):  # a half-written answer too
        return read_archive(path, tuple, SCRATCH)[0]
    start = time.perf_counter()
    answer = function(item)
    if time.perf_counter() - start >= WORTH_KEEPING_SECONDS:
        with suppress(OSError), path.open("wb") as file:  # the work does not depend on keeping it
            pack(file, (answer,), SCRATCH)
    return answer
