"""A group study: whether shape differs with what a spreadsheet says of the cases, and where."""

from mreps.shape.differences import MEASURES, Difference
from mreps_slicer.widgets.fields import for_paths
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.tables import Row, Table
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State


class GroupsSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        ui = self.ui
        self.table = Table(ui.groupsTable, ["Term", "Measure", "Effect", "p"], self._show, wide=1)
        for_paths(ui.covariatesPath, files="Spreadsheet (*.csv *.tsv *.txt)")
        for_paths(ui.groupsPath)
        self.panel.press(ui.compareButton, self._compare)

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        ui.groupsSection.visible = not self.state.no_fits
        ready = ui.covariatesPath.currentPath and ui.termsEdit.text.strip()
        panel.allow(
            ui.compareButton, panel.busy or (None if ready else "Choose a spreadsheet and its columns.")
        )
        rows = [
            Row(
                (term, row["measure"]),
                [term, MEASURES[row["measure"]], float(f"{row['effect']:.3g}"), round(row["p"], 4)],
                found.contrast,
            )
            for term, found in self._terms.items()
            for row in found.rows()
        ]
        self.table.fill(rows)
        ui.groupsTable.visible = bool(rows)

    @property
    def _terms(self) -> dict[str, Difference]:
        return self.logic.differences.get(self.state.organ, {})

    def _compare(self) -> None:
        def show_first(_: object) -> None:
            self.panel.refresh()
            if self._terms and self.panel.entered:
                self.table.pick((next(iter(self._terms)), "displacement_map_mm"))

        ui = self.ui
        given = ui.covariatesPath.currentPath, ui.termsEdit.text, ui.groupsPath.currentPath
        self.panel.run(self.logic.compare_groups(*given), show_first)

    def _show(self, key: tuple[str, str]) -> None:
        term, measure = key
        name = "thickness" if measure.startswith("thickness") else "displacement"
        self.state.display.show_difference(self.state.organ, self._terms[term], name)
