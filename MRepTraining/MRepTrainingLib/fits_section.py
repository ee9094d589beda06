"""The table of fits: looking at one, excluding it, refitting it."""

from mreps import Fit
from mreps.imaging.volume import Scan, Volume
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.tables import Row, Table
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State

HEADINGS = ["Case", "Dice", "RMS mm", "Worst mm", "Legal", "Outlier", "Lean °"]


class FitsSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        self.table = Table(self.ui.fitTable, HEADINGS, lambda case: self._show_current())
        self.ui.organCombo.connect("currentIndexChanged(int)", lambda: self._show_current())
        panel.press(self.ui.excludeButton, self._exclude, "X")
        panel.press(self.ui.refitButton, self._refit, "A")
        panel.key("PgDown", lambda: self.table.step(1))
        panel.key("PgUp", lambda: self.table.step(-1))

    def refresh(self) -> None:
        ui, panel, fits = self.ui, self.panel, self.logic.fits
        ui.fitsSection.visible = fits is not None
        self.table.fill([self._row(case) for case in (*fits.cases, *fits.failures)] if fits else [])
        if (wanted := self.state.to_show) is not None:
            self.state.to_show = None
            self.table.pick(wanted)
        case = self.table.current
        ui.noteLabel.text = self._remarks(case) if case else ""
        ui.noteLabel.visible = bool(ui.noteLabel.text)
        ui.excludeButton.text = "Include (X)" if case in self.logic.excluded else "Exclude (X)"
        unpicked = None if fits and case in fits.cases else "Pick a fitted case first."
        panel.allow(ui.excludeButton, panel.busy or unpicked)
        panel.allow(
            ui.refitButton, panel.busy or unpicked or (None if self._fit(case) else self._remarks(case))
        )

    def _show_current(self) -> None:
        case, organ = self.table.current, self.state.organ
        self.panel.refresh()
        if fit := self._fit(case):

            def show(region: tuple[Scan, Volume]) -> None:
                if self.panel.entered and fit is self._fit(self.table.current):
                    self.state.display.show_fit(case, organ, fit, *region)

            self.panel.run(self.logic.region(case, organ), show)
        else:
            self.state.display.clear()

    def _fit(self, case: str) -> Fit | None:
        return self.logic.fits.cases.get(case, {}).get(self.state.organ) if self.logic.fits else None

    def _row(self, case: str) -> Row:
        fit, excluded = self._fit(case), case in self.logic.excluded
        if fit is None:
            return Row(case, [case, *[""] * 6], self._remarks(case), faint=True)
        name = f"{case} (excluded)" if excluded else f"{case} (check)" if fit.outlier else case
        numbers = round(fit.dice, 3), round(fit.rms_mm, 2), round(fit.worst_mm, 1)
        cells = [
            name,
            *numbers,
            "yes" if fit.legal else "no",
            round(fit.outlier_score, 1),
            round(fit.lean_deg),
        ]
        return Row(case, cells, self._remarks(case), excluded)

    def _remarks(self, case: str) -> str:
        fits, fit = self.logic.fits, self._fit(case)
        assert fits is not None
        if fit is None:
            return fits.failures.get(case, f"This case has no {self.state.organ}.")
        unlike = ["This one is unlike the others. Check its label, or exclude it."] if fit.outlier else []
        return " ".join(dict.fromkeys([*unlike, *fits.notes.get(case, ())]))

    def _exclude(self) -> None:
        self.logic.exclude(self.table.current, self.table.current not in self.logic.excluded)
        self.panel.refresh()

    def _refit(self) -> None:
        self.panel.run(self.logic.refit(self.table.current, self.state.organ), lambda _: self._show_current())
