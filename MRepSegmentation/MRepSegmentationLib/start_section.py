"""Choosing how to start, drawing the contours, and the Segment button."""

from typing import TYPE_CHECKING, Any

import qt
import slicer

from mreps.base.choices import Stage
from mreps.io.organs import match_name
from mreps.io.standards import STANDARDS, style_of
from mreps_slicer.scene import markups, nodes, segments, views
from mreps_slicer.scene.nodes import IMAGE, ORGAN, Node
from mreps_slicer.widgets.fields import set_items
from MRepSegmentationLib.review import Review

if TYPE_CHECKING:
    from MRepSegmentationLib.panel import MRepSegmentationPanel

AUTOMATIC, CONTOURS, PAINTED, LANDMARKS = range(4)
_CONTOUR = "contour"
_PLACES = (("top", "near the top"), ("middle", "through the middle"), ("bottom", "near the bottom"))
_GUIDES = {"bones": "Bones", "landmarks": "The prior's landmarks"}
_LACKING = {
    "contours": "Draw three contours: near the top, through the middle and near the bottom.",
    "painted": "Paint three slices of each organ, in a segment named after it.",
    "landmarks": "Choose the point list that holds the landmarks.",
}


class StartSection:
    def __init__(self, panel: "MRepSegmentationPanel") -> None:
        self.panel, self.ui = panel, panel.ui
        self._drawing: Node = None  # the curve that clicks add to
        self._observer: tuple[Any, int] | None = None
        self.ui.organCombo.lineEdit().setPlaceholderText("Name the organ")
        self.ui.organCombo.connect("editTextChanged(QString)", lambda: panel.refresh())
        self.ui.priorPath.connect("currentPathChanged(QString)", self._suit_prior)
        panel.press(self.ui.drawButton, self._draw)
        panel.press(self.ui.removeContourButton, self._remove_last)
        panel.press(self.ui.paintButton, self._paint)
        panel.press(self.ui.segmentButton, self.segment)

    @property
    def organ(self) -> str:
        """The organ being drawn, spelt as in the prior or in its earlier contours."""
        typed, summary = self.ui.organCombo.currentText.strip(), self.panel.summary
        known = list(summary.organs if summary else self._curves())
        index = match_name(typed, known) if typed else None
        return typed if index is None else known[index]

    def marks(self) -> dict[str, Any]:
        """Return the fields of `Choices` that the chosen start fills."""
        way, summary = self.ui.startCombo.currentIndex, self.panel.summary
        found: dict[str, Any] = {}
        if way == CONTOURS:
            found["contours"] = self._curves()
        if way == PAINTED:
            found["painted"] = self.ui.paintedSelector.currentNode()
        if way == LANDMARKS or (summary and summary.alignment == "landmarks"):
            found["landmarks"] = self.ui.landmarksSelector.currentNode()
        return found

    def obstacle(self) -> str | None:
        """Why Segment cannot run."""
        panel, way = self.panel, self.ui.startCombo.currentIndex
        if panel.image is None:
            return "Load an image, or the example."
        if panel.prior and panel.summary is None:
            return (
                "Choose a prior that can be read, or none."
                if panel.logic.runner.idle
                else "Reading the prior..."
            )
        if not panel.prior and way in (AUTOMATIC, LANDMARKS):
            return "Choose a prior, or start from contours or painted slices."
        return next((_LACKING[kind] for kind, given in self.marks().items() if not given), None)

    def refresh(self) -> None:
        ui, panel, way = self.ui, self.panel, self.ui.startCombo.currentIndex
        summary, drawn = panel.summary, len(self._curves().get(self.organ, ()))
        ui.contoursFrame.visible, ui.paintedFrame.visible = way == CONTOURS, way == PAINTED
        ui.landmarksFrame.visible = "landmarks" in self.marks()
        guide = _GUIDES.get(summary.alignment if summary else "bones", "The image")
        ui.startCombo.setItemText(AUTOMATIC, f"{guide} (no drawing)")
        self._offer_organs()
        ui.drawButton.text = "Add contour" if drawn >= len(_PLACES) else "Draw contours"
        panel.allow(ui.drawButton, self._cannot_draw())
        panel.allow(ui.removeContourButton, None if drawn else "This organ has no contour yet.")
        panel.allow(ui.paintButton, None if panel.image else "Load an image first.")
        panel.allow(ui.segmentButton, panel.busy or self.obstacle())
        ui.hintLabel.text = self._instruction(drawn) if self._drawing else self.obstacle() or ""
        ui.hintLabel.visible = bool(ui.hintLabel.text)

    def follow(self, image: Node) -> None:
        """Hide the contours of other images."""
        self.stop_drawing()
        for curve in nodes.with_role(_CONTOUR):
            curve.SetDisplayVisibility(curve.GetNodeReference(IMAGE) is image and not self.panel.review)

    def segment(self, until: Stage = "voxel") -> None:
        self.stop_drawing()
        self.panel.run(self.panel.logic.segment(self.panel.choices(), until), self._on_segmented)

    def stop_drawing(self) -> Node:
        """Leave placing mode. Return the curve in hand if it is a contour; if not, it is removed."""
        curve, self._drawing = self._drawing, None
        if self._observer:
            self._observer[0].RemoveObserver(self._observer[1])
            self._observer = None
            if markups.is_placing(curve):
                markups.stop_placing()
        if nodes.in_scene(curve) and curve.GetNumberOfDefinedControlPoints() >= 3:
            return curve
        nodes.remove(curve)
        return None

    def _curves(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for curve in nodes.with_role(_CONTOUR, self.panel.image) if self.panel.image else ():
            if curve is not self._drawing:
                found.setdefault(curve.GetAttribute(ORGAN), []).append(curve)
        return found

    def _offer_organs(self) -> None:
        summary, combo = self.panel.summary, self.ui.organCombo
        typed = combo.currentText
        usual = [*self._curves(), *(standard.title.lower() for standard in STANDARDS)]
        items = list(summary.organs if summary else dict.fromkeys(usual))
        blocked = combo.blockSignals(True)
        if set_items(combo, items) and summary is None:
            combo.setEditText(typed or next(iter(self._curves()), ""))
        combo.blockSignals(blocked)

    def _cannot_draw(self) -> str | None:
        summary = self.panel.summary
        if self.panel.image is None:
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
        self.stop_drawing()
        self.panel.patches.put_tools_down()
        image, organ = self.panel.image, self.organ
        views.show_image(image)
        earlier = self._curves().get(organ, [])
        for curve in earlier:
            curve.SetDisplayVisibility(True)
        place = _PLACES[len(earlier)][0] if len(earlier) < len(_PLACES) else len(earlier) + 1
        self._drawing = markups.add_markup("ClosedCurve", f"{organ} {place}", _CONTOUR, image, organ)
        self._drawing.GetDisplayNode().SetSelectedColor(*style_of(organ).colour)
        markups.start_placing(self._drawing)
        mouse = slicer.app.applicationLogic().GetInteractionNode()
        curve = self._drawing  # Slicer is still handling the click that ended it, so go on after that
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
        if curve is not self._drawing or markups.is_placing(curve):
            return
        if self.stop_drawing():
            organ = curve.GetAttribute(ORGAN)
            if len(self._curves()[organ]) < len(_PLACES) and organ == self.organ:
                self._draw()
            else:
                self.panel.run(self.panel.logic.show_start(self.panel.choices()), self._on_start_shown)
        self.panel.refresh()

    def _on_start_shown(self, _: None) -> None:
        self.panel.say("The white line is the start. Press Segment, or draw another organ first.")

    def _remove_last(self) -> None:
        self.stop_drawing()
        nodes.remove(self._curves()[self.organ][-1])
        self.panel.refresh()

    def _paint(self) -> None:
        image, node = self.panel.image, self.ui.paintedSelector.currentNode()
        if node is None:
            node = segments.add_segmentation(image, f"{image.GetName()} slices")
            for organ in self.panel.summary.organs if self.panel.summary else ():
                segments.add_segment(node, organ)
            self.ui.paintedSelector.setCurrentNode(node)
        segments.open_editor(node, image)

    def _suit_prior(self) -> None:
        """Move to the start that suits having a prior or none, unless the user has begun on another."""
        combo = self.ui.startCombo
        if not self.panel.prior and combo.currentIndex in (AUTOMATIC, LANDMARKS):
            combo.currentIndex = CONTOURS
        elif self.panel.prior and combo.currentIndex == CONTOURS and not self._curves():
            combo.currentIndex = AUTOMATIC

    def _on_segmented(self, review: Review) -> None:
        self.follow(self.panel.image)
        if painted := self.marks().get("painted"):
            painted.SetDisplayVisibility(False)
        self.panel.patches.look_at(review)
