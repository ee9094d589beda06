"""Letting one command at a time write a prior or a folder.

The lock is the operating system's, on a hidden file, so it ends with its process however that ends.
"""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from mreps.base.progress import Progress, silent
from mreps.io.files import patiently, writing

POLL_SECONDS = 0.05
_held: set[tuple[int, Path]] = set()  # with the thread, which may take its own lock again


@contextmanager
def locked(place: Path, lock: Path, progress: Progress = silent) -> Iterator[bool]:
    """Wait until no one else writes `place`, which the file `lock` stands for. `progress` may cancel that.

    Gives False if this thread has the lock already.
    """
    key = threading.get_ident(), lock.resolve()
    if key in _held:
        yield False
        return
    while (file := _taken(place, lock)) is None:
        progress(0.0, f"Waiting for another command that writes {place.name}")
        time.sleep(POLL_SECONDS)
    _held.add(key)
    try:
        yield True
    finally:
        _held.remove(key)
        _release(file, lock)


def _taken(place: Path, lock: Path) -> int | None:
    """Return the open, locked file; or None if another has it."""
    with writing(place):  # the last holder may be removing the file, and its empty folder, just now
        file = patiently(partial(_opened, lock), OSError)
    with suppress(BlockingIOError, PermissionError, FileNotFoundError):
        _lock(file)
        if os.path.samestat(os.fstat(file), lock.stat()):  # or else the last holder has removed this file
            return file
    os.close(file)
    return None


def _opened(lock: Path) -> int:
    lock.parent.mkdir(parents=True, exist_ok=True)
    a_colleagues = os.access(lock, os.F_OK) and not os.access(lock, os.W_OK)
    return os.open(lock, os.O_CREAT | (os.O_RDONLY if a_colleagues else os.O_RDWR), 0o666)


if sys.platform == "win32":
    import msvcrt

    def _lock(file: int) -> None:
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _release(file: int, lock: Path) -> None:
        os.close(file)
        with suppress(OSError):  # Windows removes no file that the next in line has open
            lock.unlink()

else:
    import errno
    import fcntl

    def _lock(file: int) -> None:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno not in (
                errno.ENOLCK,
                errno.ENOSYS,
                errno.ENOTSUP,
                errno.EBADF,
            ):  # a share has none
                raise

    def _release(file: int, lock: Path) -> None:
        with suppress(OSError):
            lock.unlink()
        os.close(file)
