"""A case's folder of results. Its `report.json` arrives last and lists every file's checksum."""

from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.files import Source, read_json, reading, write_json
from mreps.io.stored.archive import Format
from mreps.io.stored.drafts import checksum, drafting, files_in, in_the_way, publish

REPORT_FILE = "report.json"
REPORT = Format("mreps report", 1)
LABEL_MAP_FILE = "segmentation.nii.gz"


def read_report(folder: Source) -> dict[str, Any]:
    path = Path(folder) / REPORT_FILE
    with reading(path, "report"):
        report = read_json(path)
        REPORT.check(path, report)
        if any(Path(name).name != name or name == ".." for name in report["files"]):
            raise ValueError("it lists a file outside its folder")
        return {**report, "files": dict(report["files"]), "organs": dict(report["organs"])}


def any_report(folder: Source) -> dict[str, Any]:
    """Return the folder's report, or an empty one if it has none that can be read."""
    try:
        return read_report(folder)
    except InputError:
        return {}


def finished_report(folder: Source) -> dict[str, Any] | None:
    """Return the report if every file that it lists is there, unchanged."""
    report = any_report(folder)
    return (
        report if report and not any(is_changed(folder, report, name) for name in report["files"]) else None
    )


def is_changed(folder: Source, report: dict[str, Any], name: str) -> bool:
    """Return whether the report lists a file, and that is no longer as it was written."""
    return name in report.get("files", ()) and checksum(Path(folder, name)) != report["files"][name]


def label_maps(report: dict[str, Any]) -> list[str]:
    """Return the names of the NIfTI label map, and of the whole masks beside it of organs that overlap."""
    return [
        LABEL_MAP_FILE,
        *(name for name in report.get("files", ()) if fnmatch(name, "segmentation.*.nii.gz")),
    ]


def require_unpainted_label_map(folder: Path) -> None:
    """The folder's labels are read from its .seg.nrrd, which would pass over paint on its label map."""
    report = any_report(folder)
    for name in label_maps(report):
        if (folder / name).is_file() and is_changed(folder, report, name):
            raise InputError(
                f"{folder / name} has been changed, and the other files there have not. "
                "Fit its paint with `mreps edit`, or give that file in place of its folder."
            )


@contextmanager
def replacing(target: Source, report: dict[str, Any]) -> Iterator[Path]:
    """Give a folder to write to; its files then take the place of the earlier result's, all or none.

    Only a file that the earlier report vouches for is removed. Any other that is in the way is renamed,
    with a note in the report.
    """
    folder = Path(target)
    with drafting(folder) as draft:
        yield draft
        report["files"] = {name: checksum(draft / name) for name in files_in(draft)}
        earlier = any_report(folder)
        own = {**earlier.get("files", {}), REPORT_FILE: checksum(folder / REPORT_FILE) if earlier else ""}
        kept = in_the_way(draft, own)
        notes = [
            f"{name} was not as mreps wrote it, and has been kept as {new}." for name, new in kept.items()
        ]
        report["notes"] = [*report.get("notes", ()), *notes]
        write_json(draft / REPORT_FILE, report)
        publish(draft, kept, own, last=REPORT_FILE)
