"""A case's folder of results. Its `report.json` is written last and lists every file's checksum."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mreps.base.errors import InputError
from mreps.io.files import Source, read_json, reading, write_json, writing
from mreps.io.names import kind_of
from mreps.io.stored.archive import Format

REPORT_FILE = "report.json"
REPORT = Format("mreps report", 1)
_DRAFT = ".writing-"


def read_report(folder: Source) -> dict[str, Any]:
    path = Path(folder) / REPORT_FILE
    with reading(path, "report"):
        report = read_json(path)
        REPORT.check(path, report)
        return {**report, "files": dict(report["files"])}


def finished_report(folder: Source) -> dict[str, Any] | None:
    """Return the report if every file that it lists is there, unchanged."""
    report = _earlier_report(Path(folder))
    if report and all(_checksum(Path(folder, name)) == wanted for name, wanted in report["files"].items()):
        return report
    return None


@contextmanager
def replacing(target: Source, report: dict[str, Any]) -> Iterator[Path]:
    """Give a folder to write to; its files then take the place of the earlier result's.

    Files of the user's stay. Labels that the user has changed are renamed, with a note in the report.
    """
    folder = Path(target)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for stale in folder.glob(f"{_DRAFT}*"):  # of a process that was killed
            shutil.rmtree(stale, ignore_errors=True)
        with TemporaryDirectory(prefix=_DRAFT, dir=folder) as name:
            yield Path(name)
            drafts = sorted(Path(name).iterdir())
            report["files"] = {draft.name: _checksum(draft) for draft in drafts}
            report["notes"] = [*report.get("notes", ()), *_clear(folder, report["files"])]
            for draft in drafts:
                draft.replace(folder / draft.name)
        write_json(folder / REPORT_FILE, report)


def _clear(folder: Path, coming: dict[str, str]) -> Iterator[str]:
    """Remove the earlier result; yield a note for each file that is set aside instead."""
    earlier = _earlier_report(folder).get("files", {})
    (folder / REPORT_FILE).unlink(missing_ok=True)
    for path in sorted(folder.iterdir()):
        if path.name not in earlier and path.name not in coming:
            continue
        if _checksum(path) in (earlier.get(path.name), coming.get(path.name)):
            path.unlink()
        elif kind_of(path) in ("image", "dicom"):
            kept = next(new for n in count(1) if not (new := folder / f"kept-{n}-{path.name}").exists())
            path.rename(kept)
            yield f"{path.name} was not as mreps wrote it, and has been kept as {kept.name}."


def _earlier_report(folder: Path) -> dict[str, Any]:
    try:
        return read_report(folder)
    except InputError:
        return {}


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}" if path.is_file() else ""
