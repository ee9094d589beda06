"""Building, saving and opening a prior."""

from functools import partial
from pathlib import Path

from mreps_slicer.widgets.fields import PRIOR_FILES, for_paths
from mreps_slicer.widgets.panel import Section
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State, prior_file


class PriorSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        for_paths(self.ui.priorPath, files=PRIOR_FILES, saving=True)
        for_paths(self.ui.poolPath)
        panel.press(self.ui.buildButton, self._build)
        panel.press(self.ui.openButton, self._open)

    @property
    def _file(self) -> Path:
        return prior_file(self.ui.priorPath)

    def refresh(self) -> None:
        ui, panel, statistics = self.ui, self.panel, self.logic.statistics
        unnamed = None if ui.priorPath.currentPath else "Choose the prior's file first."
        panel.allow(ui.buildButton, panel.busy or self.state.no_fits or unnamed)
        panel.allow(
            ui.openButton,
            panel.busy or unnamed or (None if self._file.is_file() else "There is no such file."),
        )
        ui.priorLabel.text = statistics.text if statistics else ""
        ui.priorLabel.visible = statistics is not None

    def _build(self) -> None:
        pool, keep = self.ui.poolPath.currentPath, self.ui.keepLabelsCheck.checked
        self.panel.write(partial(self.logic.build, self._file, pool, keep_labels=keep))

    def _open(self) -> None:
        self.panel.run(self.logic.open_prior(self._file), self.state.take_up)
