"""One word on a whole organ, with the Dice to expect and the reason."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.surface import Surface

Grade = Literal["good", "doubtful", "failed"]
FAILED_BELOW = 0.6  # Dice
GOOD_FROM = 0.8  # and no lower than DROP under the prior's usual Dice
DROP = 0.05
LOSS = (0.0, 1.0)  # the log of the Dice lost is the first plus the second times that of `error_share`


@dataclass(frozen=True)
class Alarm:
    """Something about an organ as a whole that training never showed."""

    grade: Grade
    reason: str


@dataclass(frozen=True)
class Verdict:
    expected_dice: float
    good_from: float = GOOD_FROM  # the least expected Dice that is called good
    alarm: Alarm | None = None
    confirmed: bool = False  # the user has looked at the organ itself, and accepts it

    @property
    def grade(self) -> Grade:
        if self.expected_dice < FAILED_BELOW or (self.alarm and self.alarm.grade == "failed"):
            return "failed"
        return "doubtful" if self.alarm or self.expected_dice < self.good_from else "good"

    @property
    def reason(self) -> str:
        if self.alarm:
            return self.alarm.reason
        if self.grade == "good":
            return "nothing about it stands out"
        return (
            "much of its boundary is unsure" if self.grade == "doubtful" else "most of its boundary is unsure"
        )

    @property
    def usable(self) -> bool:
        """Whether the organ may go into a structure set, a dose sum or a prior."""
        return self.grade != "failed" or self.confirmed

    def rescaled(self, share: float) -> "Verdict":
        """Return the verdict once the expected error is this share of what it was."""
        return replace(self, expected_dice=float(np.clip(1 - share * (1 - self.expected_dice), 0, 1)))


def error_share(surface: Surface, errors_mm: Array) -> float:
    """Return the volume between a boundary and one that is off by these errors, over twice its own."""
    return float(surface.areas @ errors_mm / (2 * max(surface.volume_mm3, 1e-9)))


def dice_lost(share: float, bias: float = 0.0) -> float:
    """Return the Dice that median errors with this `error_share` are expected to cost."""
    odds = np.exp(LOSS[0] + bias + LOSS[1] * np.log(max(share, 1e-9)))
    return float(odds / (1 + odds))
