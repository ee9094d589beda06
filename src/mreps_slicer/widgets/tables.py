"""A sortable table whose rows stand for keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import qt

Cell = str | float | int


@dataclass(frozen=True)
class Row:
    key: Any
    cells: Sequence[Cell]  # numbers sort as numbers
    tip: str = ""
    faint: bool = False


class Table:
    """Drives a QTableWidget. `picked` hears the key of a row that the user, or `step`, selects."""

    def __init__(
        self, widget: Any, headings: Sequence[str], picked: Callable[[Any], object], *, wide: int = 0
    ) -> None:
        self._widget, self._picked = widget, picked
        self._rows: list[Row] = []
        self._filling = False
        widget.setColumnCount(len(headings))
        widget.setHorizontalHeaderLabels(list(headings))
        widget.verticalHeader().hide()
        widget.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        header = widget.horizontalHeader()
        header.setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        header.setSectionResizeMode(wide, qt.QHeaderView.Stretch)
        header.setHighlightSections(False)
        header.setSortIndicator(-1, qt.Qt.AscendingOrder)  # the order given, until a heading is clicked
        widget.connect("itemSelectionChanged()", self._on_selection)

    @property
    def keys(self) -> list[Any]:
        """The rows' keys, in the order shown."""
        return [self._key_at(line) for line in range(self._widget.rowCount)]

    @property
    def current(self) -> Any:
        chosen = self._widget.selectedItems()
        return self._key_at(chosen[0].row()) if chosen else None

    def fill(self, rows: Sequence[Row]) -> None:
        """Show these rows; the selected key stays selected. Nothing is picked."""
        if list(rows) == self._rows:
            return
        widget, current, sorting = self._widget, self.current, self._widget.sortingEnabled
        self._filling = True
        widget.setSortingEnabled(False)
        widget.setRowCount(0)
        widget.setRowCount(len(rows))
        self._rows = list(rows)
        for line, row in enumerate(rows):
            for column, cell in enumerate(row.cells):
                item = qt.QTableWidgetItem()
                item.setData(qt.Qt.DisplayRole, cell)
                item.setData(qt.Qt.UserRole, line)
                item.setToolTip(f"<p>{escape(row.tip)}</p>" if row.tip else "")
                if row.faint:
                    item.setData(qt.Qt.ForegroundRole, qt.QColor(150, 150, 150))
                widget.setItem(line, column, item)
        widget.setSortingEnabled(sorting)
        if current in self.keys:
            widget.selectRow(self.keys.index(current))
        self._filling = False

    def fit_rows(self, most: int) -> None:
        """Be as tall as the rows, or as so many of them."""
        widget = self._widget
        rows = sum(map(widget.rowHeight, range(min(widget.rowCount, most))))
        widget.setFixedHeight(widget.horizontalHeader().height + rows + 2 * widget.frameWidth)

    def step(self, by: int) -> None:
        """Pick the next or the previous row, round the ends; the first or last if none is selected."""
        keys = self.keys
        if keys:
            self.pick(
                keys[min(by, 0) if self.current is None else (keys.index(self.current) + by) % len(keys)]
            )

    def pick(self, key: Any) -> None:
        if key == self.current:
            self._picked(key)
        else:
            self._widget.selectRow(self.keys.index(key))

    def _key_at(self, line: int) -> Any:
        return self._rows[self._widget.item(line, 0).data(qt.Qt.UserRole)].key

    def _on_selection(self) -> None:
        if not self._filling and self.current is not None:
            self._picked(self.current)
