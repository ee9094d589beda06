"""Tasks: coroutines that run on Slicer's main thread, one at a time, and await jobs in the worker."""

import logging
import shutil
import tempfile
import types
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from functools import partial
from pathlib import Path
from typing import Any, Concatenate

import slicer

from mreps.base.errors import Cancelled, InputError
from mreps.base.progress import Progress
from mreps.base.worker import report
from mreps_slicer.worker.process import WorkerProcess


class Task[R]:
    """Something that a logic has been asked to do. A script calls `wait`."""

    def __init__(self, runner: "Runner", steps: Coroutine[Any, Any, R], title: str | None) -> None:
        self._runner, self.steps = runner, steps
        self.title = title  # None for a task too quick, or too incidental, to show progress
        self.fraction, self.message = 0.0, title or ""
        self.done = False
        self.value: R
        self.error: BaseException | None = None

    def wait(self) -> R:
        """Keep Slicer responsive until the task ends; return its value, or raise its error."""
        while not self.done:
            self._runner.process.wait(10)
            slicer.app.processEvents()
        if self.error is not None:
            raise self.error
        return self.value


class Runner:
    """A queue of tasks, the worker that serves them, and a scratch folder that they share."""

    def __init__(self, preload: list[str]) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="mreps-", dir=slicer.app.temporaryPath))
        self.process = WorkerProcess(preload, self._told)
        self.progressed: Callable[[], None] = lambda: None
        self.ended: Callable[[Task[Any]], None] = lambda task: None
        self._tasks: deque[Task[Any]] = deque()
        self._running: Task[Any] | None = None

    @property
    def idle(self) -> bool:
        return not self._tasks

    @property
    def shown(self) -> Task[Any] | None:
        """The first task whose progress the user should see."""
        return next((task for task in self._tasks if task.title), None)

    def submit[R](self, steps: Coroutine[Any, Any, R], title: str | None = None) -> Task[R]:
        """Queue a task. It reads the scene only when its turn comes, so it sees what earlier ones did."""
        task = Task(self, steps, title)
        self._tasks.append(task)
        self.progressed()
        self._start_next()
        return task

    async def call[**P, R](
        self, job: Callable[Concatenate[Progress, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run a job in the worker."""
        self.process.send(partial(job, report, *args, **kwargs))
        return await _answer()

    def cancel(self) -> None:
        """End every task now. The worker stops, or is replaced, within a second."""
        tasks, self._tasks, self._running = self._tasks, deque(), None
        self.process.cancel()
        for task in tasks:
            task.steps.close()
            self._end(task, Cancelled("Cancelled."))

    def close(self) -> None:
        self.cancel()
        self.process.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _told(self, kind: str, *details: Any) -> None:
        task = self._running
        if task is None:  # the last words of a cancelled job
            self._start_next()
        elif kind == "progress":
            task.fraction, task.message = details[0], details[1] or task.message
            self.progressed()
        elif kind == "done":
            self._resume(task, task.steps.send, details[0])
        else:
            self._resume(task, task.steps.throw, details[0])

    def _start_next(self) -> None:
        if self._tasks and self._running is None and not self.process.busy:
            self._running = self._tasks[0]
            self._resume(self._running, self._running.steps.send, None)

    def _resume(self, task: Task[Any], step: Callable[[Any], object], answer: object) -> None:
        error: Exception | None = None
        try:
            step(answer)
            return
        except StopIteration as end:
            task.value = end.value
        except InputError as refusal:
            error = refusal
        except Exception as fault:
            logging.getLogger("mreps").exception("A task failed: %r", fault)
            error = fault
        self._tasks.popleft()
        self._running = None
        self._end(task, error)
        self._start_next()

    def _end(self, task: Task[Any], error: BaseException | None) -> None:
        task.done, task.error = True, error
        self.ended(task)


@types.coroutine
def _answer() -> Generator[None, Any, Any]:
    """Hand control back to the runner until the worker has answered."""
    return (yield)
