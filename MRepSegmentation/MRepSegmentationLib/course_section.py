"""Following a course of treatment: its days, its page and its summed dose."""

import webbrowser
from functools import partial
from pathlib import Path

from mreps_slicer.jobs import example
from mreps_slicer.jobs.courses import DayRow, Followed, Request
from mreps_slicer.logic import full_path
from mreps_slicer.scene import nodes, views
from mreps_slicer.scene.nodes import Node
from mreps_slicer.widgets.fields import for_paths
from mreps_slicer.widgets.panel import Section, in_panel_words
from mreps_slicer.widgets.tables import Row, Table
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.review import Review
from MRepSegmentationLib.state import State

_NOT_YET = "Follow a course first."


class CourseSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        ui, panel = self.ui, self.panel
        self.table = Table(ui.dayTable, ["Day", "State", "Why"], self._open, wide=2)
        self.followed: Followed | None = None
        self._opened: dict[str, Review] = {}  # by result folder
        self._dose: tuple[Node, ...] = ()  # the planning scan, and the dose that lies over it
        for edit in ui.patientPath, ui.coursePath:
            for_paths(edit)
        for edit in ui.planStructuresPath, ui.planDosePath:
            for_paths(edit, files="DICOM (*)")
        panel.settings.keep(
            ui.patientPath,
            ui.coursePath,
            ui.rolesEdit,
            ui.planStructuresPath,
            ui.planDosePath,
            ui.fractionsBox,
        )
        panel.press(
            ui.courseButton,
            lambda: panel.write(partial(self.logic.follow_course, self._request()), self._list),
        )
        panel.press(ui.pageButton, self._open_page)
        panel.press(ui.doseButton, self._load_dose)

    def refresh(self) -> None:
        ui, panel, followed = self.ui, self.panel, self.followed
        chosen = ui.patientPath.currentPath and ui.coursePath.currentPath
        panel.allow(ui.courseButton, panel.busy or (None if chosen else "Choose the two folders first."))
        panel.allow(ui.pageButton, None if followed else _NOT_YET)
        no_dose = None if followed and followed.dose else "No dose was summed." if followed else _NOT_YET
        panel.allow(ui.doseButton, panel.busy or no_dose)
        self._opened = {key: review for key, review in self._opened.items() if nodes.in_scene(review.node)}
        self.table.fill([_row(day) for day in followed.days] if followed else [])
        ui.dayTable.visible = bool(followed)
        if self._dose and self.state.image is not self._dose[0]:  # it would lie wrongly on another scan
            self._hide_dose()

    def offer_example(self) -> None:
        """Fill in the example's course, unless the user has chosen one."""
        if not (self.ui.patientPath.currentPath or self.ui.coursePath.currentPath):
            self.ui.patientPath.currentPath = str(self.logic.example_folder / example.EXPORT)
            self.ui.coursePath.currentPath = str(self.logic.example_folder / example.COURSE)

    def _request(self) -> Request:
        ui = self.ui
        return Request(
            full_path(ui.patientPath.currentPath),
            full_path(ui.coursePath.currentPath),
            full_path(self.state.prior) or None,
            tuple(role for role in ui.rolesEdit.text.split(";") if role.strip()),
            full_path(ui.planStructuresPath.currentPath) or None,
            full_path(ui.planDosePath.currentPath) or None,
            int(ui.fractionsBox.value) or None,
        )

    def _list(self, followed: Followed) -> None:
        self.followed = followed
        self._hide_dose()
        self._close_untouched()

    def _open_page(self) -> None:
        if self.followed:
            webbrowser.open(Path(self.followed.page).as_uri())

    def _load_dose(self) -> None:
        if self.followed:
            self.panel.run(self.logic.load_dose(self.followed), self._show_dose)

    def _show_dose(self, loaded: tuple[Node, Node]) -> None:
        self._hide_dose()
        self.ui.imageSelector.setCurrentNode(loaded[0])
        self._dose = loaded
        views.lay_over(loaded[1])

    def _hide_dose(self) -> None:
        if self._dose:
            self._dose = ()
            views.lay_over(None)

    def _open(self, day: DayRow) -> None:
        if not (day.folder and self.followed):
            self.panel.say(
                f"{day.name}: {day.remarks or 'Its contours were approved in the planning system.'}"
            )
        elif day.folder in self._opened:
            self._show(day, self._opened[day.folder])
        else:
            self.panel.run(self.logic.open_day(self.followed, day), partial(self._show, day))

    def _show(self, day: DayRow, review: Review) -> None:
        self._opened[day.folder] = review
        self.ui.imageSelector.setCurrentNode(review.channels[0])
        self.ui.exportPath.currentPath = self.followed.out if self.followed else ""
        self._close_untouched(review)
        review.look_at()

    def _close_untouched(self, but: Review | None = None) -> None:
        self._opened = {
            key: one for key, one in self._opened.items() if one is but or not one.close_if_untouched()
        }


def _row(day: DayRow) -> Row:
    remarks = in_panel_words(day.remarks)
    return Row(day, [day.name, day.state, remarks], remarks, day.state in ("missing", "set aside"))
