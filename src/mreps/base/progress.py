"""The one callback that long calls take. It may raise `Cancelled` to stop them."""

from collections.abc import Callable, Iterable, Iterator

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is going on."""


def silent(fraction: float, message: str) -> None:
    """Report nothing."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """Return a callback whose 0 to 1 is `start` to `end` of `progress`."""
    return lambda fraction, message: progress(start + fraction * (end - start), message)


def tracked[T](items: Iterable[T], count: int, progress: Progress, message: str) -> Iterator[T]:
    """Yield the `count` items, reporting before the first and as each arrives."""
    progress(0.0, message)
    for done, item in enumerate(items, 1):
        progress(done / count, message)
        yield item
