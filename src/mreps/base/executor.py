"""One interface for running a function over many items, here or elsewhere."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol, runtime_checkable

from mreps.base.errors import InputError

ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
ONE_THREAD = ONE_BLAS_THREAD | {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1"}
POLL_SECONDS = 0.1


class WorkerLost(InputError):
    """Every worker that took one item died on it."""

    def __init__(self, message: str = "The worker process kept dying. If memory is short, use fewer jobs."):
        super().__init__(message)


@runtime_checkable
class Executor(Protocol):
    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Yield the results in order, with only a few items in flight at a time.

        An item's exception is raised at its place, and the iterator can go on after it.
        """


class Serial:
    """Runs everything in this process."""

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        return map(function, items)


SERIAL = Serial()


def outcomes[T, R](
    executor: Executor, function: Callable[[T], R], items: Iterable[T]
) -> Iterator[R | InputError]:
    """Yield each item's result or its InputError, so that one bad item does not cost the others."""
    results = executor.map(function, items)
    while True:
        try:
            yield next(results)
        except InputError as error:
            yield error
        except StopIteration:
            return


def in_order(futures: Iterable[Any], ahead: int, waiting: Callable[[], None]) -> Iterator[Any]:
    """Yield each future once it is done, drawing at most `ahead` of them early; call `waiting` meanwhile."""
    queue: deque[Any] = deque()

    def oldest() -> Any:
        while not queue[0].done():
            waiting()
            try:
                queue[0].exception(POLL_SECONDS)
            except TimeoutError:
                continue
        return queue.popleft()

    try:
        for future in futures:
            queue.append(future)
            if len(queue) >= ahead:
                yield oldest()
        while queue:
            yield oldest()
    finally:
        with suppress(RuntimeError):  # their cluster has been closed already
            for future in queue:
                future.cancel()
