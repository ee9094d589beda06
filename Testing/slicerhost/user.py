"""Acts as the user of the panels: opens modules, clicks, types, drags and looks."""

import shutil
import sys
import time
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import slicer
from PySide6 import QtCore, QtGui, QtTest

from . import application, errors, modules, views
from .pythonqt import unwrap
from .widgets import ctkCollapsibleButton

PANEL_WIDTH = 460
SLICERS_KEYS = {*"BFGRTV[]{}", "Left", "Right", "Up", "Down", "Shift+V"}  # those of its slice views
LEFT = QtCore.Qt.MouseButton.LeftButton


class User:
    def __init__(self) -> None:
        self._window = unwrap(slicer.app)._window
        self._modules: list[modules.Module] = []

    def load(self, module_file: Path) -> None:
        """Load a module and finish start-up."""
        self._modules.append(modules.Module(module_file))
        unwrap(slicer.app).startupCompleted.emit()
        slicer.app.disconnect("startupCompleted()")

    def open(self, module_file: Path) -> Any:
        """Load a module, enter its panel and return the `<Name>Widget`."""
        self.load(module_file)
        slicer.util.selectModule(module_file.stem)
        for shortcut in self._window.findChildren(QtGui.QShortcut):
            if (keys := shortcut.key().toString()) in SLICERS_KEYS:
                errors.report(f"{keys} is a key of Slicer's slice views")
        return slicer.util.getModuleWidget(module_file.stem)

    def quit(self) -> None:
        """Close the scene while the panels are open, and then unload them."""
        slicer.mrmlScene.Clear()
        self._window._select("")
        for module in self._modules:
            delattr(slicer.modules, module.name.lower())
            if frame := module._frame:
                frame.self().cleanup()
                self._window.layout().removeWidget(frame)
                for widget in frame.findChildren(QtCore.QObject):
                    widget.blockSignals(True)
                    getattr(widget, "setMRMLScene", lambda scene: None)(None)

    def restart(self) -> None:
        """Do to the files what a new start may do: Slicer prunes its cache."""
        shutil.rmtree(slicer.app.cachePath)
        Path(slicer.app.cachePath).mkdir()

    def cursor(self, view: str) -> int:
        return slicer.app.layoutManager().sliceWidget(view)._cursor

    def reach(self, widget: Any) -> Any:
        """Unfold the section that holds a widget, and check that it can be used."""
        parent = target = unwrap(widget)
        while parent := parent.parentWidget():
            if isinstance(parent, ctkCollapsibleButton):
                parent.setProperty("collapsed", False)
        slicer.app.processEvents()
        assert widget.visible and widget.enabled, f"a user cannot use {widget.name}: {widget.toolTip}"
        return target

    def click(self, button: Any) -> None:
        target = self.reach(button)
        QtTest.QTest.mouseClick(target, LEFT, pos=QtCore.QPoint(8, target.height() // 2))

    def choose(self, combo: Any, text: str) -> None:
        target = self.reach(combo)
        assert target.findText(text) >= 0, f"{combo.name} does not offer {text}"
        target.setCurrentIndex(target.findText(text))
        slicer.app.processEvents()

    def click_row(self, table: Any, row: int) -> None:
        target = self.reach(table)
        item = target.item(row, target.columnCount() - 1)
        target.scrollToItem(item)
        QtTest.QTest.mouseClick(target.viewport(), LEFT, pos=target.visualItemRect(item).center())

    def click_heading(self, table: Any, column: int) -> None:
        header = self.reach(table).horizontalHeader()
        middle = header.sectionViewportPosition(column) + header.sectionSize(column) // 2
        QtTest.QTest.mouseClick(header.viewport(), LEFT, pos=QtCore.QPoint(middle, 5))

    def press(self, keys: str) -> None:
        slicer.app.processEvents()
        QtTest.QTest.keySequence(self._window, QtGui.QKeySequence(keys))

    def click_slice(self, view: str, ras: Sequence[float], button: str = "Left") -> None:
        self.mouse(view, ras, f"{button}ButtonPress", f"{button}ButtonRelease")

    def mouse(self, view: str, ras: Sequence[float], *events: str) -> None:
        """Move the mouse to a point of a slice view, and send events such as LeftButtonPress."""
        slicer.app.layoutManager().sliceWidget(view)._act(ras, *events)
        slicer.app.processEvents()

    def drop(self, path: Path) -> list[Any]:
        """Drop a file on the window; return the nodes that a module's file reader made of it."""
        for module in self._modules:
            parent = types.SimpleNamespace(loadedNodes=[], messages=slicer.vtkMRMLMessageCollection())
            parent.userMessages = lambda messages=parent.messages: messages
            reader = getattr(sys.modules[module.name], f"{module.name}FileReader", lambda _: None)(parent)
            if reader and reader.canLoadFileConfidence(str(path)) > 0.6:
                if not reader.load({"fileName": str(path)}):
                    raise RuntimeError(parent.messages.GetAllMessagesAsString())
                return [slicer.mrmlScene.GetNodeByID(key) for key in parent.loadedNodes]
        return []

    def wait_until(self, done: Callable[[], object], seconds: float = 600) -> None:
        deadline = time.monotonic() + seconds
        while not done():
            assert time.monotonic() < deadline, "timed out"
            QtTest.QTest.qWait(2)

    def screenshot(self, path: Path, names: Sequence[str] = ("Red", "3D", "Green", "Yellow")) -> None:
        """Save the panel beside the views, two to a column."""
        layout, size, columns = slicer.app.layoutManager(), views.SIZE, (len(names) + 1) // 2
        for _ in range(3):  # wrapped labels and nested layouts settle in turn
            slicer.app.processEvents()
            self._window.resize(PANEL_WIDTH, min(len(names), 2) * size)
        panel = self._window.grab()
        sheet = QtGui.QPixmap(panel.width() + columns * size, panel.height())
        sheet.fill(self._window.palette().window().color())
        with QtGui.QPainter(sheet) as painter:
            painter.drawPixmap(0, 0, panel)
            for place, name in enumerate(names):
                view = layout.sliceWidget(name) or layout.threeDWidget(0)
                row, column = divmod(place, columns)
                painter.drawImage(panel.width() + column * size, row * size, view._picture())
        assert sheet.save(str(path))


@contextmanager
def session() -> Iterator[User]:
    """Start the host for a script. Whatever Slicer would only have logged is raised at the end."""
    with TemporaryDirectory() as folder:
        application.start(Path(folder))
        user = User()
        try:
            yield user
        finally:
            user.quit()
            sys.excepthook = sys.__excepthook__
    if failures := errors.take():
        raise RuntimeError("\n".join(failures))
