"""The program that a worker process runs, for an executor or for a panel, and the messages on its pipes.

| To it                              | From it                                             |
|------------------------------------|-----------------------------------------------------|
|                                    | ("started", its process ID), once                   |
| ("call", function or None, item)   | any ("progress", fraction, message), and then either |
| ("cancel",), heard by `report`     | ("done", value) or ("failed", exception)            |

Messages are pickled. So are the function and the item within one; None stands for the last function.
"""

import os
import pickle
import queue
import threading
import traceback
from collections.abc import Iterator, Sequence
from importlib import import_module
from io import BufferedReader
from typing import IO, Any

from mreps.base.errors import Cancelled
from mreps.base.tuning import tune_process

Message = tuple[Any, ...]

_PROGRAM = (
    "import sys; sys.path = sys.argv[2:] + list(filter(None, sys.path)); "
    "from mreps.base.worker import serve; serve(sys.argv[1].split(',')[1:])"
)
_MARK, _SIZE_BYTES = b"\0mreps\0", 8
_answers: IO[bytes]
_cancelled = threading.Event()


def arguments(preload: Sequence[str], path: Sequence[str]) -> list[str]:
    """Return the arguments that make Python a worker, which finds modules on `path` and imports `preload`."""
    return ["-c", _PROGRAM, ",".join(["preload", *preload]), *map(str, path)]


def packed(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def framed(*message: object) -> bytes:
    data = packed(message)
    return _MARK + len(data).to_bytes(_SIZE_BYTES) + data


class Inbox:
    """Finds the messages in what a pipe gives. A launcher or a start-up script may print between them."""

    def __init__(self) -> None:
        self._data = bytearray()

    def messages(self, more: bytes) -> Iterator[Message]:
        self._data += more
        while (mark := self._data.find(_MARK)) >= 0:
            start = mark + len(_MARK) + _SIZE_BYTES
            end = start + int.from_bytes(self._data[start - _SIZE_BYTES : start])
            if len(self._data) < end:
                return
            data = self._data[start:end]
            del self._data[:end]
            yield pickle.loads(data)


def received(pipe: BufferedReader) -> Iterator[Message]:
    """Yield the messages of a pipe until it is closed."""
    inbox = Inbox()
    while more := pipe.read1(2**20):
        yield from inbox.messages(more)


def send(pipe: IO[bytes], *message: object) -> None:
    pipe.write(framed(*message))
    pipe.flush()


def report(fraction: float, message: str) -> None:
    """The progress callback of a job in a worker."""
    if _cancelled.is_set():
        raise Cancelled
    send(_answers, "progress", float(fraction), message)


def serve(preload: Sequence[str]) -> None:
    global _answers
    # The pipes are moved out of the way of libraries that print, or touch standard input.
    orders, _answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(orders, calls), daemon=True).start()
    send(_answers, "started", os.getpid())
    tune_process()
    for name in preload:
        import_module(name)
    function: Any = None
    while True:
        _, new_function, item = calls.get()
        try:
            if new_function is not None:
                function = pickle.loads(new_function)
            send(_answers, "done", function(pickle.loads(item)))
        except Exception as error:
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            send(_answers, "failed", error)


def _listen(orders: BufferedReader, calls: queue.SimpleQueue[Message]) -> None:
    """Pass calls on, and end the process, even in mid-job, once the parent hangs up or dies."""
    try:
        for message in received(orders):
            if message[0] == "cancel":
                _cancelled.set()
            else:
                _cancelled.clear()
                calls.put(message)
    finally:
        os._exit(0)
