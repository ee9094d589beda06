"""What the sections of the training panel share."""

from dataclasses import dataclass, field

from mreps_slicer.jobs.training import Fits
from mreps_slicer.widgets.panel import Panel
from MRepTrainingLib.display import Display
from MRepTrainingLib.logic import MRepTrainingLogic


@dataclass(eq=False)
class State:
    panel: Panel[MRepTrainingLogic]
    display: Display = field(default_factory=Display)
    to_show: str | None = None  # a case for the table of fits to pick

    @property
    def organ(self) -> str:
        return self.panel.ui.organCombo.currentText

    @property
    def no_fits(self) -> str | None:
        return None if self.panel.logic.fits else "Press Fit first."

    def show(self, case: str) -> None:
        self.to_show = case
        self.panel.refresh()

    def take_up(self, fits: Fits) -> None:
        """Turn from choosing cases to looking at their fits."""
        self.panel.ui.casesSection.collapsed = True
        if fits.failures:
            self.panel.say(
                f"Left out: {', '.join(fits.failures)}. Pick one in the table to see why.", bad=True
            )
        self.show(next(iter(fits.cases)))
