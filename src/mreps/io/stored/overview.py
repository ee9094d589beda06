"""A folder of cases as a whole: `results.csv`, `results.html`, and what they are made from."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.files import Note, read_json, reading, write_json
from mreps.io.stored.drafts import checksum, drafting, files_in, in_the_way, publish
from mreps.io.stored.result_folders import REPORT_FILE, any_report

TABLE_FILE, PAGE_FILE = "results.csv", "results.html"
_MEMORY_FILE = ".results.json"  # the failures, which have no folders; and the checksums of the two files
GRADES = ("failed", "doubtful", "good")


@dataclass(frozen=True, eq=False)
class Listed:
    """One case."""

    name: str
    folder: Path | None
    report: dict[str, Any]  # empty without a folder
    failure: str  # why its last run was refused, or what it lacks

    @property
    def organs(self) -> dict[str, dict[str, Any]]:
        """What the report says of each, worst first."""
        return dict(sorted(self.report.get("organs", {}).items(), key=lambda item: _rank(item[1])))

    @property
    def rank(self) -> tuple[int, float]:
        return (0, -1.0) if self.failure else min(map(_rank, self.organs.values()))

    def rows(self) -> Iterator[dict[str, object]]:
        if self.failure:
            yield dict.fromkeys(_COLUMNS, "") | {
                "case": self.name,
                "verdict": "failed",
                "reason": self.failure,
            }
        for name, organ in self.organs.items():
            own = {
                "case": self.name,
                "organ": name,
                "patches": len(organ["patches"]),
                "edits": len(organ["edits"]),
            }
            yield {column: (organ | own)[column] for column in _COLUMNS}


_COLUMNS = (
    "case",
    "organ",
    "verdict",
    "expected_dice",
    "volume_ml",
    "patches",
    "edits",
    "confirmed",
    "reason",
)


def worst_of(grades: Iterable[str]) -> str:
    return min(grades, key=GRADES.index)


def _rank(organ: Mapping[str, Any]) -> tuple[int, float]:
    return len(GRADES) if organ["confirmed"] else GRADES.index(organ["verdict"]), organ["expected_dice"]


@contextmanager
def rewriting(
    folder: Path, done: Iterable[str], failures: Mapping[str, str], note: Note
) -> Iterator[tuple[list[Listed], Path]]:
    """Give the folder's cases, worst first, and a folder in which to write their table and their page.

    Earlier failures are listed until their cases are `done`. A file that the user has changed is kept.
    """
    with drafting(folder) as draft:
        files, earlier = _remembered(folder)
        gone = set(done)
        failures = {case: cause for case, cause in earlier.items() if case not in gone} | dict(failures)
        yield _cases(folder, failures), draft
        kept = in_the_way(draft, files)
        memory = {"files": {name: checksum(draft / name) for name in (TABLE_FILE, PAGE_FILE)}}
        write_json(draft / _MEMORY_FILE, memory | {"failures": failures})
        for name in files_in(draft):
            if checksum(draft / name) == checksum(folder / name):
                (draft / name).unlink()
        publish(draft, kept)
    for name, other in kept.items():
        note(f"{folder / name} was not as mreps wrote it, and has been kept as {other}.")


def _remembered(folder: Path) -> tuple[dict[str, str], dict[str, str]]:
    with suppress(InputError), reading(folder / _MEMORY_FILE, "list of results"):
        memory = read_json(folder / _MEMORY_FILE)
        files = {name: str(memory["files"][name]) for name in (TABLE_FILE, PAGE_FILE)}
        return files, {case: str(cause) for case, cause in memory["failures"].items()}
    return {}, {}


def _cases(folder: Path, failures: Mapping[str, str]) -> list[Listed]:
    cases = []
    for own in sorted(file.parent for file in folder.glob(f"[!.]*/{REPORT_FILE}")):
        report = any_report(own)
        if report.get("organs") and all("verdict" in organ for organ in report["organs"].values()):
            name = report.get("case", own.name)
            cases.append(Listed(name, own, report, failures.get(name, "")))
    named = {case.name for case in cases}
    cases += [Listed(name, None, {}, cause) for name, cause in failures.items() if name not in named]
    if not cases:
        raise InputError(
            f"{folder} holds no case's result. Give the folder that was --out of segment or check."
        )
    return sorted(cases, key=lambda case: case.rank)
