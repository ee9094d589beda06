"""Leave-one-out: its table and its plot."""

import numpy as np

from mreps.imaging.measures import Measures
from mreps.workflows.scores import FINAL
from mreps_slicer.widgets.charts import Curve, draw_chart
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.tables import Row, Table
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State

_PLOTTED = ("fit", "start", "object", FINAL)


class ScoresSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        self.table = Table(
            self.ui.testTable, ["Case", "Dice", "Mean mm", "95% mm", "Worst mm"], self.state.show
        )
        self._drawn: list[Row] = []
        checked = self.ui.testContoursCheck
        panel.press(self.ui.testButton, lambda: panel.run(self.logic.leave_one_out(checked.checked)))

    def refresh(self) -> None:
        ui, panel, logic = self.ui, self.panel, self.logic
        ui.testSection.visible = not self.state.no_fits
        enough = logic.fits and len(logic.fits.cases) - len(logic.excluded) > 1
        panel.allow(
            ui.testButton, panel.busy or (None if enough else "This needs at least two fitted cases.")
        )
        cases = {
            case: organs[self.state.organ]
            for case, organs in logic.scores.items()
            if self.state.organ in organs
        }
        rows = [_row(case, stages[FINAL]) for case, stages in cases.items()]
        self.table.fill(rows)
        ui.testTable.visible = ui.testChart.visible = bool(rows)
        if rows and rows != self._drawn:
            self._drawn, ranks = rows, np.arange(1, len(rows) + 1)
            curves = [
                Curve(stage, ranks, np.sort([stages[stage].mean_mm for stages in cases.values()]))
                for stage in _PLOTTED
                if all(stage in stages for stages in cases.values())
            ]
            draw_chart(ui.testChart, curves, "Cases, best first", "Mean distance (mm)")


def _row(case: str, found: Measures) -> Row:
    distances = (round(mm, 2) for mm in (found.mean_mm, found.p95_mm, found.hausdorff_mm))
    return Row(case, [case, round(found.dice, 3), *distances])
