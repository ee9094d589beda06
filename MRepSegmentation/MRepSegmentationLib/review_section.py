"""Going through the flagged patches, and mending them."""

from typing import Any

from mreps.base.arrays import Array
from mreps.imaging.transforms import apply
from mreps.io.files import RAS_TO_LPS
from mreps.io.standards import style_of
from mreps.io.stored.overview import GRADES
from mreps_slicer.jobs.outcome import Flag, Outcome, Shown
from mreps_slicer.scene import views
from mreps_slicer.widgets.fields import set_items
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.strokes import Strokes
from mreps_slicer.widgets.tables import Row, Table
from mreps_slicer.worker.tasks import Task
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.state import State


class ReviewSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        ui, panel = self.ui, self.panel
        self.table = Table(ui.patchTable, ["Organ", "Place", "Area mm²", "Doubt"], self._go_to, wide=1)
        self.organs = Table(ui.organTable, ["Organ", "Verdict", "Expected Dice", "mL"], self._go_to_organ)
        self._flags: dict[tuple[str, int], Flag] = {}
        self._strokes = Strokes(self._on_moved, self._on_ended)
        self._trying: Task[None] | None = None
        self._untried: Array | None = None  # where the mouse has got to since that began
        self._picked: Flag | None = None
        panel.press(ui.nextButton, lambda: self.table.step(1), "N")
        panel.key("P", lambda: self.table.step(-1))
        panel.press(ui.fineButton, self._mark_fine, "O")
        panel.press(ui.pullButton, lambda: self._take_tool(ui.traceButton), "E")
        panel.press(ui.traceButton, lambda: self._take_tool(ui.pullButton), "D")
        panel.press(ui.undoButton, lambda: panel.run(self.logic.undo(self.state.result)), "Ctrl+Z")
        panel.press(
            ui.redoButton, lambda: panel.run(self.logic.redo(self.state.result)), "Ctrl+Y", "Ctrl+Shift+Z"
        )
        panel.press(ui.confirmButton, self._confirm)
        panel.press(ui.acceptButton, self._accept)
        ui.toleranceBox.connect("valueChanged(double)", self._set_tolerance)

    def refresh(self) -> None:
        ui, panel, missing = self.ui, self.panel, self.state.no_result
        ui.reviewSection.visible = not missing
        flags = () if missing else self.state.result.outcome.flags
        self._flags = {(flag.organ, int(flag.patch.vertices.min())): flag for flag in flags}
        self.table.fill([_row(key, flag) for key, flag in self._flags.items()])
        self._point_at(self._flags.get(self.table.current))
        ui.patchTable.visible = bool(flags)
        none_left = None if flags else "No patch is flagged."
        panel.allow(ui.nextButton, missing or none_left)
        panel.allow(ui.fineButton, missing or none_left or (None if self._picked else "Pick a patch first."))
        for button in ui.pullButton, ui.traceButton:
            panel.allow(button, missing)
        for button, by, word in (ui.undoButton, -1, "undo"), (ui.redoButton, 1, "redo"):
            can = not missing and (self.state.result.can_go(by) or (by < 0 and self.state.result.painted))
            panel.allow(button, None if can else f"There is nothing to {word}.")
        panel.allow(ui.acceptButton, missing or panel.busy or self._cannot_accept())
        if missing:
            self._put_tools_down()
            return
        outcome = self.state.result.outcome
        set_items(ui.mendCombo, ["Nearest organ", *outcome.organs])
        self._show_verdicts(outcome)
        if self.logic.runner.idle:
            blocked = ui.toleranceBox.blockSignals(True)
            ui.toleranceBox.value = outcome.tolerance_mm
            ui.toleranceBox.blockSignals(blocked)

    def _show_verdicts(self, outcome: Outcome) -> None:
        ui, organs = (
            self.ui,
            dict(sorted(outcome.organs.items(), key=lambda item: GRADES.index(item[1].verdict.grade))),
        )
        self.organs.fill([_organ_row(name, shown) for name, shown in organs.items()])
        self.organs.fit_rows(5)
        troubles = [
            f"{style_of(name).title}: {shown.verdict.grade}, because {shown.verdict.reason}."
            for name, shown in organs.items()
            if shown.verdict.grade != "good" and not shown.verdict.confirmed
        ]
        ui.verdictLabel.text = "\n".join([*troubles, _patches(len(outcome.flags)), *outcome.notes])
        failed = [name for name, shown in organs.items() if not shown.verdict.usable]
        ui.confirmButton.visible = bool(failed)
        unpicked = (
            None
            if self.organs.current in failed
            else "Pick the failed organ in the table, and look through its slices."
        )
        self.panel.allow(ui.confirmButton, unpicked)

    def _go_to_organ(self, organ: str) -> None:
        views.centre_slices(self.state.result.outcome.organs[organ].surface.vertices.mean(axis=0))
        self.panel.refresh()

    def _confirm(self) -> None:
        self.panel.run(self.logic.confirm(self.state.result, self.organs.current))

    def _put_tools_down(self) -> None:
        self.ui.pullButton.checked = self.ui.traceButton.checked = False
        self._strokes.turn(False)

    def _cannot_accept(self) -> str | None:
        if not self.state.result.facts["prior"]:
            return "This result has no prior. To begin one with it, use M-rep Training."
        if self.state.summary and self.state.summary.publication:
            return "A shared prior holds none of its training scans, so it cannot be added to."
        if not all(shown.verdict.usable for shown in self.state.result.outcome.organs.values()):
            return "First mend each failed organ, or confirm it."
        return "First mend each flagged patch, or mark it as fine." if self._flags else None

    def _go_to(self, key: tuple[str, int]) -> None:
        views.centre_slices(self._flags[key].patch.centre)
        self.panel.refresh()

    def _point_at(self, flag: Flag | None) -> None:
        self.ui.reasonLabel.visible = flag is not None
        if flag is not self._picked:
            self._picked = flag
            self.ui.reasonLabel.text = _reason(flag) if flag else ""
            views.point_at(flag.patch.centre if flag else None)

    def _mark_fine(self) -> None:
        flag = self._flags[self.table.current]
        self.panel.run(self.logic.mark_fine(self.state.result, flag), lambda _: self.table.step(1))

    def _accept(self) -> None:
        self.panel.run(self.logic.accept(self.state.result, keep_labels=self.ui.keepLabelsCheck.checked))

    def _set_tolerance(self, mm: float) -> None:
        if not self.state.no_result:
            self.panel.run(self.logic.set_tolerance(self.state.result, mm))

    def _take_tool(self, other: Any) -> None:
        other.checked = False
        self.state.take_mouse(self._put_tools_down)
        self._strokes.turn(self.ui.pullButton.checked or self.ui.traceButton.checked)

    def _edit(self, stroke: Array) -> dict[str, Any]:
        """Return the arguments of the edit that a stroke means. Where it began says which organ."""
        line, combo = self.ui.traceButton.checked and len(stroke) > 1, self.ui.mendCombo
        nearest = self.state.result.outcome.nearest(
            apply(RAS_TO_LPS, stroke[0]), self._picked.organ if self._picked else None
        )
        organ = combo.currentText if combo.currentIndex else nearest
        return {"ras": stroke if line else stroke[-1:], "organ": organ, "line": line}

    def _on_moved(self, stroke: Array | None) -> None:
        """Let the surface follow, with one request at a time, so that it never lags behind."""
        if self._trying and not self._trying.done:
            self._untried = stroke
        elif stroke is not None:
            self._untried, self._trying = None, self.logic.try_edit(self.state.result, **self._edit(stroke))
            self.panel.run(self._trying, lambda _: self._on_moved(self._untried))

    def _on_ended(self, stroke: Array) -> None:
        self._untried = None
        self.panel.say("")
        self.panel.run(self.logic.edit(self.state.result, **self._edit(stroke)))


def _organ_row(name: str, shown: Shown) -> Row:
    verdict = shown.verdict
    grade, millilitres = verdict.grade + ", confirmed" * verdict.confirmed, shown.surface.volume_mm3 / 1000
    cells = [style_of(name).title, grade, f"{verdict.expected_dice:.2f}", f"{millilitres:.1f}"]
    return Row(name, cells, f"Why: {verdict.reason}")


def _row(key: object, flag: Flag) -> Row:
    patch = flag.patch
    return Row(
        key,
        [style_of(flag.organ).title, patch.place, round(patch.area_mm2), f"{patch.doubt:.0%}"],
        _reason(flag),
    )


def _reason(flag: Flag) -> str:
    return f"Why: {flag.patch.reason}"


def _patches(count: int) -> str:
    if not count:
        return "No patch is flagged. Look through the slices before you use the result."
    return "1 patch may be wrong." if count == 1 else f"{count} patches may be wrong."
