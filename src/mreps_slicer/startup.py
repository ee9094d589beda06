"""What the module files need while Slicer starts. It imports nothing heavy."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

CONTRIBUTORS = ["The mreps developers"]
THANKS = (
    "After Pizer et al., <i>Segmentation by Posterior Optimization of M-reps</i>, and Merck et al., "
    "<i>A Methodology and Implementation for Constructing Geometric Priors</i>. "
    "This is research software, not a medical device."
)


class PanelWidget(ScriptedLoadableModuleWidget):
    """A module's widget. It hands Slicer's calls on to `<Module>Lib.panel.<Module>Panel`."""

    def setup(self) -> None:
        super().setup()
        self.panel = getattr(import_module(f"{self.moduleName}Lib.panel"), f"{self.moduleName}Panel")(self)
        self.logic, self.ui = self.panel.logic, self.panel.ui
        if self.parent.isEntered:  # after Reload, Slicer does not enter it again
            self.enter()

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.cleanup()


def lazy_logic(module: str) -> Callable[[str], Any]:
    """Return a `__getattr__` for a module file, which imports `<Module>Logic` when it is first asked for."""

    def find(name: str) -> Any:
        if name != f"{module}Logic":
            raise AttributeError(name)
        return getattr(import_module(f"{module}Lib.logic"), name)

    return find


def offer_example(module: Any, title: str) -> None:
    """Give a module an entry in Sample Data, which opens it and presses its Load example button."""
    name = module.moduleName

    def load(source: object) -> None:
        slicer.util.selectModule(name)
        slicer.util.getModuleWidget(name).ui.exampleButton.click()

    def register() -> None:
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="M-reps",
            sampleName=title,
            uris="generated:",  # nothing is downloaded, but Sample Data wants one of each
            fileNames=name,
            nodeNames=name,
            thumbnailFileName=module.resourcePath(f"Icons/{name}.png"),
            customDownloader=load,
        )

    slicer.app.connect("startupCompleted()", register)
