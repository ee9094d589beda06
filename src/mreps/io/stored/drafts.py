"""Putting new files into a folder: all or none, and never in place of one that could not be made again.

They are written in a hidden folder within it, and then moved. The moves are listed first, so that a failure
takes them back, and so does the next command after a process was killed.
"""

import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from mreps.base.errors import InputError
from mreps.base.progress import Progress, silent
from mreps.io.files import Note, patiently, read_json, reading, write_json, writing
from mreps.io.stored.locks import locked

KEPT = "kept-"
# Windows limits a path to 260 characters, so these are short.
_NEW, _OLD, _MOVES = ".mreps+", ".mreps-", ".mreps-/moves"


@contextmanager
def claimed_folder(folder: Path, progress: Progress = silent) -> Iterator[None]:
    """Be the only one to write in a folder. If that leaves a new folder empty, it goes."""
    new = not folder.exists()
    try:
        with locked(folder, folder / ".mreps.lock", progress) as first:
            if first:
                _tidy(folder)
            yield
    finally:
        if new:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write in. What the block does not `publish` is dropped."""
    with claimed_folder(folder), writing(folder):
        (folder / _NEW).mkdir()  # unlike a temporary folder, it lets in whoever `folder` lets in
        try:
            yield folder / _NEW
        finally:
            _tidy(folder)


@contextmanager
def adding_to(folder: Path, note: Note) -> Iterator[Path]:
    """Give a folder to write in, whose files then go into `folder`. Any that they displace are kept."""
    with drafting(folder) as draft:
        yield draft
        kept = in_the_way(draft)
        publish(draft, kept)
    for name, other in kept.items():
        note(f"{folder / name} held something else, which has been kept as {Path(other).name}.")


def files_in(draft: Path) -> list[str]:
    return sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())


def checksum(path: Path) -> str:
    if not path.is_file():
        return ""
    total = 0
    with reading(path, "file"), path.open("rb") as file:
        while block := file.read(2**22):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def in_the_way(draft: Path, earlier: Mapping[str, str] = {}) -> dict[str, str]:
    """Return a new name for each file of the folder that publishing would lose.

    `earlier` has the checksums of the files that are to go. Those that still have them are no loss.
    """
    folder, kept = draft.parent, {}
    for name in sorted({*files_in(draft), *earlier}):
        path = folder / name
        if path.exists() and not _is_among(
            found := checksum(path), checksum(draft / name), *earlier.values()
        ):
            others = (path.with_name(f"{KEPT}{number}-{path.name}") for number in count(1))
            other = next(other for other in others if not other.exists() or _is_among(found, checksum(other)))
            kept[name] = other.relative_to(folder).as_posix()
    return kept


def publish(draft: Path, kept: Mapping[str, str] = {}, going: Collection[str] = (), last: str = "") -> None:
    """Move the drafts into the folder, rename the `kept` and remove the `going`. `last` goes first, too."""
    folder, coming = draft.parent, sorted(files_in(draft), key=lambda name: name == last)
    aside = {name: other for name, other in kept.items() if not (folder / other).exists()}
    leaving = [name for name in dict.fromkeys([*coming[::-1], *going]) if (folder / name).exists()]
    moves = [(name, aside.get(name, f"{_OLD}/{place}")) for place, name in enumerate(leaving)]
    moves += [(f"{_NEW}/{name}", name) for name in coming]
    write_json(folder / _MOVES, moves)
    for source, target in moves:
        _move(folder, source, target)
    (folder / _MOVES).unlink()


def _is_among(found: str, *checksums: str) -> bool:
    return bool(found) and found in checksums


def _move(folder: Path, source: str, target: str) -> None:
    start, end = folder / source, folder / target
    if start.exists():  # where case does not count, one file may be listed under two names
        with writing(folder / (target if source.startswith(".") else source)):
            end.parent.mkdir(parents=True, exist_ok=True)
            patiently(lambda: start.replace(end))


def _tidy(folder: Path) -> None:
    """Take back the moves of an unfinished `publish`, and remove the drafts."""
    if (folder / _MOVES).exists():
        for source, target in reversed(read_json(folder / _MOVES)):
            if any(Path(name).anchor or ".." in Path(name).parts for name in (source, target)):
                raise InputError(f"{folder / _MOVES} is not as mreps wrote it. Remove it.")
            if not (folder / source).exists():
                _move(folder, target, source)
        (folder / _MOVES).unlink()
    for name in _NEW, _OLD:
        shutil.rmtree(folder / name, ignore_errors=True)
