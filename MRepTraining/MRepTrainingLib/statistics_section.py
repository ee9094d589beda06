"""What a prior has learned: its modes of shape, and its quantile functions."""

from typing import Any

import ctk
import numpy as np

from mreps.shape.prior import ShapePrior
from mreps_slicer.widgets.charts import Curve, draw_chart
from mreps_slicer.widgets.fields import for_paths
from mreps_slicer.widgets.panel import Section
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import State

_SLIDERS = 3  # at first


class StatisticsSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        panel = self.panel
        self.sliders: list[Any] = []
        self._shape: ShapePrior | None = None
        self._rng = np.random.default_rng()
        for_paths(self.ui.studyPath)
        panel.press(self.ui.meanButton, lambda: self._walk_to(np.zeros(len(self.sliders))))
        panel.press(self.ui.sampleButton, self._sample)
        panel.press(
            self.ui.studyButton, lambda: panel.run(self.logic.export_study(self.ui.studyPath.currentPath))
        )
        self.ui.modeBox.connect("valueChanged(int)", lambda: self._arrange_sliders())

    def refresh(self) -> None:
        ui, panel, statistics = self.ui, self.panel, self.logic.statistics
        learned = statistics.organs.get(self.state.organ) if statistics else None
        shape = learned.shape if learned else None
        ui.shapeSection.visible = ui.appearanceSection.visible = shape is not None
        panel.allow(
            ui.studyButton, panel.busy or (None if ui.studyPath.currentPath else "Choose a folder first.")
        )
        if shape is self._shape:
            return
        self._shape = shape
        if learned:
            self._show_modes(learned.shape, learned.remark)
            regions = learned.quantiles.items()
            curves = [Curve(name, np.linspace(0, 100, len(mean)), mean, sd) for name, (mean, sd) in regions]
            draw_chart(ui.quantileChart, curves, "Quantile (%)", "Intensity, mean and SD")

    def _show_modes(self, shape: ShapePrior, remark: str) -> None:
        ui, count = self.ui, len(shape.variances)
        ui.groupsLabel.text, ui.groupsLabel.visible = remark, bool(remark)
        ui.modeBox.maximum, ui.modeBox.value = max(count, 1), min(count, _SLIDERS)
        ui.modeBox.visible = ui.modeBoxCaption.visible = count > _SLIDERS
        self._arrange_sliders()
        self._set_sliders(np.zeros(len(self.sliders)))
        ui.varianceChart.visible = count > 0
        if count:
            shares = Curve(
                "", np.arange(1, count + 1), 100 * shape.variances / shape.variances.sum(), bars=True
            )
            draw_chart(ui.varianceChart, [shares], "Mode", "Share of the variance (%)")

    def _arrange_sliders(self) -> None:
        """Show a slider for each of the modes asked for."""
        shown = min(self.ui.modeBox.value, len(self._shape.variances)) if self._shape else 0
        rows = self.ui.modesFrame.layout()
        while len(self.sliders) < shown:
            slider = ctk.ctkSliderWidget()
            slider.decimals, slider.singleStep, slider.suffix = 1, 0.1, " SD"
            slider.minimum, slider.maximum, slider.value = -3.0, 3.0, 0.0
            slider.toolTip = "Walk along this mode. A shape that would fold is drawn back towards the mean."
            slider.connect("valueChanged(double)", lambda: self._show())
            self.sliders.append(slider)
            rows.addRow(f"Mode {len(self.sliders)}:", slider)
        for mode, slider in enumerate(self.sliders):
            slider.visible = rows.labelForField(slider).visible = mode < shown

    def _set_sliders(self, scores: Any) -> None:
        for slider, score in zip(self.sliders, scores, strict=False):
            blocked = slider.blockSignals(True)
            slider.value = float(score)
            slider.blockSignals(blocked)

    def _walk_to(self, scores: Any) -> None:
        self._set_sliders(scores)
        self._show()

    def _show(self) -> None:
        if self._shape:
            scores = np.array([slider.value for slider in self.sliders[: self.ui.modeBox.value]])
            self.state.display.show_shape(
                self.state.organ, self._shape.along(scores[: len(self._shape.variances)])
            )

    def _sample(self) -> None:
        assert self._shape is not None
        model = self._shape.sample(self._rng)
        self._set_sliders(self._shape.scores(model))
        self.state.display.show_shape(self.state.organ, model)
