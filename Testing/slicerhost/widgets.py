"""Stand-ins for Slicer's and CTK's widgets. Public names must exist in api.json."""

import re
from fnmatch import fnmatchcase
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import Property, Qt, Signal

_NUMBERS = ("value", "minimum", "maximum", "singleStep")


def _setting(kind: Any, default: Any) -> Any:
    """A stored Qt property; writing it refreshes the widget."""
    key = object()

    def write(widget: Any, value: Any) -> None:
        widget._settings[key] = value
        widget._refresh()

    return Property(kind, lambda widget: widget._settings.get(key, default), write)


def _boxed(kind: Any, name: str) -> Any:
    """A Qt property that the widget's spin box holds."""

    def write(widget: Any, value: Any) -> None:
        widget._box.setProperty(name, value)
        widget._refresh()

    return Property(kind, lambda widget: widget._box.property(name), write)


class _Composite(QtWidgets.QWidget):
    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self._settings: dict[object, Any] = {}

    def _holds(self, child: Any) -> Any:
        row = self.layout() or QtWidgets.QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(child)
        return child

    def _refresh(self, *_: Any) -> None:
        pass


class qMRMLWidget(_Composite):
    mrmlSceneChanged = Signal(object)
    _scene: Any = None

    def mrmlScene(self) -> Any:
        return self._scene

    def setMRMLScene(self, scene: Any) -> None:
        if scene is not self._scene:
            self._scene = scene
            self.mrmlSceneChanged.emit(scene)


