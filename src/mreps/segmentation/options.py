"""What a caller may choose about segmenting."""

from dataclasses import dataclass, field
from typing import get_args

from mreps.base.choices import USUAL_TOLERANCE_MM, MatchChoice, Stage, require_choice, require_tolerance

STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True)
class Options:
    match: MatchChoice = "auto"
    tolerance_mm: float = USUAL_TOLERANCE_MM
    until: Stage = "voxel"
    other_patient: bool = False  # whether one patient's prior may be used on another's scan
    ends: dict[str, tuple[float, float]] = field(default_factory=dict)  # LPS z of an organ's two flat ends

    def __post_init__(self) -> None:
        require_choice("match", self.match, MatchChoice)
        require_choice("stage", self.until, Stage)
        require_tolerance(self.tolerance_mm)
