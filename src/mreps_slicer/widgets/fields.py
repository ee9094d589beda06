"""Setting up and reading path edits, combo boxes and line edits."""

from typing import Any

import ctk

PRIOR_FILES = "M-rep prior (*.mprior)"


def for_paths(edit: Any, *, files: str = "", saving: bool = False) -> None:
    """Make a ctkPathLineEdit browse for folders, or for such files."""
    kind = ctk.ctkPathLineEdit.Files if files else ctk.ctkPathLineEdit.Dirs
    edit.filters = kind | ctk.ctkPathLineEdit.Writable if saving else kind
    edit.nameFilters = [files] if files else []
    edit.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
    edit.showHistoryButton = False


def set_items(combo: Any, items: list[str]) -> bool:
    """Give a QComboBox these items, silently, and keep its choice if it can; return whether they are new."""
    new = [combo.itemText(index) for index in range(combo.count)] != items
    if new:
        chosen, blocked = combo.currentText, combo.blockSignals(True)
        combo.clear()
        combo.addItems(items)
        if chosen in items:
            combo.setCurrentIndex(items.index(chosen))
        combo.blockSignals(blocked)
    return new


def listed_in(edit: Any) -> list[str]:
    """Return what a QLineEdit lists between commas."""
    return [name.strip() for name in edit.text.split(",") if name.strip()]
