"""Writing a copy of the prior that can be published."""

from functools import partial

from mreps_slicer.widgets.fields import PRIOR_FILES, for_paths
from mreps_slicer.widgets.panel import Section
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State, prior_file


class ShareSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        for_paths(self.ui.sharedPath, files=PRIOR_FILES, saving=True)
        self.panel.press(self.ui.shareButton, self._share)

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        unbuilt = (
            None if prior_file(ui.priorPath).is_file() else "Build the prior, or choose its file, first."
        )
        unnamed = None if ui.sharedPath.currentPath else "Choose a file for the copy."
        panel.allow(ui.shareButton, panel.busy or unbuilt or unnamed)

    def _share(self) -> None:
        ui = self.ui
        files = prior_file(ui.priorPath), prior_file(ui.sharedPath)
        self.panel.write(partial(self.logic.share, *files, ui.descriptionEdit.text, ui.licenceEdit.text))
