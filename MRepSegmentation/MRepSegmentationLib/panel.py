"""The clinician's panel: the image and the prior, and the sections that depend on them."""

from pathlib import Path
from typing import Any, get_args

from mreps.base.choices import MatchChoice
from mreps_slicer.jobs.priors import Summary
from mreps_slicer.logic import full_path
from mreps_slicer.scene import models, nodes, views
from mreps_slicer.scene.nodes import BOUNDARY, RESULT, Node
from mreps_slicer.widgets.fields import PRIOR_FILES, for_paths, listed_in
from mreps_slicer.widgets.panel import Panel
from MRepSegmentationLib.advanced_section import AdvancedSection
from MRepSegmentationLib.choices import Choices
from MRepSegmentationLib.export_section import ExportSection
from MRepSegmentationLib.folder_section import FolderSection
from MRepSegmentationLib.logic import START, MRepSegmentationLogic
from MRepSegmentationLib.review import Review
from MRepSegmentationLib.review_section import ReviewSection
from MRepSegmentationLib.start_section import StartSection

_NO_PRIOR = "None: the organ is learned from your contours."
MATCHES = get_args(MatchChoice)


class MRepSegmentationPanel(Panel[MRepSegmentationLogic]):
    def __init__(self, module_widget: Any) -> None:
        super().__init__(module_widget, "UI/MRepSegmentation.ui", MRepSegmentationLogic())
        ui = self.ui
        self.summary: Summary | None = None  # of the prior, once it has been read
        self.review: Review | None = None  # the image's latest result
        self._image: Node = None
        self._returning = False  # from another module, which may have changed the views
        self._prior_stamp: object = None
        for_paths(ui.priorPath, files=PRIOR_FILES)
        self.start, self.advanced = StartSection(self), AdvancedSection(self)
        self.patches, self.folder = ReviewSection(self), FolderSection(self)
        self.sections = [self.start, self.patches, ExportSection(self), self.folder, self.advanced]
        self.settings.keep(
            *(ui.imageSelector, ui.priorPath, ui.startCombo, ui.paintedSelector, ui.landmarksSelector),
            *(ui.exportPath, ui.formatCombo, ui.seriesPath, ui.imagesPath, ui.contoursPath, ui.resultsPath),
            *(
                ui.organsEdit,
                ui.matchCombo,
                ui.secondImageSelector,
                ui.thirdImageSelector,
                ui.otherPatientCheck,
            ),
        )
        self.press(ui.exampleButton, lambda: self.run(self.logic.load_example(), self._on_example))

    @property
    def image(self) -> Node:
        return self.ui.imageSelector.currentNode()

    @property
    def prior(self) -> str:
        return self.ui.priorPath.currentPath.strip()

    @property
    def no_result(self) -> str | None:
        return None if self.review and self.review.opened else "Segment the image first."

    def choices(self) -> Choices:
        ui = self.ui
        channels = ui.secondImageSelector.currentNode(), ui.thirdImageSelector.currentNode()
        return Choices(
            self.image,
            self.prior or None,
            **self.start.marks(),
            ends=self.advanced.ends(),
            channels=[node for node in channels if node is not None],
            organs=listed_in(ui.organsEdit),
            match=MATCHES[ui.matchCombo.currentIndex],
            tolerance_mm=ui.toleranceBox.value,
            other_patient=ui.otherPatientCheck.checked,
        )

    def exit(self) -> None:
        self.start.stop_drawing()
        self.patches.put_tools_down()
        self._returning = True
        super().exit()

    def update(self) -> None:
        self._follow_prior()
        self._follow_image()
        former = self.review and self.review.facts["prior"]
        if self.review and former and self.summary and not Path(former).is_file():
            self.review.set_facts(prior=full_path(self.prior))  # the user has found where it went
        self.allow(self.ui.exampleButton, self.busy)

    def _follow_prior(self) -> None:
        """Read the prior's summary whenever its path or its file has changed."""
        path = Path(self.prior).expanduser()
        stamp = self.prior, path.is_file() and path.stat().st_mtime_ns
        if stamp != self._prior_stamp:
            self._prior_stamp, self.summary = stamp, None
            if self.complaining:
                self.say("")
        if path.is_file():
            self.ensure("prior", self._prior_stamp, lambda: self.logic.describe(path), self._on_summary)
            self.ui.priorLabel.text = self.summary.text if self.summary else ""
        else:
            self.drop("prior")
            self.ui.priorLabel.text = "There is no such file." if self.prior else _NO_PRIOR

    def _on_summary(self, summary: Summary) -> None:
        self.summary = summary

    def _follow_image(self) -> None:
        """Show the chosen image and its latest result alone."""
        image, returning, self._returning = self.image, self._returning, False
        review = next(reversed(self.logic.reviews(image)), None) if image else None
        if review is not self.review or returning:
            self.review = review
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
                self.run(self.logic.preload(self.choices().images))

    def _on_example(self, made: tuple[Node, Path]) -> None:
        self.ui.imageSelector.setCurrentNode(made[0])
        self.ui.priorPath.currentPath = str(made[1])
        self.say("This is a new day of a generated patient. Press Segment.")
