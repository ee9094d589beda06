"""The training panel: the organ in view, and the sections."""

from typing import Any

from mreps_slicer.widgets.fields import set_items
from mreps_slicer.widgets.panel import Panel
from MRepTrainingLib.cases_section import CasesSection
from MRepTrainingLib.fits_section import FitsSection
from MRepTrainingLib.groups_section import GroupsSection
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.plan_section import PlanSection
from MRepTrainingLib.prior_section import PriorSection
from MRepTrainingLib.scores_section import ScoresSection
from MRepTrainingLib.share_section import ShareSection
from MRepTrainingLib.state import State
from MRepTrainingLib.statistics_section import StatisticsSection


class MRepTrainingPanel(Panel[MRepTrainingLogic]):
    def __init__(self, module_widget: Any) -> None:
        super().__init__(module_widget, "UI/MRepTraining.ui", MRepTrainingLogic())
        ui = self.ui
        self.state = state = State(self)
        self.fits, self.statistics = FitsSection(self, state), StatisticsSection(self, state)
        self.sections = [
            *(PlanSection(self, state), CasesSection(self, state), self.fits, PriorSection(self, state)),
            *(self.statistics, GroupsSection(self, state), ScoresSection(self, state)),
            ShareSection(self, state),
        ]
        self.settings.keep(
            *(ui.sourceCombo, ui.imagesPath, ui.labelsPath, ui.organsEdit, ui.alignCombo, ui.priorPath),
            *(
                ui.modalityCombo,
                ui.figureCombo,
                ui.landmarksPath,
                ui.poolPath,
                ui.reviewedCheck,
                ui.keepLabelsCheck,
                ui.studyPath,
            ),
            *(ui.covariatesPath, ui.termsEdit, ui.groupsPath),
            *(ui.descriptionEdit, ui.licenceEdit, ui.sharedPath),
        )
        ui.skeletonCheck.connect("toggled(bool)", self.state.display.show_atoms)

    def exit(self) -> None:
        self.state.display.clear()
        super().exit()

    def update(self) -> None:
        logic, ui = self.logic, self.ui
        if logic.saved and logic.runner.idle:
            self.run(logic.open_saved())
        set_items(ui.organCombo, list(logic.fits.organs) if logic.fits else [])
        ui.organCombo.visible = ui.organComboCaption.visible = (
            ui.skeletonCheck.visible
        ) = not self.state.no_fits
