"""Writing the result."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

import slicer

from mreps.base.choices import LabelFormat
from mreps.io.names import safe_name
from mreps_slicer.logic import full_path
from mreps_slicer.scene.volumes import from_database
from mreps_slicer.widgets.fields import for_paths

if TYPE_CHECKING:
    from MRepSegmentationLib.panel import MRepSegmentationPanel

FORMATS = get_args(LabelFormat)


class ExportSection:
    def __init__(self, panel: "MRepSegmentationPanel") -> None:
        self.panel, self.ui = panel, panel.ui
        for_paths(self.ui.exportPath)
        for_paths(self.ui.seriesPath)
        panel.press(self.ui.exportButton, self._export)

    @property
    def _needs_series(self) -> bool:
        image = self.panel.image
        return FORMATS[self.ui.formatCombo.currentIndex] == "rtstruct" and not (
            image and from_database(image)
        )

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        ui.exportSection.visible = not panel.no_result
        ui.seriesPath.visible = ui.seriesPathCaption.visible = self._needs_series
        lacking = None if ui.exportPath.currentPath else "Choose a folder first."
        if self._needs_series and not ui.seriesPath.currentPath:
            lacking = "An RT Structure Set refers to its images. Choose the folder of their DICOM files."
        panel.allow(ui.exportButton, panel.no_result or panel.busy or lacking)

    def _export(self) -> None:
        ui, panel, review = self.ui, self.panel, self.panel.patches.review
        folder = full_path(Path(ui.exportPath.currentPath, safe_name(panel.image.GetName())))
        taken = Path(folder).exists() and folder != review.facts.get("exported")
        if taken and not slicer.util.confirmOkCancelDisplay(f"{folder} exists. Replace the result in it?"):
            panel.say(f"Nothing was written, since {folder} exists.")
            return
        series = ui.seriesPath.currentPath if self._needs_series else None
        panel.run(panel.logic.export(review, folder, FORMATS[ui.formatCombo.currentIndex], series))
