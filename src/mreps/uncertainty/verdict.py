"""One word on a whole organ, with the Dice to expect and the reason."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.surface import Surface

Grade = Literal["good", "doubtful", "failed"]
FAILED_BELOW = 0.6  # Dice
GOOD_FROM = 0.8  # or more, where the prior's trials did much better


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
    """Return the Dice that errors with this `error_share` cost, with a `bias` in its log odds."""
    odds = np.exp(bias) * max(share, 0)
    return float(odds / (1 + odds))
