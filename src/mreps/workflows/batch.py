"""Running a job on every case, so that one bad case does not cost the others."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor, outcomes
from mreps.base.progress import Progress, silent, tracked
from mreps.io.files import Note, Source, writing
from mreps.workflows.inputs.cases import CaseInputs

T = TypeVar("T")
Job = Callable[[CaseInputs, Note, Progress], T]
log = logging.getLogger("mreps")


class Batch(dict[str, T]):
    """Values by case name. Failures and notes are kept beside them, and logged as they arise."""

    def __init__(self, names: Iterable[str] = (), *, all_or_none: bool = False) -> None:
        super().__init__()
        self.names = tuple(names)  # of all the cases, failed ones too
        self._all_or_none = all_or_none
        self.failures: dict[str, str] = {}
        self.notes: dict[str, list[str]] = {}

    @property
    def only(self) -> T:
        """The value of a batch of one."""
        if len(self.names) != 1:
            raise ValueError(f"There are {len(self.names)} cases; pick one by its name.")
        return self[self.names[0]]

    def note(self, case: str, notes: Iterable[str]) -> None:
        for text in notes:
            if text not in self.notes.setdefault(case, []):
                self.notes[case].append(text)
                log.warning("%s: %s", case, text)

    def fail(self, case: str, cause: object) -> None:
        """Record a failure. Once no case is left, raise it."""
        self.failures[case] = str(cause)
        self.pop(case, None)
        if self._all_or_none or len(self.failures) == len(self.names):
            raise InputError(f"{case}: {cause}")
        log.error("%s: %s", case, cause)

    def sound(self, cases: Iterable[CaseInputs]) -> list[CaseInputs]:
        return [case for case in cases if case.name not in self.failures]

    def run(
        self, job: Job[Any], cases: Sequence[CaseInputs], executor: Executor, progress: Progress, doing: str
    ) -> Iterator[tuple[CaseInputs, Any]]:
        """Yield each case that has not failed with its job's value, and record the notes and failures."""
        cases = self.sound(cases)
        found: Iterable[Any]
        if len(self.names) == 1:  # it runs here, and reports its own steps
            found = outcomes(SERIAL, partial(_noted, job, progress), cases)
        else:
            found = tracked(outcomes(executor, partial(_contained, job), cases), len(cases), progress, doing)
        for outcome, case in zip(found, cases, strict=True):
            if isinstance(outcome, InputError):
                self.fail(case.name, outcome)
            else:
                self.note(case.name, outcome[1])
                yield case, outcome[0]


def _noted(job: Job[T], progress: Progress, case: CaseInputs) -> tuple[T, tuple[str, ...]]:
    notes: list[str] = []
    return job(case, notes.append, progress), tuple(notes)


def _contained(job: Job[T], case: CaseInputs) -> tuple[T, tuple[str, ...]]:
    """In a batch, even a fault of the program costs only the case that met it."""
    try:
        return _noted(job, silent, case)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"mreps itself failed ({error!r}). Run this case alone to see where.") from error


def output_folder(out: Source) -> Path:
    """Make the folder and try it, so that this cannot fail after the work is done."""
    folder = Path(out).expanduser().absolute()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    return folder
