"""The fields of a form: setting them up, reading them, and keeping their choices with the scene."""

import json
from collections.abc import Callable
from typing import Any

import ctk
import slicer

PRIOR_FILES = "M-rep prior (*.mprior)"
_KINDS = {  # class: the property that holds the choice, and the signal of its change
    "qMRMLNodeComboBox": ("currentNodeID", "currentNodeChanged(vtkMRMLNode*)"),
    "ctkPathLineEdit": ("currentPath", "textChanged(QString)"),
    "QComboBox": ("currentIndex", "currentIndexChanged(int)"),
    "QLineEdit": ("text", "textChanged(QString)"),
    "QCheckBox": ("checked", "toggled(bool)"),
    "QDoubleSpinBox": ("value", "valueChanged(double)"),
}


def for_paths(edit: Any, *, files: str = "", saving: bool = False) -> None:
    """Make a ctkPathLineEdit browse for folders, or for such files."""
    kind = ctk.ctkPathLineEdit.Files if files else ctk.ctkPathLineEdit.Dirs
    edit.filters = kind | ctk.ctkPathLineEdit.Writable if saving else kind
    edit.nameFilters = [files] if files else []
    edit.sizeAdjustPolicy = ctk.ctkPathLineEdit.AdjustToMinimumContentsLength
    edit.showHistoryButton = False


def line_edit_of(edit: Any) -> Any:
    """Return a ctkPathLineEdit's line edit, after `for_paths`. The former signals valid paths only."""
    return slicer.util.findChildren(edit, className="QLineEdit")[0]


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


class Settings:
    """Keeps a panel's choices in its parameter node, so that they come back with a saved scene."""

    def __init__(self, parameter_node: Callable[[], Any], changed: Callable[[], None]) -> None:
        self._node, self._changed = parameter_node, changed
        self._kept: list[tuple[Any, str, Any]] = []
        self.stale = True  # until `restore`: nothing is stored, so that a loaded scene keeps its own choices

    def keep(self, *widgets: Any) -> None:
        """Look after these widgets. What they hold now is their default."""
        for widget in widgets:
            name, signal = _KINDS[widget.className()]
            self._kept.append((widget, name, "" if name == "currentNodeID" else getattr(widget, name)))
            (line_edit_of(widget) if name == "currentPath" else widget).connect(signal, self._store)

    def restore(self) -> None:
        """Set the widgets from the node, or to their defaults."""
        node, self.stale = self._node(), True
        for widget, name, default in self._kept:
            if name != "currentNodeID":
                text = node.GetParameter(widget.objectName)
                setattr(widget, name, json.loads(text) if text else default)
            elif (chosen := node.GetNodeReference(widget.objectName)) or widget.noneEnabled:
                widget.setCurrentNode(chosen)
        self.stale = False
        self._store()

    def _store(self) -> None:
        if self.stale:
            return
        node = self._node()
        with slicer.util.NodeModify(node):
            for widget, name, _ in self._kept:
                if name == "currentNodeID":
                    node.SetNodeReferenceID(widget.objectName, widget.currentNodeID or None)
                else:
                    node.SetParameter(widget.objectName, json.dumps(getattr(widget, name)))
        self._changed()
