"""The clinician's panel: the image and the prior, and the sections that depend on them."""

from pathlib import Path
from typing import Any

from mreps.workflows.priors import Summary
from mreps_slicer.logic import full_path
from mreps_slicer.scene import models, nodes, views
from mreps_slicer.scene.nodes import BOUNDARY, RESULT, Node
from mreps_slicer.widgets.fields import PRIOR_FILES, for_paths
from mreps_slicer.widgets.panel import Panel
from MRepSegmentationLib.advanced_section import AdvancedSection
from MRepSegmentationLib.course_section import CourseSection
from MRepSegmentationLib.export_section import ExportSection
from MRepSegmentationLib.folder_section import FolderSection
from MRepSegmentationLib.logic import START, MRepSegmentationLogic
from MRepSegmentationLib.review_section import ReviewSection
from MRepSegmentationLib.start_section import StartSection
from MRepSegmentationLib.state import State

_NO_PRIOR = "None: the organ is learned from your contours."


class MRepSegmentationPanel(Panel[MRepSegmentationLogic]):
    def __init__(self, module_widget: Any) -> None:
        super().__init__(module_widget, "UI/MRepSegmentation.ui", MRepSegmentationLogic())
        ui = self.ui
        self.state = state = State(ui, self.logic)
        self._image: Node = None
        self._returning = False  # from another module, which may have changed the views
        self._prior_stamp: object = None
        for_paths(ui.priorPath, files=PRIOR_FILES)
        for_paths(ui.registrationPath, files="DICOM registration (*)")
        self.start, self.folder = StartSection(self, state), FolderSection(self, state)
        others = ReviewSection(self, state), ExportSection(self, state), AdvancedSection(self, state)
        self.course = CourseSection(self, state)
        self.sections = [self.start, self.folder, self.course, *others]
        self.settings.keep(
            *(ui.imageSelector, ui.priorPath, ui.startCombo, ui.paintedSelector, ui.landmarksSelector),
            *(ui.exportPath, ui.formatCombo, ui.seriesPath, ui.imagesPath, ui.contoursPath, ui.resultsPath),
            *(
                ui.organsEdit,
                ui.matchCombo,
                ui.secondImageSelector,
                ui.thirdImageSelector,
                ui.otherPatientCheck,
                ui.registrationPath,
            ),
        )
        self.press(ui.exampleButton, lambda: self.run(self.logic.load_example(), self._on_example))

    def exit(self) -> None:
        self.state.take_mouse()
        self._returning = True
        super().exit()

    def update(self) -> None:
        self._follow_prior()
        self._follow_image()
        former = self.state.review and self.state.review.facts["prior"]
        if self.state.review and former and self.state.summary and not Path(former).is_file():
            self.state.review.set_facts(prior=full_path(self.state.prior))  # the user has found where it went
        self.allow(self.ui.exampleButton, self.busy)

    def _follow_prior(self) -> None:
        """Read the prior's summary whenever its path or its file has changed."""
        path = Path(self.state.prior).expanduser()
        stamp = self.state.prior, path.is_file() and path.stat().st_mtime_ns
        if stamp != self._prior_stamp:
            self._prior_stamp, self.state.summary = stamp, None
            if self.complaining:
                self.say("")
        if path.is_file():
            self.ensure("prior", self._prior_stamp, lambda: self.logic.describe(path), self._on_summary)
            self.ui.priorLabel.text = self.state.summary.text if self.state.summary else ""
        else:
            self.drop("prior")
            self.ui.priorLabel.text = "There is no such file." if self.state.prior else _NO_PRIOR

    def _on_summary(self, summary: Summary) -> None:
        self.state.summary = summary

    def _follow_image(self) -> None:
        """Show the chosen image and its latest result alone."""
        image, returning, self._returning = self.state.image, self._returning, False
        review = next(reversed(self.logic.reviews(image)), None) if image else None
        if review is not self.state.review or returning:
            self.state.review = review
            for node in (*nodes.with_role(RESULT), *nodes.with_role(BOUNDARY)):
                models.set_visible(node, False)
            if review:
                review.set_visible(True)
        if review and not review.opened:
            self.ensure("result", review, lambda: self.logic.open(review))
        if image is not self._image or returning:
            nodes.remove(*nodes.with_role(START))
            self.start.follow(image)
            self._image = image if image and image.GetImageData() else None  # it may still be loading
            if self._image:
                views.show_image(image)
                self.run(self.logic.preload(self.state.choices().images))

    def _on_example(self, made: tuple[Node, Path]) -> None:
        self.ui.imageSelector.setCurrentNode(made[0])
        self.ui.priorPath.currentPath = str(made[1])
        self.course.offer_example()
        self.say("This is a new day of a generated patient. Press Segment.")
