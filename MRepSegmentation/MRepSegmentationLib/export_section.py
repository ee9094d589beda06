"""Writing the result."""

from functools import partial
from typing import get_args

from mreps.base.choices import LabelFormat
from mreps_slicer.scene.volumes import from_database
from mreps_slicer.widgets.fields import for_paths
from mreps_slicer.widgets.panel import Section
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.state import State

FORMATS = get_args(LabelFormat)


class ExportSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        for_paths(self.ui.exportPath)
        for_paths(self.ui.seriesPath)
        panel.press(self.ui.exportButton, self._export)

    @property
    def _needs_series(self) -> bool:
        image = self.state.image
        return FORMATS[self.ui.formatCombo.currentIndex] in ("rtstruct", "dicom-seg") and not (
            image and from_database(image)
        )

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        ui.exportSection.visible = not self.state.no_result
        ui.seriesPath.visible = ui.seriesPathCaption.visible = self._needs_series
        lacking = None if ui.exportPath.currentPath else "Choose a folder first."
        if self._needs_series and not ui.seriesPath.currentPath:
            lacking = "A DICOM result refers to its images. Choose the folder of their DICOM files."
        panel.allow(ui.exportButton, self.state.no_result or panel.busy or lacking)

    def _export(self) -> None:
        ui, review = self.ui, self.state.result
        form = FORMATS[ui.formatCombo.currentIndex]
        series = ui.seriesPath.currentPath if self._needs_series else None
        self.panel.run(
            self.logic.folder_within(review, ui.exportPath.currentPath),
            lambda folder: self.panel.write(partial(self.logic.export, review, folder, form, series)),
        )
