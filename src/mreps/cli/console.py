"""Progress and remarks on standard error: a bar on a terminal, a line now and then in a log."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from mreps.base.progress import Progress

LINE_SECONDS = 2.0


class Remarks(logging.Handler):
    """Prints the library's log, and counts the cases and organs that failed."""

    failures = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.failures += record.levelno >= logging.ERROR
        prefix = {logging.ERROR: "failed: ", logging.WARNING: "note: "}.get(record.levelno, "")
        print(prefix + record.getMessage(), file=sys.stderr)


@contextmanager
def remarks() -> Iterator[Remarks]:
    log, handler = logging.getLogger("mreps"), Remarks()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield handler
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress_display() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich import progress as bars
    from rich.console import Console

    columns = bars.BarColumn(), bars.TaskProgressColumn(), bars.TimeElapsedColumn()
    text = bars.TextColumn("{task.description}", markup=False)
    with bars.Progress(*columns, text, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1.0)
        yield lambda fraction, message: bar.update(task, completed=fraction, description=message)


def _lines() -> Progress:
    last_time, last_line = time.monotonic(), ""

    def report(fraction: float, message: str) -> None:
        nonlocal last_time, last_line
        line = f"{fraction:4.0%} {message}"
        if line != last_line and time.monotonic() - last_time >= LINE_SECONDS:
            last_time, last_line = time.monotonic(), line
            print(line, file=sys.stderr)

    return report
