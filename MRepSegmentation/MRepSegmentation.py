"""The clinician's module. Slicer runs this file at every start, so the work is in MRepSegmentationLib."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

_SOURCE = Path(__file__).resolve().parents[1] / "src"  # a build has the packages beside this file instead
if (_SOURCE / "mreps_slicer").is_dir() and str(_SOURCE) not in sys.path:
    sys.path.insert(0, str(_SOURCE))

from mreps_slicer import startup  # noqa: E402

__getattr__ = startup.lazy_logic("MRepSegmentation")


class MRepSegmentation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "M-rep Segmentation"
        parent.categories = ["Segmentation"]
        parent.contributors = startup.CONTRIBUTORS
        parent.acknowledgementText = startup.THANKS
        parent.helpText = (
            "Segments organs with medial shape models. Choose an image and a prior from M-rep Training, and "
            "press <b>Segment</b>. Without a prior, draw three contours first. Then go through the flagged "
            "patches: click on the true boundary, or mark the patch as fine. "
            "<b>Load example</b> generates a pelvis to try this on."
        )
        startup.offer_example(self, "Pelvis phantom to segment")


class MRepSegmentationWidget(startup.PanelWidget):
    pass


class MRepSegmentationFileReader:
    """Lets `.mrep.json` files be dropped on Slicer."""

    def __init__(self, parent: Any) -> None:
        self.parent = parent

    def description(self) -> str:
        return "M-rep"

    def fileType(self) -> str:
        return "MRepFile"

    def extensions(self) -> list[str]:
        return ["M-rep (*.mrep.json)"]

    def canLoadFileConfidence(self, path: str) -> float:
        return 0.8 if path.lower().endswith(".mrep.json") else 0.0

    def load(self, properties: dict[str, Any]) -> bool:
        import vtk

        from mreps.base.errors import InputError
        from mreps_slicer.scene.models import add_mrep_file

        try:
            self.parent.loadedNodes = [node.GetID() for node in add_mrep_file(properties["fileName"])]
        except InputError as error:
            self.parent.userMessages().AddMessage(vtk.vtkCommand.ErrorEvent, str(error))
            return False
        return True


class MRepSegmentationTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_example()

    def test_example(self) -> None:
        from MRepSegmentationLib.choices import Choices
        from MRepSegmentationLib.logic import MRepSegmentationLogic

        from mreps.imaging.measures import compare_masks
        from mreps_slicer.jobs.example import new_day

        slicer.mrmlScene.Clear()
        with closing(MRepSegmentationLogic()) as logic:
            masks = logic.segment(Choices(*logic.load_example().wait())).wait().masks()
        for organ, truth in new_day().masks.items():
            self.assertGreater(compare_masks(masks[organ], truth).dice, 0.8, organ)
        self.delayDisplay("The example was segmented correctly.")
