"""An executor of local processes.

They are fresh interpreters on pipes. Unlike those of `multiprocessing`, they never import the caller's
script, so they serve a script without a main guard, a notebook and Slicer's Python alike.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from io import BufferedReader
from itertools import chain, islice
from queue import LifoQueue
from typing import Any, cast

from mreps.base.executor import ONE_THREAD, WorkerLost, in_order
from mreps.base.worker import Message, arguments, packed, received, send

_BROKEN_PIPE = (OSError, EOFError, ValueError, pickle.UnpicklingError)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Worker:
    def __init__(self, preload: Sequence[str] = ()) -> None:
        self._function: bytes | None = None
        self._process: Any = subprocess.Popen(
            [sys.executable, *arguments(preload, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD,
            start_new_session=True,  # Ctrl-C is the parent's to handle
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._messages = received(cast(BufferedReader, self._process.stdout))

    def call(self, function: bytes, item: bytes) -> Message:
        """Run one item. The function may carry a whole prior, so it travels once."""
        send(self._process.stdin, "call", None if function is self._function else function, item)
        self._function = function
        for message in self._messages:
            if message[0] in ("done", "failed"):
                return message
        raise EOFError

    def stop(self) -> None:
        self._process.kill()
        for pipe in (self._process.stdin, self._process.stdout):  # ends the child of a launcher too
            with suppress(OSError):
                pipe.close()
        self._process.wait()


class Processes:
    """Up to `jobs` single-threaded processes, started when first needed and kept until `close`.

    `waiting` is called ten times a second while a result is awaited, and may raise `Cancelled`.
    """

    def __init__(self, jobs: int, waiting: Callable[[], None] = lambda: None) -> None:
        self._jobs, self._waiting = jobs, waiting
        self._workers: list[_Worker] = []
        self._idle: LifoQueue[int] = LifoQueue()
        self._threads = ThreadPoolExecutor(jobs)
        self._lock, self._closed = threading.Lock(), False

    def start(self, count: int, modules: Sequence[str] = ()) -> None:
        """Start the workers that `count` items can use, and let them import `modules` meanwhile."""
        while len(self._workers) < min(count, self._jobs):
            self._workers.append(_Worker(modules))
            self._idle.put(len(self._workers) - 1)

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        rest = iter(items)
        first = list(islice(rest, self._jobs))
        if len(first) < 2 and not self._workers:
            return map(function, chain(first, rest))
        self.start(len(first))
        shared = packed(function)
        futures = (self._threads.submit(self._call, shared, packed(item)) for item in chain(first, rest))
        return map(Future.result, in_order(futures, 4 * self._jobs, self._waiting))

    def close(self) -> None:
        """End the workers at once, whatever they are doing."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            self._closed = True
            for worker in self._workers:
                worker.stop()

    def _call(self, function: bytes, item: bytes) -> Any:
        index = self._idle.get()
        try:
            for _attempt in range(2):
                try:
                    outcome, value = self._workers[index].call(function, item)
                except _BROKEN_PIPE:
                    self._replace(index)
                    continue
                if outcome == "done":
                    return value
                raise value
            raise WorkerLost
        finally:
            self._idle.put(index)

    def _replace(self, index: int) -> None:
        with self._lock:
            if not self._closed:
                self._workers[index].stop()
                self._workers[index] = _Worker()
