"""The training panel: the organ in view, and the sections."""

from typing import Any

from mreps_slicer.widgets.fields import set_items
from mreps_slicer.widgets.panel import Panel
from MRepTrainingLib.cases_section import CasesSection
from MRepTrainingLib.display import Display
from MRepTrainingLib.fits_section import FitsSection
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.prior_section import PriorSection
from MRepTrainingLib.scores_section import ScoresSection
from MRepTrainingLib.statistics_section import StatisticsSection


class MRepTrainingPanel(Panel[MRepTrainingLogic]):
    def __init__(self, module_widget: Any) -> None:
        super().__init__(module_widget, "UI/MRepTraining.ui", MRepTrainingLogic())
        ui = self.ui
        self.display = Display()
        self.cases, self.fits = CasesSection(self), FitsSection(self)
        self.statistics, self.scores = StatisticsSection(self), ScoresSection(self)
        self.sections = [self.cases, self.fits, PriorSection(self), self.statistics, self.scores]
        self.settings.keep(
            *(ui.sourceCombo, ui.imagesPath, ui.labelsPath, ui.organsEdit, ui.alignCombo, ui.priorPath),
            *(
                ui.modalityCombo,
                ui.figureCombo,
                ui.landmarksPath,
                ui.poolPath,
                ui.reviewedCheck,
                ui.studyPath,
            ),
        )
        ui.organCombo.connect("currentIndexChanged(int)", self._on_organ)
        ui.skeletonCheck.connect("toggled(bool)", self.display.show_atoms)

    @property
    def organ(self) -> str:
        return self.ui.organCombo.currentText

    @property
    def no_fits(self) -> str | None:
        return None if self.logic.fits else "Press Fit first."

    def exit(self) -> None:
        self.display.clear()
        super().exit()

    def update(self) -> None:
        logic, ui = self.logic, self.ui
        if logic.saved and logic.runner.idle:
            self.run(logic.open_saved())
        set_items(ui.organCombo, list(logic.fits.organs) if logic.fits else [])
        ui.organCombo.visible = ui.organComboCaption.visible = ui.skeletonCheck.visible = not self.no_fits

    def _on_organ(self) -> None:
        self.refresh()
        self.fits.show_current()
