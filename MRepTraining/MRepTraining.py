"""The training module. Slicer runs this file at every start, so the work is in MRepTrainingLib."""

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

__getattr__ = startup.lazy_logic("MRepTraining")


class MRepTraining(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "M-rep Training"
        parent.categories = ["Segmentation"]
        parent.contributors = startup.CONTRIBUTORS
        parent.acknowledgementText = startup.THANKS
        parent.helpText = (
            "Trains a prior for M-rep Segmentation from labelled scans; one is enough to begin. Choose the "
            "cases and the organs, and press <b>Fit</b>. Look through the fits, then <b>Build and save</b>. "
            "<b>Load example</b> generates a few days of one patient to try this on."
        )
        startup.offer_example(self, "Pelvis phantom to train on")


class MRepTrainingWidget(startup.PanelWidget):
    pass


class MRepTrainingTest(ScriptedLoadableModuleTest):
    def runTest(self) -> None:
        self.test_example()

    def test_example(self) -> None:
        from MRepTrainingLib.logic import MRepTrainingLogic

        from mreps_slicer.jobs.training import Method

        slicer.mrmlScene.Clear()
        with closing(MRepTrainingLogic()) as logic:
            fits = logic.fit_folders(*logic.load_example().wait(), Method(("prostate=2",))).wait()
        self.assertGreater(min(organs["prostate"].dice for organs in fits.cases.values()), 0.9)
        self.delayDisplay("The example was fitted correctly.")
