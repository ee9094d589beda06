"""A spreadsheet of what is known of each case, as people save it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mreps.base.errors import InputError
from mreps.base.words import listed
from mreps.io.files import Note, Source, existing, reading
from mreps.io.names import without_ending
from mreps.io.tables import Lines, readings, unquoted

_EMPTY = {"", "-", "?", ".", "na", "n/a", "#n/a", "nan", "null", "unknown", "missing"}
_NAMING = ("case", "id", "subject", "participant_id", "patient", "name")
_POINT = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_SWAPPED = str.maketrans(",.", ".,")


@dataclass(frozen=True, eq=False)
class Sheet:
    """The cells of some columns, by case."""

    name: str  # for messages
    columns: dict[str, dict[str, str]]
    decimal_comma: bool = False  # whether 1,234 is a little over one

    @classmethod
    def of(
        cls,
        values: Mapping[str, Mapping[str, object]],
        terms: Sequence[str],
        cases: Sequence[str],
        note: Note,
    ) -> "Sheet":
        """Take {case: {column: value}}."""
        names = list(dict.fromkeys(column for row in values.values() for column in row))
        rows: list[Sequence[object]] = [["case", *names]]
        rows += [[case, *(row.get(name) for name in names)] for case, row in values.items()]
        cells = [["" if cell is None else str(cell).strip() for cell in row] for row in rows]
        return _sheet("The covariates table", {",": list(enumerate(cells))}, terms, cases, note)

    def values(self, cases: Sequence[str]) -> dict[str, list[float] | list[str]]:
        """Return each column for these cases: as numbers, or else as the names of groups."""
        return {term: self._column(term, cases) for term in self.columns}

    def _column(self, term: str, cases: Sequence[str]) -> list[float] | list[str]:
        cells = {case: self.columns[term][case] for case in cases}
        if empty := [case for case, cell in cells.items() if cell.casefold() in _EMPTY]:
            raise InputError(
                f"{self.name} gives no {term} for {listed(empty, 8)}. "
                "Fill it in, or leave out the column or the case."
            )
        plain = [re.sub(r"[\s'%]", "", cell).replace("\N{MINUS SIGN}", "-") for cell in cells.values()]
        ways = [plain, [cell.translate(_SWAPPED) for cell in plain]][:: -1 if self.decimal_comma else 1]
        for way in ways:
            if all(map(_POINT.fullmatch, way)):
                return [float(cell.replace(",", "")) for cell in way]
        numeric = max(([bool(_POINT.fullmatch(cell)) for cell in way] for way in ways), key=sum)
        if sum(numeric) > len(cells) / 2:
            case = list(cells)[numeric.index(False)]
            raise InputError(
                f"{self.name} has numbers for {term}, but {cells[case]!r} for {case}. "
                "Write them all as numbers of one style, or all as names of groups."
            )
        spellings = {cell.casefold(): cell for cell in reversed(cells.values())}
        return [spellings[cell.casefold()] for cell in cells.values()]


def read_covariates(source: Source, terms: Sequence[str], cases: Sequence[str], note: Note) -> Sheet:
    """Read these columns. The header is the first row that names them all, and every case needs a row."""
    path = existing(source)
    if path.suffix.lower() in (".xls", ".xlsx", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV.")
    with reading(path, "CSV table"):
        tables = readings(path)
    return _sheet(str(path), tables, terms, cases, note)


def _sheet(
    name: str, tables: Mapping[str, Lines], terms: Sequence[str], cases: Sequence[str], note: Note
) -> Sheet:
    delimiter, header, lines = _header(name, tables, terms)
    folded = [cell.casefold() for cell in header]
    if twice := [term for term in terms if folded.count(term.casefold()) > 1]:
        raise InputError(f"{name} has two columns called {listed(twice)}. Rename one.")
    if long := [number for number, cells in lines if any(cells[len(header) :])]:
        raise InputError(
            f"{name}, line {long[0]}, has more cells than the header. Quote cells that have commas."
        )
    rows = [cells + [""] * (len(header) - len(cells)) for _, cells in lines if cells != header]
    places = [folded.index(term.casefold()) for term in terms]
    naming = [at for at in range(len(header)) if at not in places]
    matches = {at: _matches([row[at] for row in rows], cases) for at in naming}
    if not any(any(found.values()) for found in matches.values()):
        raise InputError(f"No column of {name} names the cases, which are {listed(cases, 5)}.")
    key = max(naming, key=lambda at: (sum(map(bool, matches[at].values())), folded[at] in _NAMING))
    found = matches[key]
    spare = [row[key] for at, row in enumerate(rows) if row[key] and [at] not in found.values()]
    if several := [case for case, at in found.items() if len(at) > 1]:
        raise InputError(f"{name} has several rows for {listed(several, 8)}. Keep one for each case.")
    if lacking := [case for case, at in found.items() if not at]:
        others = f" Its rows for {listed(spare, 8)} match no case." if spare else ""
        raise InputError(
            f"{name} has no row for {listed(lacking, 8)}.{others} Give each case a row, by its name."
        )
    if spare:
        note(f"{name} has rows for {listed(spare, 8)}, which are not among the cases. They were left out.")
    columns = {header[at]: {case: unquoted(rows[found[case][0]][at]) for case in cases} for at in places}
    return Sheet(name, columns, delimiter == ";" and any("," in cell for row in rows for cell in row))


def _header(name: str, tables: Mapping[str, Lines], terms: Sequence[str]) -> tuple[str, list[str], Lines]:
    """Return the delimiter, the header and the rows under it."""
    wanted = {term.casefold() for term in terms}
    rows = [
        (delimiter, at, cells) for delimiter, lines in tables.items() for at, (_, cells) in enumerate(lines)
    ]
    if not rows:
        raise InputError(f"{name} is empty. Give it a header, and a row for each case.")

    def named(cells: list[str]) -> set[str]:
        return wanted & {cell.casefold() for cell in cells}

    def worth(row: tuple[str, int, list[str]]) -> tuple[int, int]:
        return len(named(row[2])), sum(map(bool, row[2]))

    delimiter, at, header = max(rows, key=worth)
    if absent := [term for term in terms if term.casefold() not in named(header)]:
        raise InputError(
            f"{name} has no column {listed(absent)}. Its columns are: {listed(filter(None, header))}."
        )
    return delimiter, header, tables[delimiter][at + 1 :]


def _matches(cells: Sequence[str], cases: Sequence[str]) -> dict[str, list[int]]:
    """Return each case's rows. Capitals, a file's ending and leading zeros count only if they must."""
    names, loose = [unquoted(cell) for cell in cells], [_loose(unquoted(cell)) for cell in cells]
    keys = [_loose(case) for case in cases]
    return {
        case: [
            at for at, name in enumerate(names) if name == case or (loose[at] == key and keys.count(key) == 1)
        ]
        for case, key in zip(cases, keys, strict=True)
    }


def _loose(name: str) -> str:
    return re.sub(r"^0+(?=\d+$)", "", without_ending(name).casefold())
