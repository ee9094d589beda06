"""Choosing how to start, drawing the contours, and the Segment button."""

from typing import Any

import qt
import slicer

from mreps.base.choices import Stage
from mreps.io.organs import match_name
from mreps.io.standards import STANDARDS, colours_of
from mreps_slicer.scene import markups, nodes, segments, views
from mreps_slicer.scene.nodes import IMAGE, ORGAN, Node
from mreps_slicer.widgets.fields import line_edit_of, set_items
from mreps_slicer.widgets.panel import Section
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.review import Review
from MRepSegmentationLib.state import AUTOMATIC, CONTOUR, CONTOURS, LABELS, LANDMARKS, PAINTED, State

_PLACES = (("top", "near the top"), ("middle", "through the middle"), ("bottom", "near the bottom"))
_GUIDES = {"bones": "Bones", "landmarks": "The prior's landmarks"}


class StartSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        self._observer: tuple[Any, int] | None = None
        self.ui.organCombo.lineEdit().setPlaceholderText("Name the organ")
        self.ui.organCombo.connect("editTextChanged(QString)", lambda: panel.refresh())
        line_edit_of(self.ui.priorPath).connect("textChanged(QString)", self._suit_prior)
        panel.press(self.ui.drawButton, self._draw)
        panel.press(self.ui.removeContourButton, self._remove_last)
        panel.press(self.ui.paintButton, self._paint)
        panel.press(self.ui.segmentButton, self._segment)
        panel.press(self.ui.checkButton, self._check)
        panel.press(self.ui.startStageButton, lambda: self._segment("start"))

    @property
    def organ(self) -> str:
        """The organ being drawn, spelt as in the prior or in its earlier contours."""
        typed, summary = self.ui.organCombo.currentText.strip(), self.state.summary
        known = list(summary.organs if summary else self.state.curves())
        index = match_name(typed, known) if typed else None
        return typed if index is None else known[index]

    def refresh(self) -> None:
        ui, panel, way = self.ui, self.panel, self.ui.startCombo.currentIndex
        summary, drawn = self.state.summary, len(self.state.curves().get(self.organ, ()))
        ui.contoursFrame.visible, ui.paintedFrame.visible = way == CONTOURS, way in (PAINTED, LABELS)
        ui.paintedSelectorCaption.text = "Labels:" if way == LABELS else "Painted in:"
        ui.paintButton.visible, ui.checkButton.visible = way == PAINTED, way == LABELS
        ui.landmarksFrame.visible = "landmarks" in self.state.marks()
        guide = _GUIDES.get(summary.alignment if summary else "bones", "The image")
        ui.startCombo.setItemText(AUTOMATIC, f"{guide} (no drawing)")
        self._offer_organs()
        ui.drawButton.text = "Add contour" if drawn >= len(_PLACES) else "Draw contours"
        panel.allow(ui.drawButton, self._cannot_draw())
        panel.allow(ui.removeContourButton, None if drawn else "This organ has no contour yet.")
        panel.allow(ui.paintButton, None if self.state.image else "Load an image first.")
        for button in ui.segmentButton, ui.checkButton, ui.startStageButton:
            panel.allow(button, panel.busy or self.state.obstacle())
        ui.hintLabel.text = self._instruction(drawn) if self.state.drawing else self.state.obstacle() or ""
        ui.hintLabel.visible = bool(ui.hintLabel.text)

    def follow(self, image: Node) -> None:
        """Hide the contours of other images."""
        self._stop_drawing()
        for curve in nodes.with_role(CONTOUR):
            curve.SetDisplayVisibility(curve.GetNodeReference(IMAGE) is image and not self.state.review)

    def _segment(self, until: Stage = "voxel") -> None:
        self._stop_drawing()
        self.panel.run(self.logic.segment(self.state.choices(), until), self._on_segmented)

    def _check(self) -> None:
        self.panel.run(self.logic.check(self.state.choices()), self._on_segmented)

    def _stop_drawing(self) -> Node:
        """Leave placing mode. Return the curve in hand if it is a contour; if not, it is removed."""
        curve, self.state.drawing = self.state.drawing, None
        if self._observer:
            self._observer[0].RemoveObserver(self._observer[1])
            self._observer = None
            if markups.is_placing(curve):
                markups.stop_placing()
        if nodes.in_scene(curve) and curve.GetNumberOfDefinedControlPoints() >= 3:
            return curve
        nodes.remove(curve)
        return None

    def _offer_organs(self) -> None:
        summary, combo = self.state.summary, self.ui.organCombo
        typed = combo.currentText
        usual = [*self.state.curves(), *(standard.title.lower() for standard in STANDARDS)]
        items = list(summary.organs if summary else dict.fromkeys(usual))
        blocked = combo.blockSignals(True)
        if set_items(combo, items) and summary is None:
            combo.setEditText(typed or next(iter(self.state.curves()), ""))
        combo.blockSignals(blocked)

    def _cannot_draw(self) -> str | None:
        summary = self.state.summary
        if self.state.image is None:
            return "Load an image first."
        if summary and self.organ not in summary.organs:
            return "Choose one of the prior's organs."
        return None if self.organ else "Name the organ first."

    def _instruction(self, drawn: int) -> str:
        how = "Click round its edge, then right-click."
        if drawn >= len(_PLACES):
            return f"Go to any slice of the {self.organ}, in any view. {how}"
        return f"Contour {drawn + 1} of 3: scroll to a slice {_PLACES[drawn][1]} of the {self.organ}. {how}"

    def _draw(self) -> None:
        self._stop_drawing()
        self.state.take_mouse(self._stop_drawing)
        image, organ = self.state.image, self.organ
        views.show_image(image)
        earlier = self.state.curves().get(organ, [])
        for curve in earlier:
            curve.SetDisplayVisibility(True)
        place = _PLACES[len(earlier)][0] if len(earlier) < len(_PLACES) else len(earlier) + 1
        self.state.drawing = markups.add_markup("ClosedCurve", f"{organ} {place}", CONTOUR, image, organ)
        self.state.drawing.GetDisplayNode().SetSelectedColor(
            *colours_of(dict.fromkeys([*self.state.curves(), organ]))[organ]
        )
        markups.start_placing(self.state.drawing)
        mouse = slicer.app.applicationLogic().GetInteractionNode()
        curve = self.state.drawing  # Slicer is still handling the click that ended it, so go on after that
        self._observer = (
            mouse,
            mouse.AddObserver(
                mouse.InteractionModeChangedEvent,
                lambda *_: qt.QTimer.singleShot(0, lambda: self._on_closed(curve)),
            ),
        )
        self.panel.say("")
        self.panel.refresh()

    def _on_closed(self, curve: Node) -> None:
        if curve is not self.state.drawing or markups.is_placing(curve):
            return
        if self._stop_drawing():
            organ = curve.GetAttribute(ORGAN)
            if len(self.state.curves()[organ]) < len(_PLACES) and organ == self.organ:
                self._draw()
            else:
                self.panel.run(self.logic.show_start(self.state.choices()), self._on_start_shown)
        self.panel.refresh()

    def _on_start_shown(self, _: None) -> None:
        self.panel.say("The white line is the start. Press Segment, or draw another organ first.")

    def _remove_last(self) -> None:
        self._stop_drawing()
        nodes.remove(self.state.curves()[self.organ][-1])
        self.panel.refresh()

    def _paint(self) -> None:
        image, node = self.state.image, self.ui.paintedSelector.currentNode()
        if node is None:
            node = segments.add_segmentation(image, f"{image.GetName()} slices")
            for organ in (organs := self.state.summary.organs if self.state.summary else ()):
                segments.add_segment(node, organ, organs)
            self.ui.paintedSelector.setCurrentNode(node)
        segments.open_editor(node, image)

    def _suit_prior(self) -> None:
        """Move to the start that suits having a prior or none, unless the user has begun on another."""
        combo = self.ui.startCombo
        if not self.state.prior and combo.currentIndex in (AUTOMATIC, LANDMARKS):
            combo.currentIndex = CONTOURS
        elif self.state.prior and combo.currentIndex == CONTOURS and not self.state.curves():
            combo.currentIndex = AUTOMATIC

    def _on_segmented(self, review: Review) -> None:
        self.follow(self.state.image)
        marks = self.state.marks()
        if source := marks.get("painted") or marks.get("labels"):
            source.SetDisplayVisibility(False)
        review.look_at()
