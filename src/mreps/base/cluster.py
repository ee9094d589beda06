"""An executor on a Dask cluster whose workers have mreps and see the same files."""

import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from uuid import uuid4

from mreps import __version__
from mreps.base.blas import one_blas_thread
from mreps.base.errors import InputError
from mreps.base.executor import ONE_THREAD, WorkerLost, in_order

CONNECT_SECONDS = 10
_GONE = "The Dask scheduler has gone. Start it, and run this again to go on."


class Cluster:
    """`waiting` is called ten times a second while a result is awaited, and may raise `Cancelled`."""

    def __init__(self, address: str, waiting: Callable[[], None] = lambda: None) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Install the extra mreps[dask].") from None
        self._waiting = waiting
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, "
                "and give the address that it prints."
            ) from None
        self._plugin = f"mreps-{uuid4().hex}"
        self._checked: set[str] = set()
        if complaint := self._check_new_workers():
            self._client.close()
            raise InputError(complaint)
        self._client.register_plugin(_one_thread(), name=self._plugin)
        if not self._checked:
            logging.getLogger("mreps").warning("The scheduler at %s has no worker yet. Waiting.", address)

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        # A task, unlike scattered data, is made again if the worker that held it dies.
        shared = self._client.submit(_load, __version__, pickle.dumps(function), pure=False)
        futures = (
            self._client.submit(_call, __version__, shared, pickle.dumps(item), pure=False) for item in items
        )
        ahead = 4 * max(2, sum(self._client.nthreads().values()))
        return map(self._result, in_order(futures, ahead, self._wait))

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._client.unregister_worker_plugin(self._plugin)
        self._client.close()

    def _wait(self) -> None:
        self._waiting()
        self._require_version()

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        self._require_version()
        try:
            return future.result()
        except KilledWorker:
            raise WorkerLost from None
        except CancelledError:
            raise ConnectionError(_GONE) from None

    def _require_version(self) -> None:
        """Stop the whole batch for a late worker of another version: it is no fault of one case."""
        try:
            complaint = self._check_new_workers()
        except (
            OSError,
            RuntimeError,
            AttributeError,
            CancelledError,
        ):  # how a client without a scheduler fails
            raise ConnectionError(_GONE) from None
        if complaint:
            raise ConnectionError(complaint)

    def _check_new_workers(self) -> str | None:
        """Return what is wrong with the workers that have joined since the last call, if anything is.

        `Client.get_versions` tells what is installed, which need not be what a worker imports.
        """
        new = sorted(set(self._client.nthreads()) - self._checked)
        # A lambda travels whole, so a worker can run it whatever its mreps has.
        ask = lambda: __import__("mreps").__version__  # noqa: E731
        answers = self._client.run(ask, workers=new, on_error="return") if new else {}
        self._checked |= answers.keys()
        versions = {"none" if isinstance(one, ImportError) else one for one in answers.values()}
        if others := sorted(one for one in versions if isinstance(one, str) and one != __version__):
            return (
                f"The Dask workers' mreps ({', '.join(others)}) is not this one ({__version__}). "
                "Install the same version on every worker."
            )
        return None


def _one_thread() -> Any:
    """Return a plugin, which Dask also runs on each worker that joins later, before its first task."""
    from distributed import WorkerPlugin

    settings = dict(ONE_THREAD)

    class OneThread(WorkerPlugin):  # a local class travels whole, too
        def setup(self, worker: Any) -> None:
            os.environ.update(settings)

    return OneThread()


def _load(version: str, function: bytes) -> Any:
    _require_same(version)
    return pickle.loads(function)


def _call(version: str, function: Any, item: bytes) -> Any:
    _require_same(version)
    with one_blas_thread():  # Dask may have loaded NumPy before the plugin ran
        return function(pickle.loads(item))


def _require_same(version: str) -> None:
    """A task can reach a worker before the client has checked it, and must write nothing there."""
    if version != __version__:
        raise RuntimeError(f"This worker's mreps is {__version__}, not {version}.")
