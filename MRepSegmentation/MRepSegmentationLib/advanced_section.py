"""Single stages, tube ends, the medial display, warps, and taking a day out of the prior."""

from functools import partial
from typing import Any

from mreps.base.choices import Stage
from mreps_slicer.scene import markups, models, nodes
from mreps_slicer.scene.nodes import RESULT, ROLE
from mreps_slicer.widgets.fields import set_items
from mreps_slicer.widgets.panel import Section
from MRepSegmentationLib.logic import MRepSegmentationLogic
from MRepSegmentationLib.state import ENDS, State

_COMPARED = (None, "start", "object", "atom")
_STAGE, _SKELETON = "stage", "skeleton"  # roles


class AdvancedSection(Section[MRepSegmentationLogic, State]):
    def set_up(self) -> None:
        ui, panel = self.ui, self.panel
        self._shown: object = None
        self._stages: dict[Stage, Any] = {
            "object": ui.objectStageButton,
            "atom": ui.atomStageButton,
            "voxel": ui.voxelStageButton,
        }
        for stage, button in self._stages.items():
            panel.press(button, partial(self._run_stage, stage))
        panel.press(ui.endsButton, self._place_ends)
        panel.press(ui.warpButton, self._warp)
        panel.press(ui.takeOutButton, self._take_out)
        ui.compareCombo.connect("currentIndexChanged(int)", lambda: panel.refresh())
        ui.skeletonCheck.connect("toggled(bool)", lambda: panel.refresh())
        ui.warpSelector.connect("currentNodeChanged(vtkMRMLNode*)", lambda: panel.refresh_soon())

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        staged = not self.state.no_result and self.state.result.facts["prior"]
        for button in self._stages.values():
            panel.allow(button, panel.busy or (None if staged else "Choose a prior and press Start first."))
        set_items(
            ui.tubeCombo,
            list(
                self.state.summary.tubes_first
                if self.state.summary
                else self.state.marks().get("contours", ())
            ),
        )
        no_image = None if self.state.image else "Load an image first."
        panel.allow(
            ui.endsButton,
            no_image or (None if ui.tubeCombo.count else "Choose a prior, or draw the tube, first."),
        )
        source = ui.warpSelector.currentNode()
        usable = (
            source
            and source.GetAttribute(ROLE) == RESULT
            and not (self.state.review and source is self.state.review.node)
        )
        panel.allow(
            ui.warpButton,
            panel.busy or self.state.no_result or (None if usable else "Choose another day's result."),
        )
        panel.allow(
            ui.takeOutButton,
            panel.busy or no_image or (None if self.state.summary else "Choose a prior first."),
        )
        self._show_extras()

    def _show_extras(self) -> None:
        """Draw an earlier stage and the atoms, if they are asked for."""
        review = None if self.state.no_result else self.state.review
        stage, atoms = _COMPARED[self.ui.compareCombo.currentIndex], self.ui.skeletonCheck.checked
        wanted = (review.outcome, stage, atoms) if review and (stage or atoms) else None
        if wanted == self._shown:
            return
        self._shown, organs = wanted, review.outcome.organs if review else {}
        earlier = {
            f"{name} {stage}": shown.stages[stage].surface
            for name, shown in organs.items()
            if stage in shown.stages
        }
        models.show_outlines(_STAGE, earlier)
        nodes.remove(*nodes.with_role(_SKELETON))
        for name, shown in organs.items() if atoms else ():
            models.add_skeleton(shown.model, name, _SKELETON, scratch=True)
        for model in review.models.values() if review else ():
            model.GetDisplayNode().SetOpacity(0.35 if atoms else 1.0)

    def _run_stage(self, stage: Stage) -> None:
        self.panel.run(self.logic.run_stage(self.state.result, stage))

    def _place_ends(self) -> None:
        panel, organ = self.panel, self.ui.tubeCombo.currentText
        self.state.take_mouse()
        nodes.remove(self.state.ends().get(organ))
        markups.start_placing(markups.add_markup("Line", f"{organ} ends", ENDS, self.state.image, organ))
        panel.say(f"In a sagittal or coronal view, click at the two ends of the {organ}. Then press Segment.")

    def _warp(self) -> None:
        panel, node = self.panel, self.ui.warpSelector.currentNode()
        source = next(review for review in self.logic.reviews() if review.node is node)
        panel.run(self.logic.warp(source, self.state.result))

    def _take_out(self) -> None:
        choices = self.state.choices()
        self.panel.run(self.logic.take_out(choices.image, self.state.prior, choices.channels))
