"""Resuming work whose cases depend on one another, such as a population's fits.

The engine hands the executor the same items in the same order whenever its inputs are the same. So each
answer is kept under its place in that order, in a folder named after the inputs' fingerprint.
"""

import json
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mreps.base.arrays import Array
from mreps.base.errors import InputError
from mreps.base.executor import Executor, R, T, WorkerLost
from mreps.io.files import atomic
from mreps.workflows.resuming.fingerprints import fingerprint

WORTH_KEEPING_SECONDS = 0.02  # quicker answers are made again
_UNUSABLE = (OSError, ValueError, KeyError, EOFError, BadZipFile)
_SEQUENCES = {"tuple": tuple, "list": list}


class _Journal:
    def __init__(self, executor: Executor, folder: Path) -> None:
        self._executor, self._folder, self._calls = executor, folder, count()
        self._failed: list[tuple[int, int]] = []

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        # An item may fail in one run and not in the next, which shifts the places in all later calls.
        call, history = next(self._calls), fingerprint(self._failed)[:16]
        placed = ((self._folder / f"{history}-{call}-{place}.npz", item) for place, item in enumerate(items))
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
    root = beside.with_name(f".{beside.name}.unfinished")
    for stale in set(root.glob("*")) - {root / key}:
        shutil.rmtree(stale, ignore_errors=True)
    (root / key).mkdir(parents=True, exist_ok=True)
    try:
        yield _Journal(executor, root / key)
    except InputError as error:
        if not isinstance(error, WorkerLost):  # the same input would fail again
            shutil.rmtree(root, ignore_errors=True)
        raise
    shutil.rmtree(root, ignore_errors=True)


def _recall(function: Callable[[T], R], placed: tuple[Path, T]) -> R:
    path, item = placed
    with suppress(*_UNUSABLE), path.open("rb") as stream, np.load(stream) as stored:
        return _unpacked(json.loads(stored["tree"].tobytes()), stored)
    start = time.perf_counter()
    answer = function(item)
    if time.perf_counter() - start >= WORTH_KEEPING_SECONDS:
        arrays: list[Array] = []
        tree = np.frombuffer(json.dumps(_packed(answer, arrays)).encode(), np.uint8)
        with atomic(path) as temporary, temporary.open("wb") as out:
            np.savez(out, *arrays, tree=tree)
    return answer


def _packed(value: Any, arrays: list[Array]) -> Any:
    """Return [kind, contents]. Unlike the records of `mreps.io`, it is read without knowing its type."""
    if isinstance(value, np.ndarray | np.generic):
        arrays.append(np.asarray(value))
        return ["array" if isinstance(value, np.ndarray) else "scalar", f"arr_{len(arrays) - 1}"]
    if is_dataclass(value):
        contents = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return [f"{type(value).__module__}:{type(value).__name__}", _packed(contents, arrays)]
    if isinstance(value, dict):
        return ["dict", _packed(list(value.items()), arrays)]
    if isinstance(value, tuple | list):
        return [type(value).__name__, [_packed(part, arrays) for part in value]]
    return ["plain", value]


def _unpacked(tree: Any, stored: Any) -> Any:
    kind, contents = tree
    if kind == "plain":
        return contents
    if kind in ("array", "scalar"):
        return stored[contents] if kind == "array" else stored[contents][()]
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](_unpacked(part, stored) for part in contents)
    if kind == "dict":
        return dict(_unpacked(contents, stored))
    module, _, name = kind.partition(":")
    record: Any = getattr(import_module(module), name) if module.startswith("mreps.") else None
    if not (isinstance(record, type) and is_dataclass(record)):
        raise ValueError(f"{kind} is no value of mreps.")
    return record(**_unpacked(contents, stored))
