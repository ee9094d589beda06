"""The panel's end of the worker process."""

import logging
import operator
import os
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import qt
import slicer

from mreps.base import worker
from mreps.base.errors import Cancelled, InputError

PACKAGES = Path(__file__).parents[2]  # holds mreps and mreps_slicer, in a build and in a clone
GRACE_MS = 600  # a cancelled job that has not stopped by then is killed
CRASHED = "The worker process stopped, perhaps for lack of memory. The scene is unchanged; try again."


class WorkerProcess:
    """Runs one job at a time. `told` hears the messages of its progress and, once, "done" or "failed"."""

    def __init__(self, preload: list[str], told: Callable[..., None]) -> None:
        self._arguments = worker.arguments(preload, ["."])
        self._inbox = worker.Inbox()
        self._told = told
        self._process: Any = None
        self.pid: int | None = None  # of Python itself; PythonSlicer only launches it
        self.busy = False
        self._grace = qt.QTimer()
        self._grace.setSingleShot(True)
        self._grace.connect("timeout()", self._give_up)

    def start(self) -> None:
        if self._process is not None:
            return
        process = qt.QProcess(slicer.app)  # without a parent, PythonQt would delete it within its own signal
        process.setWorkingDirectory(str(PACKAGES))
        process.start(shutil.which("PythonSlicer") or "PythonSlicer", self._arguments)
        if not process.waitForStarted(10_000):
            raise InputError("Slicer's PythonSlicer program could not be started. Reinstall Slicer.")
        for name, slot in self._slots():
            process.connect(name, slot)
        self._process, self._inbox = process, worker.Inbox()

    def send(self, job: Callable[[], object]) -> None:
        self.start()
        self._process.write(worker.framed("call", worker.packed(operator.call), worker.packed(job)))
        self.busy = True

    def cancel(self) -> None:
        if self.busy and not self._grace.active:
            self._process.write(worker.framed("cancel"))
            self._grace.start(GRACE_MS)

    def wait(self, milliseconds: int) -> None:
        """Block until the worker says something, or for this long."""
        if self._process is not None:
            self._process.waitForReadyRead(milliseconds)

    def stop(self) -> None:
        """End the process at once. `told` hears no more of its job."""
        process, self._process, self.busy = self._process, None, False
        self._grace.stop()
        if process is None:
            return
        for name, slot in self._slots():
            process.disconnect(name, slot)
        if process.state() != qt.QProcess.NotRunning:
            if self.pid is not None:
                with suppress(OSError):
                    os.kill(self.pid, signal.SIGTERM)
            process.closeWriteChannel()
            if not process.waitForFinished(300):
                process.kill()
                process.waitForFinished(300)
        self.pid = None
        process.deleteLater()

    def _slots(self) -> list[tuple[str, Callable[[], None]]]:
        return [
            ("readyReadStandardOutput()", self._read),
            ("readyReadStandardError()", self._log),
            ("finished(int,QProcess::ExitStatus)", self._ended),
        ]

    def _read(self) -> None:
        for kind, *details in self._inbox.messages(bytes(self._process.readAllStandardOutput().data())):
            if self._process is None:  # `told` has stopped it
                return
            if kind == "started":
                self.pid = details[0]
                continue
            if kind != "progress":
                self.busy = False
                self._grace.stop()
            self._told(kind, *details)

    def _log(self) -> None:
        text = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
        logging.getLogger("mreps").info("Worker: %s", text.rstrip())

    def _ended(self) -> None:
        was_busy = self.busy
        self.stop()
        if was_busy:
            self._told("failed", InputError(CRASHED))

    def _give_up(self) -> None:
        self.stop()
        self.start()
        self._told("failed", Cancelled())
