"""What the sections of the training panel share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mreps_slicer.jobs.training import Fits
from mreps_slicer.logic import full_path
from mreps_slicer.widgets.panel import Panel
from MRepTrainingLib.display import Display
from MRepTrainingLib.logic import MRepTrainingLogic

FOLDERS, SCENE = range(2)  # where the cases are taken from


@dataclass(eq=False)
class State:
    panel: Panel[MRepTrainingLogic]
    display: Display = field(default_factory=Display)
    to_show: str | None = None  # a case for the table of fits to pick
    roles: tuple[str, ...] | None = None  # that the user has changed, while a whole plan is listed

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


def prior_file(field: Any) -> Path:
    """Return the prior's file that a path field names, with or without its ending."""
    path = full_path(field.currentPath)
    return Path(path if path.lower().endswith(".mprior") else f"{path}.mprior")
