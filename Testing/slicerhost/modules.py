"""Load a scripted module from its file and take its panel through Slicer's life cycle."""

import importlib.util
import sys
import types
from pathlib import Path
from typing import Any

import slicer
from PySide6 import QtCore, QtWidgets

from .pythonqt import unwrap, wrap
from .widgets import qMRMLWidget


class qSlicerScriptedLoadableModuleWidget(qMRMLWidget):
    _entered = False
    _panel: Any = None
    isEntered = QtCore.Property(bool, lambda self: self._entered)

    def self(self) -> Any:
        return self._panel

    def reload(self) -> None:
        """Make the module's widget and set it up. As in Slicer, it is not entered, even if the frame is."""
        name = self.objectName()
        self._panel = getattr(sys.modules[name], f"{name}Widget")(wrap(self))
        setattr(slicer.modules, f"{name}Widget", self._panel)
        self._panel.setup()

    def enter(self) -> None:
        self._entered = True
        getattr(self._panel, "enter", lambda: None)()

    def exit(self) -> None:
        self._entered = False
        getattr(self._panel, "exit", lambda: None)()


class Module:
    """`slicer.modules.<name>`; the slots refuse misspelt metadata, as Slicer does."""

    __slots__ = (
        *("name", "path", "title", "categories", "dependencies", "contributors", "helpText"),
        *("acknowledgementText", "icon", "hidden", "_source", "_frame"),
    )

    def __init__(self, path: Path) -> None:
        self.name, self.path = path.stem, str(path)
        self._frame: Any = None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        spec = importlib.util.spec_from_file_location(self.name, path)
        assert spec and spec.loader
        self._source = sys.modules[self.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._source)
        setattr(slicer.modules, f"{self.name}Instance", getattr(self._source, self.name)(self))
        setattr(slicer.modules, self.name.lower(), self)

    def widgetRepresentation(self) -> Any:
        if self._frame is None:
            self._frame = qSlicerScriptedLoadableModuleWidget()
            QtWidgets.QVBoxLayout(self._frame).setContentsMargins(0, 0, 0, 0)
            self._frame.setObjectName(self.name)
            self._frame.reload()
            self._frame.setMRMLScene(slicer.mrmlScene)  # after setup(), as in Slicer
        return wrap(self._frame)


class qSlicerMainWindow(QtWidgets.QWidget):
    """Holds the panels and shows one at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("qSlicerMainWindow")
        QtWidgets.QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)
        self._current: Any = None
        self._selected = ""

    def moduleSelector(self) -> Any:
        return types.SimpleNamespace(selectModule=self._select, selectedModule=self._selected)

    def _select(self, name: str) -> None:
        """Leave the present panel and enter the named one, if the host has it."""
        if name == self._selected:
            return
        if self._current is not None:
            self._current.exit()
            self._current.hide()
        module = getattr(slicer.modules, name.lower(), None)
        self._selected, self._current = name, unwrap(module.widgetRepresentation()) if module else None
        if self._current is not None:
            self.layout().addWidget(self._current)
            self._current.show()
            self._current.enter()
