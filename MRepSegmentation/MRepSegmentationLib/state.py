"""What the sections of the clinician's panel share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args

from mreps.base.choices import MatchChoice
from mreps.workflows.priors import Summary
from mreps_slicer.scene import nodes
from mreps_slicer.scene.nodes import ORGAN, Node
from mreps_slicer.widgets.fields import listed_in
from MRepSegmentationLib.choices import Choices
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.review import Review

AUTOMATIC, CONTOURS, PAINTED, LANDMARKS, LABELS = range(5)  # the ways to start
CONTOUR, ENDS = "contour", "ends"  # roles
MATCHES = get_args(MatchChoice)
_LACKING = {
    "contours": "Draw three contours: near the top, through the middle and near the bottom.",
    "painted": "Paint three slices of each organ, in a segment named after it.",
    "landmarks": "Choose the point list that holds the landmarks.",
    "labels": "Choose the segmentation. Name each segment after its organ.",
}


@dataclass(eq=False)
class State:
    ui: Any
    logic: MRepSegmentationLogic
    summary: Summary | None = None  # of the prior, once it has been read
    review: Review | None = None  # the image's latest result
    drawing: Node = None  # the curve that clicks add to
    _put_down: Callable[[], object] | None = None  # ends the tool that has the mouse

    @property
    def image(self) -> Node:
        return self.ui.imageSelector.currentNode()

    @property
    def prior(self) -> str:
        return self.ui.priorPath.currentPath.strip()

    @property
    def no_result(self) -> str | None:
        return None if self.review and self.review.opened else "Segment the image first."

    @property
    def result(self) -> Review:
        """The review, for a button that is disabled without one."""
        assert self.review is not None
        return self.review

    def take_mouse(self, put_down: Callable[[], object] | None = None) -> None:
        """End any other tool in the views. `put_down` will end the one that is now taken up."""
        other, self._put_down = self._put_down, put_down
        if other and other != put_down:
            other()

    def curves(self) -> dict[str, list[Node]]:
        """Return the image's finished contours, by organ."""
        found: dict[str, list[Node]] = {}
        for curve in nodes.with_role(CONTOUR, self.image) if self.image else ():
            if curve is not self.drawing:
                found.setdefault(curve.GetAttribute(ORGAN), []).append(curve)
        return found

    def ends(self) -> dict[str, Node]:
        lines = nodes.with_role(ENDS, self.image) if self.image else []
        return {line.GetAttribute(ORGAN): line for line in lines}

    def marks(self) -> dict[str, Any]:
        """Return the fields of `Choices` that the chosen start fills."""
        way = self.ui.startCombo.currentIndex
        found: dict[str, Any] = {}
        if way == CONTOURS:
            found["contours"] = self.curves()
        if way == PAINTED:
            found["painted"] = self.ui.paintedSelector.currentNode()
        if way == LABELS:
            found["labels"] = self.ui.paintedSelector.currentNode()
        if way == LANDMARKS or (self.summary and self.summary.alignment == "landmarks"):
            found["landmarks"] = self.ui.landmarksSelector.currentNode()
        return found

    def obstacle(self) -> str | None:
        """Why Segment cannot run."""
        if self.image is None:
            return "Load an image, or the example."
        if self.prior and self.summary is None:
            return (
                "Choose a prior that can be read, or none."
                if self.logic.runner.idle
                else "Reading the prior..."
            )
        if not self.prior and self.ui.startCombo.currentIndex in (AUTOMATIC, LANDMARKS):
            return "Choose a prior, or start from contours, painted slices or a segmentation."
        return next((_LACKING[kind] for kind, given in self.marks().items() if not given), None)

    def choices(self) -> Choices:
        ui = self.ui
        channels = ui.secondImageSelector.currentNode(), ui.thirdImageSelector.currentNode()
        return Choices(
            self.image,
            self.prior or None,
            **self.marks(),
            ends=self.ends(),
            channels=[node for node in channels if node is not None],
            organs=listed_in(ui.organsEdit),
            match=MATCHES[ui.matchCombo.currentIndex],
            tolerance_mm=ui.toleranceBox.value,
            other_patient=ui.otherPatientCheck.checked,
            registration=ui.registrationPath.currentPath.strip() if self.prior else None,
        )
