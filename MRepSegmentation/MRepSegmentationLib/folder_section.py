"""Segmenting, checking or mending a folder, and stepping through its cases."""

from collections.abc import Callable
from typing import Any

from mreps.io.stored.overview import worst_of
from mreps_slicer.jobs.segmenting import CaseRow
from mreps_slicer.scene import nodes
from mreps_slicer.widgets.fields import for_paths
from mreps_slicer.widgets.panel import Section, in_panel_words
from mreps_slicer.widgets.tables import Row, Table
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.review import Review
from MRepSegmentationLib.state import LABELS, State


class FolderSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        self.table = Table(self.ui.caseTable, ["Case", "Verdict", "Patches", "Remarks"], self._open, wide=3)
        self._cases: dict[str, CaseRow] = {}
        self._opened: dict[str, Review] = {}  # by result folder
        self._out = ""
        for edit in self.ui.imagesPath, self.ui.contoursPath, self.ui.resultsPath:
            for_paths(edit)
        panel.press(self.ui.batchButton, self._segment)
        panel.press(self.ui.checkAllButton, lambda: self._run(self.logic.check_folder))
        panel.key("PgDown", lambda: self.table.step(1))
        panel.key("PgUp", lambda: self.table.step(-1))

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        checking, lacking = ui.startCombo.currentIndex == LABELS, None
        ui.contoursPathCaption.text = "Labels:" if checking else "Contours:"
        ui.batchButton.text = "Mend all" if checking else "Segment all"
        ui.checkAllButton.visible = checking
        if not (ui.imagesPath.currentPath and ui.resultsPath.currentPath):
            lacking = "Choose the folders of the images and of the results first."
        elif not (
            checking or self.state.prior or (ui.contoursPath.currentPath and ui.organsEdit.text.strip())
        ):
            lacking = "Choose a prior; or else a folder of contours, and name their organs under Advanced."
        panel.allow(ui.checkAllButton, panel.busy or lacking)
        if checking and not ui.contoursPath.currentPath:  # a check may find them beside the images
            lacking = lacking or "Choose the folder of the labels first."
        panel.allow(ui.batchButton, panel.busy or lacking)
        self._opened = {key: review for key, review in self._opened.items() if nodes.in_scene(review.node)}
        self.table.fill([self._row(case) for case in self._cases.values()])
        ui.caseTable.visible = bool(self._cases)

    def _row(self, case: CaseRow) -> Row:
        review = self._opened.get(case.folder)
        patches = len(review.outcome.flags) if review else case.patches
        grade = (
            worst_of(one.verdict.grade for one in review.outcome.organs.values())
            if review and review.mended
            else case.verdict
        )
        remarks = in_panel_words(case.failure or " ".join(case.notes))
        return Row(
            case.name,
            [case.name, grade, "" if case.failure else patches, remarks],
            remarks,
            bool(case.failure),
        )

    def _segment(self) -> None:
        mending = self.ui.startCombo.currentIndex == LABELS
        self._run(self.logic.mend_folder if mending else self.logic.segment_folder)

    def _run(self, run: Callable[..., Any]) -> None:
        ui, panel = self.ui, self.panel
        self._out = ui.resultsPath.currentPath
        paths = ui.imagesPath.currentPath, self._out
        panel.run(run(*paths, self.state.choices(), ui.contoursPath.currentPath), self._list)

    def _list(self, cases: tuple[CaseRow, ...]) -> None:
        self._cases = {case.name: case for case in cases}
        self._close_untouched()
        self.refresh()
        self.table.pick(next(case.name for case in cases if not case.failure))

    def _open(self, name: str) -> None:
        case = self._cases[name]
        if case.failure:
            self.panel.say(f"{name}: {case.failure}", bad=True)
        elif case.folder in self._opened:
            self._show(case, self._opened[case.folder])
        else:
            self.panel.run(self.logic.open_case(case), lambda review: self._show(case, review))

    def _show(self, case: CaseRow, review: Review) -> None:
        self._opened[case.folder] = review
        self.ui.imageSelector.setCurrentNode(review.channels[0])
        self.ui.exportPath.currentPath = self._out
        self._close_untouched(review)
        review.look_at()

    def _close_untouched(self, but: Review | None = None) -> None:
        """A case that the user has worked on stays in the scene; the others would only fill the memory."""
        self._opened = {
            key: one for key, one in self._opened.items() if one is but or not one.close_if_untouched()
        }
