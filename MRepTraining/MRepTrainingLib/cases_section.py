"""Choosing the cases, the organs and the alignment, and the Fit button."""

from pathlib import Path
from typing import get_args

import slicer

from mreps.base.choices import Align, FigureChoice, ModalityChoice
from mreps_slicer.jobs.example import ORGANS
from mreps_slicer.jobs.training import Method
from mreps_slicer.widgets.fields import for_paths, listed_in
from mreps_slicer.widgets.panel import Section
from mreps_slicer.widgets.tables import Row, Table
from MRepTrainingLib import scene_cases
from MRepTrainingLib.logic import MRepTrainingLogic
from MRepTrainingLib.state import FOLDERS, SCENE, State

ALIGNMENTS, MODALITIES, FIGURES = map(get_args, (Align, ModalityChoice, FigureChoice))


class CasesSection(Section[MRepTrainingLogic, State]):
    def set_up(self) -> None:
        ui, panel = self.ui, self.panel
        self.table = Table(ui.sceneTable, ["Image", "Labels"], lambda name: panel.refresh())
        self._in_folder: tuple[str, ...] = ()
        for edit in ui.imagesPath, ui.labelsPath, ui.landmarksPath:
            for_paths(edit)
        for selector in ui.imageSelector, ui.labelsSelector:
            selector.connect("currentNodeChanged(vtkMRMLNode*)", lambda: panel.refresh_soon())
        panel.press(ui.exampleButton, lambda: panel.run(self.logic.load_example(), self._on_example))
        panel.press(ui.addButton, self._add)
        panel.press(ui.addAllButton, self._add_all)
        panel.press(ui.removeButton, self._remove)
        panel.press(ui.fitButton, self._fit)

    @property
    def _from_scene(self) -> bool:
        return self.ui.sourceCombo.currentIndex == SCENE

    def refresh(self) -> None:
        ui, panel = self.ui, self.panel
        ui.foldersFrame.visible, ui.sceneFrame.visible = not self._from_scene, self._from_scene
        self.table.fill([Row(name, [name, node.GetName()]) for name, node in scene_cases.cases().items()])
        paired = ui.imageSelector.currentNode() and ui.labelsSelector.currentNode()
        panel.allow(ui.addButton, None if paired else "Choose an image and its labels first.")
        panel.allow(ui.removeButton, None if self.table.current else "Pick a case in the list first.")
        folder = ui.labelsPath.currentPath
        if folder:
            panel.ensure("labels", folder, lambda: self.logic.labels_found(folder), self._on_labels)
        else:
            panel.drop("labels")
            self._in_folder = ()
        found = self._found()
        ui.foundLabel.text = f"The labels hold: {', '.join(found[:30])}{', ...' if found[30:] else ''}"
        ui.foundLabel.visible = bool(found) and self.state.roles is None
        ui.hintLabel.text = self._obstacle() or ""
        ui.hintLabel.visible = bool(ui.hintLabel.text)
        panel.allow(ui.fitButton, panel.busy or self._obstacle())
        panel.allow(ui.exampleButton, panel.busy)

    def _found(self) -> list[str]:
        if not self._from_scene:
            return list(self._in_folder)
        return list(
            {name: None for node in scene_cases.cases().values() for name in scene_cases.label_names(node)}
        )

    def _obstacle(self) -> str | None:
        if self._from_scene and not self.table.keys:
            return "Add at least one case from the scene."
        if not self._from_scene and not self.ui.imagesPath.currentPath:
            return "Choose the folders of the images and of their labels, or load the example."
        if listed_in(self.ui.organsEdit) or self.state.roles is not None:
            return None
        return "Name the organs, as in: bladder=1, prostate=2"

    def _on_labels(self, found: tuple[str, ...]) -> None:
        self._in_folder = found
        self._suggest_organs()

    def _suggest_organs(self) -> None:
        """Named segments are likely to be the organs; a clinic's long list of ROIs is not."""
        names = [name for name in self._found() if not name.isdecimal()]
        if not self.ui.organsEdit.text and self.state.roles is None and len(names) <= 5:
            self.ui.organsEdit.text = ", ".join(names)
        self.panel.refresh()

    def _add(self) -> None:
        ui = self.ui
        images = [
            node for node in (ui.imageSelector.currentNode(), ui.secondImageSelector.currentNode()) if node
        ]
        scene_cases.add_case(ui.labelsSelector.currentNode(), images, ui.landmarksSelector.currentNode())
        self._suggest_organs()

    def _add_all(self) -> None:
        scene_cases.add_all()
        if not scene_cases.cases():
            self.panel.say("No segmentation in the scene knows its image. Add each case by hand.")
        self._suggest_organs()

    def _remove(self) -> None:
        scene_cases.remove_case(scene_cases.cases()[self.table.current])
        self.panel.refresh()

    def _fit(self) -> None:
        ui, logic = self.ui, self.logic
        method = Method(
            tuple(listed_in(ui.organsEdit)),
            ALIGNMENTS[ui.alignCombo.currentIndex],
            MODALITIES[ui.modalityCombo.currentIndex],
            FIGURES[ui.figureCombo.currentIndex],
            ui.reviewedCheck.checked,
            self.state.roles or (),
        )
        if self._from_scene:
            self.panel.run(logic.fit_scene(method), self.state.take_up)
        else:
            folders = ui.imagesPath.currentPath, ui.labelsPath.currentPath
            self.panel.run(
                logic.fit_folders(*folders, method, ui.landmarksPath.currentPath), self.state.take_up
            )

    def _on_example(self, folders: tuple[str, str]) -> None:
        ui = self.ui
        ui.sourceCombo.currentIndex, ui.organsEdit.text = FOLDERS, ORGANS
        ui.imagesPath.currentPath, ui.labelsPath.currentPath = folders
        own = Path(slicer.app.defaultScenePath, "example.mprior")  # Slicer empties its cache
        ui.priorPath.currentPath = ui.priorPath.currentPath or str(own)
        self.panel.say("These are labelled days of one generated patient. Press Fit.")
