"""Building, saving and opening a prior."""

from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from mreps_slicer.jobs.building import Statistics
from mreps_slicer.logic import full_path
from mreps_slicer.widgets.fields import PRIOR_FILES, for_paths

if TYPE_CHECKING:
    from MRepTrainingLib.panel import MRepTrainingPanel


class PriorSection:
    def __init__(self, panel: "MRepTrainingPanel") -> None:
        self.panel, self.ui = panel, panel.ui
        self._own: object = None  # the file as this panel last wrote it, which needs no question to replace
        for_paths(self.ui.priorPath, files=PRIOR_FILES, saving=True)
        for_paths(self.ui.poolPath)
        panel.press(self.ui.buildButton, self._build)
        panel.press(self.ui.openButton, self._open)

    @property
    def _file(self) -> Path:
        path = full_path(self.ui.priorPath.currentPath)
        return Path(path if path.lower().endswith(".mprior") else f"{path}.mprior")

    def refresh(self) -> None:
        ui, panel, statistics = self.ui, self.panel, self.panel.logic.statistics
        unnamed = None if ui.priorPath.currentPath else "Choose the prior's file first."
        panel.allow(ui.buildButton, panel.busy or panel.no_fits or unnamed)
        panel.allow(
            ui.openButton, panel.busy or unnamed or (None if self._stamp() else "There is no such file.")
        )
        ui.priorLabel.text = statistics.text if statistics else ""
        ui.priorLabel.visible = statistics is not None

    def _stamp(self) -> object:
        return (self._file, self._file.stat().st_mtime_ns) if self._file.is_file() else None

    def _build(self) -> None:
        taken = self._stamp() not in (None, self._own)
        if taken and not slicer.util.confirmOkCancelDisplay(f"{self._file} exists. Replace it?"):
            self.panel.say(f"Nothing was written, since {self._file.name} exists.")
            return
        self.panel.run(self.panel.logic.build(self._file, self.ui.poolPath.currentPath), self._on_built)

    def _on_built(self, statistics: Statistics) -> None:
        self._own = self._stamp()

    def _open(self) -> None:
        self.panel.run(self.panel.logic.open_prior(self._file), self.panel.cases.on_fitted)
