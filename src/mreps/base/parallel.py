"""Choosing where a command's cases run."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from mreps.base.blas import one_blas_thread
from mreps.base.cluster import Cluster
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.processes import Processes, usable_cores
from mreps.base.progress import Progress, silent

Jobs = int | Executor | None
"""A number of processes, None for one a core, or an executor that the caller keeps."""


@contextmanager
def running(
    jobs: Jobs = None,
    scheduler: str | None = None,
    progress: Progress = silent,
    *,
    cases: int = 0,
    preload: Sequence[str] = (),
) -> Iterator[tuple[Executor, Progress]]:
    """Give an executor, which ends with the block, and the progress callback to use beside it.

    For several `cases` the processes start at once and import `preload`, else when first given several
    items. While they work, the last progress report is repeated, so that `progress` can cancel at once.
    """
    with one_blas_thread():
        if isinstance(jobs, Executor):
            yield jobs, progress
        else:
            yield from _started(jobs, scheduler, progress, cases, preload)


def _started(
    jobs: int | None, scheduler: str | None, progress: Progress, cases: int, preload: Sequence[str]
) -> Iterator[tuple[Executor, Progress]]:
    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    last = [(0.0, "Starting")]

    def report(fraction: float, message: str) -> None:
        last[0] = fraction, message
        progress(fraction, message)

    def repeat() -> None:
        progress(*last[0])

    jobs = jobs or usable_cores()
    if scheduler:
        with closing(Cluster(scheduler, repeat)) as cluster:
            yield cluster, report
    elif jobs == 1:
        yield SERIAL, progress
    else:
        with closing(Processes(jobs, repeat)) as processes:
            if cases > 1:
                processes.start(cases, preload)
            yield processes, report
