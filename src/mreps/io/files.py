"""What every reader and writer shares: errors, atomic writing, text and JSON."""

import glob
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.io import limits

Source = str | os.PathLike[str]
Note = Callable[[str], None]
"""Told, in a sentence, of anything that a reader had to mend or assume."""

Errors = type[OSError] | tuple[()]
# Windows moves no file that is open, and a reader or a virus scanner soon lets go.
_IN_USE: Errors = PermissionError if sys.platform == "win32" else ()

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def ignore(message: str) -> None:
    """Drop a note."""


def existing(source: Source) -> Path:
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return path


def visible_files(folder: Path) -> list[Path]:
    with reading(folder, "folder"):
        return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


@contextmanager
def reading(source: object, what: str, *, private: bool = False) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into an `InputError` that names the file.

    A parser's message may quote the file, so it is left out for a `private` one.
    """
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{error.filename or source} does not exist. Check the path.") from error
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{source} cannot be opened ({error.strerror}). Give a readable {what}.") from error
    except MemoryError as error:
        raise InputError(
            f"{source} does not fit in the free memory. Close other programs, use fewer jobs, or crop it."
        ) from error
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is damaged, or its text is not UTF-8. Save it again as UTF-8.") from error
    except Exception as error:  # parsers of damaged bytes raise nearly anything
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).strip().split("\n")[-1]
        detail = "" if private else f" ({reason[:120].rstrip('. ')})"
        raise InputError(
            f"{source} is damaged, cut off or not a valid {what}{detail}. Copy or export it again."
        ) from error


def as_points(values: Any) -> Array:
    """Return (n, 3) coordinates; raise ValueError for any that no patient has."""
    points = np.array(values, dtype=float).reshape(len(values), 3)
    if not (np.abs(points) < limits.REACH_MM).all():
        raise ValueError("a coordinate is not a number of millimetres")
    return points


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure of the file system into an `InputError`."""
    try:
        yield
    except OSError as error:
        remedy = "Choose another place, or free some space."
        if sys.platform == "win32" and len(str(error.filename)) >= 248:
            remedy = "Windows limits a path to 260 characters: choose a folder with a shorter one."
        elif sys.platform == "win32" and isinstance(error, PermissionError):
            remedy = "Close it in any other program, or choose another place."
        raise InputError(f"{path} cannot be written ({error.strerror or error}). {remedy}") from error


def patiently[T](action: Callable[[], T], passing: Errors = _IN_USE) -> T:
    """Try again for a second while the action raises an error that may pass."""
    deadline = time.monotonic() + 1
    while time.monotonic() < deadline:
        try:
            return action()
        except passing:
            time.sleep(0.02)
    return action()


def leftover_drafts(target: Path) -> Iterator[Path]:
    """Yield what `atomic` was writing for this target when its process was killed."""
    return target.parent.glob(f".{'[0-9a-f]' * 6}.{glob.escape(target.name)}")


@contextmanager
def atomic(target: Source) -> Iterator[Path]:
    """Give a path with the same ending to write to; it replaces `target` only if the block succeeds."""
    path = Path(target)
    draft = path.with_name(f".{uuid4().hex[:6]}.{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            yield draft
            if os.name == "posix" and path.is_file():
                with suppress(OSError):  # a share may have no modes
                    shutil.copymode(path, draft)  # so that a private file stays so
            patiently(lambda: draft.replace(path))
        finally:
            draft.unlink(missing_ok=True)


def read_text(source: Source) -> str:
    path = Path(source)
    with reading(path, "text file"):
        limits.check_count(path, path.stat().st_size, limits.TEXT_BYTES, "bytes")
        return path.read_text(encoding="utf-8-sig")


def write_text(target: Source, text: str) -> None:
    with atomic(target) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def read_json(source: Source) -> Any:
    with reading(source, "JSON file"):
        return json.loads(read_text(source))


def plain(value: Any) -> Any:
    """Return what stands in JSON for an array, a NumPy number or a dataclass."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else asdict(value)


def json_text(tree: Any) -> str:
    """Return indented JSON in which a list of numbers keeps to one line."""
    text = json.dumps(tree, indent=2, ensure_ascii=False, default=plain)
    return re.sub(r"\[\n[-+.,\de\s]+\]", lambda found: f"[{' '.join(found[0][1:-1].split())}]", text) + "\n"


def write_json(target: Source, tree: Any) -> None:
    write_text(target, json_text(tree))
