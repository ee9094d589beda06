"""A case's result folder: where it is, and when it may be written over."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mreps.base.errors import InputError
from mreps.io.dicom.series import Series
from mreps.io.labels.segments import SEGMENTATION_FILE
from mreps.io.names import safe_name
from mreps.io.stored.result_folders import finished_report, read_report
from mreps.workflows.inputs.cases import CaseInputs


def case_folder(out: Path, case: CaseInputs) -> Path:
    """Return the folder for a case's results, which must hold none of its inputs."""
    folder = out / safe_name(case.name)
    for path in _paths([case.image, case.labels, case.contours]):
        if folder.resolve() in (path.resolve(), path.parent.resolve()):
            raise InputError(
                f"The results would be written among the inputs in {folder}. Choose another --out."
            )
    return folder


def finished(folder: Path, key: str) -> bool:
    """Return whether the folder's result is whole, and came from inputs with this fingerprint."""
    return (finished_report(folder) or {}).get("fingerprint") == key


def require_unedited(folder: Path) -> None:
    try:
        edited = read_report(folder).get("edited")
    except InputError:
        return
    if edited:
        raise InputError(f"{folder} holds a result with edits. Choose another --out, or pass --overwrite.")


def require_no_segmentation(folder: Path) -> None:
    if (folder / SEGMENTATION_FILE).exists():
        raise InputError(f"{folder} holds a segmentation, which a fit would replace. Choose another --out.")


def _paths(source: Any) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
    elif isinstance(source, Series):
        yield source.files[0]
    elif isinstance(source, list | Mapping):
        for part in source.values() if isinstance(source, Mapping) else source:
            yield from _paths(part)
