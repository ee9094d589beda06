"""Offscreen slice and 3D views, drawn and driven by Slicer's own displayable managers."""

import types
from collections.abc import Sequence
from typing import Any

import slicer
import vtk
from PySide6.QtGui import QImage
from vtk.util.numpy_support import vtk_to_numpy

SIZE, ARROW = 420, 0


class _View:
    def __init__(self, node: Any, factory: Any, style: Any, managers: str) -> None:
        self._node, self._style = node, style
        self._renderer, self._window = vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.SetSize(SIZE, SIZE)
        self._window.AddRenderer(self._renderer)
        self._mouse = vtk.vtkGenericRenderWindowInteractor()
        self._mouse.SetRenderWindow(self._window)
        self._mouse.SetInteractorStyle(vtk.vtkInteractorStyleUser())
        for name in managers.split():
            full = "vtkMRML" + name.replace("*", "DisplayableManager")
            if not factory.IsDisplayableManagerRegistered(full):
                factory.RegisterDisplayableManager(full)
        self._managers = slicer.vtkMRMLDisplayableManagerGroup()
        self._managers.Initialize(factory, self._renderer)
        self._managers.SetMRMLDisplayableNode(node)
        style.SetDisplayableManagers(self._managers)
        style.SetInteractor(self._mouse)

    def _picture(self) -> QImage:
        self._window.Render()
        grabber = vtk.vtkWindowToImageFilter(input=self._window, read_front_buffer=False)
        grabber.Update()
        pixels = vtk_to_numpy(grabber.GetOutput().GetPointData().GetScalars())
        rows = pixels.reshape(SIZE, SIZE, 3)[::-1].tobytes()
        return QImage(rows, SIZE, SIZE, 3 * SIZE, QImage.Format.Format_RGB888).copy()


class SliceWidget(_View):
    _cursor = _default_cursor = ARROW

    def __init__(self, app_logic: Any, name: str, orientation: str) -> None:
        self._logic = slicer.vtkMRMLSliceLogic()
        self._logic.SetMRMLApplicationLogic(app_logic)
        self._logic.SetMRMLScene(slicer.mrmlScene)
        node = self._logic.AddSliceNode(name)
        node.SetDefaultOrientation(orientation)
        node.SetOrientation(orientation)
        node.SetMappedInLayout(True)
        self._logic.ResizeSliceNode(SIZE, SIZE)
        app_logic.GetSliceLogics().AddItem(self._logic)
        factory = slicer.vtkMRMLSliceViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(app_logic)
        style = slicer.vtkMRMLSliceViewInteractorStyle()
        style.SetSliceLogic(self._logic)
        managers = "ModelSlice* Crosshair* Segmentations*2D Markups* ColorLegend*"
        super().__init__(node, factory, style, managers)
        self._image = vtk.vtkActor2D(mapper=vtk.vtkImageMapper(color_window=255, color_level=127.5))
        self._image.SetLayerNumber(-1)
        self._renderer.AddViewProp(self._image)
        self._renderer.GetActiveCamera().ParallelProjectionOn()

    def sliceLogic(self) -> Any:
        return self._logic

    def mrmlSliceNode(self) -> Any:
        return self._node

    def _picture(self) -> QImage:
        source = self._logic.GetImageDataConnection()
        self._image.GetMapper().SetInputConnection(source)
        self._image.SetVisibility(source is not None)
        return super()._picture()

    def sliceView(self) -> Any:
        return types.SimpleNamespace(
            interactor=lambda: self._mouse,
            setViewCursor=lambda cursor: setattr(self, "_cursor", cursor.shape()),
            unsetViewCursor=lambda: setattr(self, "_cursor", ARROW),
            setDefaultViewCursor=lambda cursor: setattr(self, "_default_cursor", cursor.shape()),
        )

    def _act(self, ras: Sequence[float], *events: str) -> None:
        """Put the mouse on the pixel nearest to a point, and send these events."""
        to_screen = vtk.vtkMatrix4x4()
        vtk.vtkMatrix4x4.Invert(self._node.GetXYToRAS(), to_screen)
        x, y, _, _ = to_screen.MultiplyPoint([*ras, 1.0])
        self._mouse.SetEventInformation(round(x), round(y))
        self._cursor = self._default_cursor  # Slicer asks for that at every move over no widget
        for event in ("MouseMove", *events):
            self._mouse.InvokeEvent(f"{event}Event")


class ThreeDWidget(_View):
    def __init__(self, app_logic: Any) -> None:
        self._logic = slicer.vtkMRMLViewLogic()
        self._logic.SetMRMLScene(slicer.mrmlScene)
        node = self._logic.AddViewNode("1")
        node.SetMappedInLayout(True)
        factory = slicer.vtkMRMLThreeDViewDisplayableManagerFactory.GetInstance()
        factory.SetMRMLApplicationLogic(app_logic)
        managers = "Camera* View* Model* Segmentations*3D Markups* ColorLegend*"
        super().__init__(node, factory, slicer.vtkMRMLThreeDViewInteractorStyle(), managers)

    def mrmlViewNode(self) -> Any:
        return self._node


class LayoutManager:
    def __init__(self, app_logic: Any) -> None:
        planes = {"Red": "Axial", "Green": "Coronal", "Yellow": "Sagittal"}
        self._slices = {name: SliceWidget(app_logic, name, plane) for name, plane in planes.items()}
        self._three_d = ThreeDWidget(app_logic)
        self.mrmlSliceLogics = app_logic.GetSliceLogics

    def sliceViewNames(self) -> tuple[str, ...]:
        return tuple(self._slices)

    def sliceWidget(self, name: str) -> SliceWidget | None:
        return self._slices.get(name)

    def threeDWidget(self, index: int) -> ThreeDWidget | None:
        return self._three_d if index == 0 else None

    def resetSliceViews(self) -> None:
        for widget in self._slices.values():
            widget.sliceLogic().FitSliceToBackground()

    def resetThreeDViews(self) -> None:
        self._three_d._renderer.ResetCamera()
