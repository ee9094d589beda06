"""CSV tables for spreadsheets, and manifests that list cases."""

import csv
import io
import math
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io import limits
from mreps.io.files import Source, reading, write_text
from mreps.io.names import case_name

_FORMULA = re.compile(r"'*(\s*[-=+@]|[\t\r])")
_CHANNEL = re.compile(r"images?([ _:]?\d+|:.+)?")
_COLUMNS = ("case", "image", "labels", "contours", "landmarks", "series")
_SPELLINGS = {"label": "labels", "contour": "contours", "landmark": "landmarks", "cases": "case"}

Lines = list[tuple[int, list[str]]]
"""The rows that are not blank, each with its line's number."""


@dataclass(frozen=True)
class Row:
    """One case of a manifest."""

    case: str
    images: tuple[Path, ...]
    labels: Path | dict[str, Path] | None
    contours: Path | None
    landmarks: Path | None
    series: str | None


def write_csv(target: Source, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a column for each key. Text that a spreadsheet would run as a formula gets an apostrophe."""
    columns, text = list(dict.fromkeys(key for row in rows for key in row)), io.StringIO()
    lines: list[Sequence[object]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    csv.writer(text).writerows([_cell(value) for value in line] for line in lines)
    write_text(target, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:.6g}"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unquoted(cell: str) -> str:
    """Return text without the apostrophe that `write_csv` gave it."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def readings(path: Path) -> dict[str, Lines]:
    """Return a table as each delimiter would split it. Excel saves UTF-8, UTF-16 or Windows-1252."""
    limits.check_count(path, path.stat().st_size, limits.TEXT_BYTES, "bytes")
    data, tables = path.read_bytes(), {}
    try:
        text = data.decode("utf-16" if data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252")
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        tables[delimiter] = [(number, cells) for number, cells in lines if any(cells)]
    return tables


def read_manifest(source: Source) -> tuple[Row, ...]:
    """Read a row for each case. Paths are relative to the manifest; other columns are passed over."""
    path, rows = Path(source), []
    with reading(path, "CSV manifest"):
        columns, lines = _table(path)
    for number, cells in lines:
        if any(cells[len(columns) :]):
            raise InputError(
                f"{path}, line {number}, has more cells than the header. Quote text that has commas."
            )
        row = {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
        rows.append(_row(row, path, f"{path}, line {number},"))
    names = Counter(row.case.casefold() for row in rows)
    if twice := {row.case: None for row in rows if names[row.case.casefold()] > 1}:
        raise InputError(f"{path} has several cases called {listed(twice)}. Name each in a column 'case'.")
    if not rows:
        raise InputError(f"{path} lists no case. Add a row for each under the header.")
    return tuple(rows)


def _column(heading: str) -> str:
    kind, colon, organ = heading.partition(":")
    kind = kind.strip().casefold()
    return _SPELLINGS.get(kind, kind) + colon + organ.strip()


def _holds_files(column: str) -> bool:
    return bool(_CHANNEL.fullmatch(column)) or column.startswith("mask:") or column in _COLUMNS[2:5]


def _table(path: Path) -> tuple[list[str], Lines]:
    """Return the columns and the numbered rows. The header is the first row that names a column of files."""
    tables = []
    for lines in readings(path).values():
        for place, (_, cells) in enumerate(lines):
            columns = [_column(cell) for cell in cells]
            if any(map(_holds_files, columns)):
                tables.append((columns, [line for line in lines[place + 1 :] if line[1] != cells]))
                break
    if not tables:
        raise InputError(f"{path} has no header. Name its columns, from: {listed(_COLUMNS)}, mask:ORGAN.")
    columns, lines = max(tables, key=lambda table: len(table[0]))
    if twice := {c: None for c in columns if (c in _COLUMNS or _holds_files(c)) and columns.count(c) > 1}:
        raise InputError(f"{path} has two columns {listed(twice)}. Call further channels image2, image3...")
    return columns, lines


def _row(row: dict[str, str], manifest: Path, place: str) -> Row:
    files = {
        column: manifest.parent / Path(cell.replace("\\", "/")).expanduser()
        for column, cell in row.items()
        if _holds_files(column)
    }
    channels = sorted(filter(_CHANNEL.fullmatch, files), key=lambda c: int(re.sub(r":.*|\D", "", c) or 0))
    masks = {
        column.removeprefix("mask:"): file for column, file in files.items() if column.startswith("mask:")
    }
    if not files:
        raise InputError(f"{place} names no file. Fill the row in or delete it.")
    if masks and "labels" in files:
        raise InputError(f"{place} has both labels and masks. Keep one of the two.")
    case = row.get("case") or case_name(files[channels[0]] if channels else next(iter(files.values())))
    return Row(
        unquoted(case),
        tuple(files[column] for column in channels),
        masks or files.get("labels"),
        files.get("contours"),
        files.get("landmarks"),
        re.sub(r"^(\d+)\.0$", r"\1", row.get("series", "")) or None,  # as tables of floats write 2
    )
