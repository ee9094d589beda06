"""Clicks and drags of the left button in the slice views."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer

from mreps.base.arrays import Array
from mreps.imaging.transforms import apply
from mreps_slicer.scene.markups import mouse_mode_is, stop_placing

_STEP_PIXELS = 3  # a smaller move is a tremor


class Strokes:
    """While on, tells `moved` and then `ended` the points (RAS) of the mouse since it was pressed.

    Slicer itself gives a plain left drag no meaning in a slice view, so no event has to be held back.
    """

    def __init__(self, moved: Callable[[Array], None], ended: Callable[[Array], None]) -> None:
        self._moved, self._ended = moved, ended
        self._observers: list[tuple[Any, int]] = []
        self._points: list[Array] = []
        self._pixel = np.zeros(2)

    def turn(self, on: bool) -> None:
        if on == bool(self._observers):
            return
        self._points = []
        while self._observers:
            interactor, tag = self._observers.pop()
            interactor.RemoveObserver(tag)
        layout = slicer.app.layoutManager()
        for name in layout.sliceViewNames() if layout else ():
            view, node = layout.sliceWidget(name).sliceView(), layout.sliceWidget(name).mrmlSliceNode()
            cursor = qt.QCursor(qt.Qt.CrossCursor if on else qt.Qt.ArrowCursor)
            view.setDefaultViewCursor(cursor)  # to which Slicer returns at every move
            if on:
                view.setViewCursor(cursor)
                for event in ("LeftButtonPressEvent", "MouseMoveEvent", "LeftButtonReleaseEvent"):
                    tag = view.interactor().AddObserver(event, partial(self._on_event, node), 1.0)
                    self._observers.append((view.interactor(), tag))
            else:
                view.unsetViewCursor()
        if on:
            stop_placing()

    def _on_event(self, node: Any, mouse: Any, event: str) -> None:
        pixel = np.array(mouse.GetEventPosition(), float)
        if event == "LeftButtonPressEvent":
            plain = not (mouse.GetShiftKey() or mouse.GetControlKey() or mouse.GetAltKey())
            self._points = []
            if plain and mouse_mode_is("ViewTransform"):
                self._add(node, pixel)
        elif self._points and event == "LeftButtonReleaseEvent":
            if np.abs(pixel - self._pixel).max() > (_STEP_PIXELS if len(self._points) == 1 else 0):
                self._add(node, pixel)
            points, self._points = np.array(self._points), []
            self._ended(points)
        elif self._points and np.abs(pixel - self._pixel).max() > _STEP_PIXELS:
            self._add(node, pixel)
            self._moved(np.array(self._points))

    def _add(self, node: Any, pixel: Array) -> None:
        self._pixel = pixel
        self._points.append(apply(slicer.util.arrayFromVTKMatrix(node.GetXYToRAS()), np.append(pixel, 0)))
