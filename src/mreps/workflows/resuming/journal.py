"""Resuming work whose cases depend on one another, such as a population's fits.

The engine hands the executor the same items in the same order whenever its inputs are the same. So each
answer is kept under its place in that order, in a folder named after the inputs' fingerprint.
"""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from mreps.base.errors import InputError
from mreps.base.executor import Executor, R, T, WorkerLost
from mreps.io.stored.archive import SCRATCH, read_archive, write_archive
from mreps.workflows.resuming.fingerprints import fingerprint

WORTH_KEEPING_SECONDS = 0.02  # quicker answers are made again


class _Journal:
    def __init__(self, executor: Executor, folder: Path) -> None:
        self._executor, self._folder, self._calls = executor, folder, count()
        self._failed: list[tuple[int, int]] = []

    def map(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        # An item may fail in one run and not in the next, which shifts the places in all later calls.
        call, history = next(self._calls), fingerprint(self._failed)[:16]
        placed = ((self._folder / f"{history}-{call}-{place}.zip", item) for place, item in enumerate(items))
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
    with suppress(InputError):
        return read_archive(path, tuple, SCRATCH)[0]
    start = time.perf_counter()
    answer = function(item)
    if time.perf_counter() - start >= WORTH_KEEPING_SECONDS:
        write_archive(path, (answer,), SCRATCH)
    return answer
