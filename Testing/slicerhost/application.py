"""`slicer.app`, `slicer.mrmlScene` and the built-in module logics."""

import os
import sys
import types
from pathlib import Path
from typing import Any

import slicer
import vtk
from PySide6 import QtCore, QtWidgets

from . import errors, modules, namespaces, scripted
from .pythonqt import wrap, wrap_class
from .views import LayoutManager

LOGICS = {
    "Colors": "vtkSlicerColorLogic",
    "Terminologies": "vtkSlicerTerminologiesModuleLogic",
    "SubjectHierarchy": "vtkSlicerSubjectHierarchyModuleLogic",
    "Volumes": "vtkSlicerVolumesLogic",
    "Models": "vtkSlicerModelsLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
}


class qSlicerApplication(QtWidgets.QApplication):
    startupCompleted = QtCore.Signal()
    _temporary = ""
    _logic: Any = None
    _layout: Any = None
    _window: Any = None
    temporaryPath = QtCore.Property(str, lambda self: self._temporary)
    cachePath = QtCore.Property(str, lambda self: f"{self._temporary}/cache")
    defaultScenePath = QtCore.Property(str, lambda self: f"{self._temporary}/Documents")

    def applicationLogic(self) -> Any:
        return self._logic

    def layoutManager(self) -> Any:
        return self._layout

    def moduleManager(self) -> Any:
        return types.SimpleNamespace(module=lambda n: getattr(slicer.modules, n.lower(), None))

    def testingEnabled(self) -> bool:
        return True  # slicer.util then logs its message boxes instead of opening them

    def pauseRender(self) -> None:
        pass

    def resumeRender(self) -> None:
        pass


def _write_colour_tables(folder: Path) -> None:
    """The wheel has no colour files; label maps and segments need these two, in any colours."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{i} c{i} {i * 97 % 256} {i * 173 % 256} {i * 59 % 256} 255" for i in range(1, 256)]
    for name in ("GenericAnatomyColors.txt", "GenericColors.txt"):
        (folder / name).write_text("\n".join(["0 Background 0 0 0 0", *rows, ""]))


def _write_launcher(folder: Path) -> None:
    """Like the real PythonSlicer, this is on PATH and runs Python as its child, with Slicer's packages."""
    launcher, hooks = folder / "PythonSlicer", Path(__file__).with_name("launcher")
    launcher.write_text(f'#!/bin/sh\nPYTHONPATH="{hooks}:{hooks.parents[1]}" "{sys.executable}" "$@"\n')
    launcher.chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def start(temporary: Path) -> None:
    """Once per process."""
    _write_launcher(temporary)
    errors.install()
    app = qSlicerApplication([])
    app.setApplicationName("Slicer")
    app._temporary = str(temporary)
    settings = QtCore.QSettings
    settings.setPath(settings.Format.NativeFormat, settings.Scope.UserScope, app._temporary)
    namespaces.install()
    sys.modules["slicer.ScriptedLoadableModule"] = slicer.ScriptedLoadableModule = scripted
    slicer.qSlicerScriptedLoadableModule = modules.Module
    frame_class = modules.qSlicerScriptedLoadableModuleWidget
    slicer.qSlicerScriptedLoadableModuleWidget = wrap_class(frame_class)
    slicer.app, slicer.modules = wrap(app), types.SimpleNamespace()
    scene = slicer.mrmlScene = slicer.vtkMRMLScene()
    cache, io_manager = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(temporary / "cache"))  # scene bundles unpack here
    io_manager.SetCacheManager(cache)
    scene.SetDataIOManager(io_manager)
    app._logic = slicer.vtkSlicerApplicationLogic()
    app._logic.SetHomeDirectory(app._temporary)
    app._logic.SetShareDirectory("share")
    _write_colour_tables(temporary / "share" / "ColorFiles")
    app._logic.SetTemporaryPath(app._temporary)
    app._logic.SetMRMLScene(scene)
    app._logic.SetSliceLogics(vtk.vtkCollection())
    scene.AddNode(slicer.vtkMRMLCrosshairNode())
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    for name, class_name in LOGICS.items():
        logic = getattr(slicer, class_name)()
        logic.SetMRMLApplicationLogic(app._logic)
        app._logic.SetModuleLogic(name, logic)
        logic.SetMRMLScene(scene)
        setattr(slicer.modules, name.lower(), types.SimpleNamespace(logic=lambda made=logic: made))
    # Desktop Slicer merges a loaded scene's subject hierarchy with its own at once.
    merge = slicer.vtkMRMLSubjectHierarchyNode.ResolveSubjectHierarchy
    scene.AddObserver(scene.EndBatchProcessEvent, lambda *_: merge(scene))
    app._logic.SetColorLogic(slicer.modules.colors.logic())
    app._layout = LayoutManager(app._logic)
    app._window = modules.qSlicerMainWindow()
    app._window.show()
    app._window.activateWindow()
    assert not [e for e in errors.take() if "vtkSlicerTerminologies" not in e]  # files not shipped
