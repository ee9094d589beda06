"""What the two logic classes share."""

from collections.abc import Callable, Coroutine
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any, Concatenate

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from mreps import __version__
from mreps_slicer.worker.tasks import Runner, Task


class Logic(ScriptedLoadableModuleLogic):
    """Owns a worker process. Call `close` when done with it."""

    def __init__(self, *jobs: ModuleType) -> None:
        super().__init__()
        self.runner = Runner([module.__name__ for module in jobs])
        self.remark = ""  # what the last task had to say, if it succeeded
        self._scene = scene = slicer.mrmlScene
        self._observer = scene.AddObserver(scene.StartCloseEvent, lambda *_: self.forget())

    def forget(self) -> None:
        """Cancel the tasks, and drop all that is known of the scene."""
        self.runner.cancel()

    def close(self) -> None:
        self._scene.RemoveObserver(self._observer)
        self.runner.close()

    @property
    def example_folder(self) -> Path:
        return Path(slicer.app.cachePath, f"mreps-{__version__}-example")


def full_path(path: str | Path | None) -> str:
    """Return a path that holds in the worker's directory too; an empty one for none."""
    return str(Path(path).expanduser().absolute()) if path else ""


def task[L: "Logic", **P, R](
    title: str | None = None,
) -> Callable[[Callable[Concatenate[L, P], Coroutine[Any, Any, R]]], Callable[Concatenate[L, P], Task[R]]]:
    """Make a logic's async method queue itself when called. With a title, the panel shows its progress."""

    def queued(method: Callable[Concatenate[L, P], Coroutine[Any, Any, R]]) -> Any:
        @wraps(method)
        def submit(self: L, /, *args: P.args, **kwargs: P.kwargs) -> Task[R]:
            return self.runner.submit(method(self, *args, **kwargs), title)

        return submit

    return queued