class qMRMLNodeComboBox(_Composite):
    currentNodeChanged = Signal(object)
    currentNodeIDChanged = Signal(str)
    nodeTypes = _setting("QStringList", [])
    noneEnabled, showHidden = _setting(bool, False), _setting(bool, False)
    showChildNodeTypes = _setting(bool, True)
    addEnabled, removeEnabled = _setting(bool, True), _setting(bool, True)  # stored only
    renameEnabled, noneDisplay = _setting(bool, False), _setting(str, "None")

    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self._scene: Any = None
        self._tags: list[int] = []
        self._announced = ""
        self._box = self._holds(QtWidgets.QComboBox())
        self._box.setSizeAdjustPolicy(self._box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._box.currentIndexChanged.connect(self._announce)
        self.setEnabled(False)

    def setMRMLScene(self, scene: Any) -> None:
        if scene is not None and scene is not self._scene:
            events = (scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent)
            self._tags = [scene.AddObserver(event, self._refresh) for event in events]
        while scene is None and self._tags:
            self._scene.RemoveObserver(self._tags.pop())
        self._scene = scene
        self.setEnabled(scene is not None)
        self._refresh()

    def currentNode(self) -> Any:
        return self._scene.GetNodeByID(self.currentNodeID) if self._scene else None

    def setCurrentNode(self, node: Any) -> None:
        self.setCurrentNodeID(node.GetID() if node else "")

    def setCurrentNodeID(self, node_id: str) -> None:
        self._box.setCurrentIndex(max(self._box.findData(node_id), 0 if self.noneEnabled else -1))

    currentNodeID = Property(str, lambda self: self._box.currentData() or "", setCurrentNodeID)

    def _listed(self) -> list[Any]:
        kinds, children, hidden = self.nodeTypes, self.showChildNodeTypes, self.showHidden
        nodes = self._scene.GetNodes() if self._scene else ()
        of_kind = [n for n in nodes if (any(map(n.IsA, kinds)) if children else n.GetClassName() in kinds)]
        return [node for node in of_kind if hidden or not node.GetHideFromEditors()]

    def _refresh(self, *_: Any) -> None:
        self._box.blockSignals(True)
        self._box.clear()
        if self.noneEnabled:
            self._box.addItem(self.noneDisplay, "")
        for node in self._listed():
            self._box.addItem(node.GetName(), node.GetID())
        self._box.setCurrentIndex(max(self._box.findData(self._announced), 0))
        self._box.blockSignals(False)
        self._announce()

    def _announce(self, *_: Any) -> None:
        if self.currentNodeID != self._announced:
            self._announced = str(self.currentNodeID)
            self.currentNodeChanged.emit(self.currentNode())
            self.currentNodeIDChanged.emit(self._announced)


class ctkCollapsibleButton(QtWidgets.QWidget):
    contentsCollapsed = Signal(bool)
    _HEAD = 26

    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self._collapsed, self._text = False, ""
        self._head = QtWidgets.QPushButton(self)
        self._head.setStyleSheet("text-align: left; padding-left: 6px")
        self._head.clicked.connect(lambda: self._collapse(not self._collapsed))
        self.setContentsMargins(0, self._HEAD, 0, 0)

    def resizeEvent(self, event: Any) -> None:
        self._head.resize(self.width(), self._HEAD)

    def _name(self, text: str) -> None:
        self._text = text
        self._head.setText(("▸ " if self._collapsed else "▾ ") + text)

    def _collapse(self, collapsed: bool) -> None:
        self._collapsed = collapsed
        self.setMinimumHeight(self._HEAD if collapsed else 0)
        self.setMaximumHeight(self._HEAD if collapsed else 16777215)
        self._name(self._text)
        self.contentsCollapsed.emit(collapsed)

    text = Property(str, lambda self: self._text, _name)
    collapsed = Property(bool, lambda self: self._collapsed, _collapse)


class ctkPathLineEdit(_Composite):
    """As in CTK, only a path that suits the name filters is announced; and the line edit is a new one
    whenever the history button comes or goes."""

    currentPathChanged = Signal(str)
    Dirs, Files, Writable, AdjustToMinimumContentsLength = 1, 2, 32, 2
    filters, nameFilters, sizeAdjustPolicy = _setting(int, 7), _setting("QStringList", []), _setting(int, 1)

    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self._edit, self._history = self._holds(QtWidgets.QLineEdit()), True
        self._holds(QtWidgets.QToolButton(text="..."))
        self._edit.textChanged.connect(self._announce)

    def _announce(self, path: str) -> None:
        patterns = re.findall(r"\*[^ )]*", " ".join(self.nameFilters)) or ["*"]
        if any(fnmatchcase(path, pattern) for pattern in patterns):
            self.currentPathChanged.emit(path)

    def _show_history(self, shown: bool) -> None:
        old, self._edit, self._history = self._edit, QtWidgets.QLineEdit(self._edit.text()), shown
        self.layout().replaceWidget(old, self._edit)
        old.setParent(None)
        self._edit.textChanged.connect(self._announce)

    def setCurrentPath(self, path: str) -> None:
        self._edit.setText(path)

    currentPath = Property(str, lambda self: self._edit.text(), setCurrentPath)
    showHistoryButton = Property(bool, lambda self: self._history, _show_history)


class ctkSliderWidget(_Composite):
    valueChanged = Signal(float)

    def __init__(self, parent: Any = None) -> None:
        super().__init__(parent)
        self._slider = self._holds(QtWidgets.QSlider(Qt.Orientation.Horizontal))
        self._box = self._holds(QtWidgets.QDoubleSpinBox())
        self._box.valueChanged.connect(self._refresh)
        self._box.valueChanged.connect(self.valueChanged)

    def _refresh(self, *_: Any) -> None:
        self._slider.setRange(round(100 * self._box.minimum()), round(100 * self._box.maximum()))
        self._slider.setValue(round(100 * self._box.value()))

    value, minimum, maximum, singleStep = (_boxed(float, name) for name in _NUMBERS)
    decimals, suffix = _boxed(int, "decimals"), _boxed(str, "suffix")


STAND_INS: dict[str, type] = {
    name: value for name, value in list(globals().items()) if name.startswith(("qMRML", "ctk"))
}
