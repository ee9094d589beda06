"""Running a job on every case, so that one bad case does not cost the others."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from mreps.base.errors import CaseFailed, InputError
from mreps.base.executor import SERIAL, Executor, outcomes
from mreps.base.progress import Progress, silent, tracked
from mreps.base.words import counted, listed
from mreps.io.files import Note, Source, writing
from mreps.io.stored.drafts import adding_to, claimed_folder
from mreps.workflows.inputs.cases import CaseInputs

type Job[T] = Callable[[CaseInputs, Note, Progress], T]
log = logging.getLogger("mreps")


class Batch[T](dict[str, T]):
    """Values by case name. Failures and notes are kept beside them, and logged as they arise."""

    def __init__(self, names: Iterable[str] = (), *, all_or_none: bool = False) -> None:
        super().__init__()
        self.names = tuple(names)  # of all the cases, failed ones too
        self._all_or_none = all_or_none
        self.failures: dict[str, str] = {}
        self.gaps: dict[str, str] = {}  # what is missing from cases that are otherwise done
        self.notes: dict[str, list[str]] = {}

    def __repr__(self) -> str:
        failed = f"; failed: {listed(self.failures, 3)}" if self.failures else ""
        return f"<Batch of {counted(len(self), 'case')}: {listed(self, 5)}{failed}>"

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
        if self._all_or_none:
            raise CaseFailed(f"{case}: {cause}")
        self.leave_out(case, cause)

    def leave_out(self, case: str, cause: object) -> None:
        """As `fail`, but the others go on even in a batch of all or none."""
        self.failures[case] = str(cause)
        self.pop(case, None)
        if len(self.failures) == len(self.names):
            raise CaseFailed(f"{case}: {cause}")
        log.error("%s: %s", case, cause)

    def fail_in_part(self, case: str, cause: str) -> None:
        self.gaps[case] = cause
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


def _noted[T](job: Job[T], progress: Progress, case: CaseInputs) -> tuple[T, tuple[str, ...]]:
    notes: list[str] = []
    return job(case, notes.append, progress), tuple(notes)


def _contained[T](job: Job[T], case: CaseInputs) -> tuple[T, tuple[str, ...]]:
    """In a batch, even a fault of the program costs only the case that met it."""
    try:
        return _noted(job, silent, case)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"mreps itself failed ({error!r}). Run this case alone to see where.") from error


@contextmanager
def logged() -> Iterator[list[str]]:
    """Give a list that gathers the notes that are logged in the block."""
    notes: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        notes.append(record.getMessage())
        return True

    log.addFilter(keep)
    try:
        yield notes
    finally:
        log.removeFilter(keep)


def output_folder(out: Source) -> Path:
    """Make the folder and try it, so that this cannot fail after the work is done."""
    folder = Path(out).expanduser().absolute()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        trial = folder / f".{uuid4().hex[:6]}"  # on Windows, `tempfile` would go on trying for days
        trial.touch()
        trial.unlink()
    return folder


@contextmanager
def claimed_output(out: Source | None, progress: Progress) -> Iterator[Path | None]:
    """Give the output folder, if there is one, once no other command writes in it."""
    if out is None:
        yield None
    else:
        with claimed_folder(folder := output_folder(out), progress):
            yield folder


def outputs(folder: Path) -> AbstractContextManager[Path]:
    """Give a folder to write tables, pages and images in; they go into `folder`, and displace nothing."""
    return adding_to(folder, partial(log.warning, "%s"))
