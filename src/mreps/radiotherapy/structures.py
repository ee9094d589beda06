"""One ROI of a plan, and what becomes of it on a treatment day."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from mreps.base.arrays import Array
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface

Role = Literal["mrep", "rigid", "couch", "body", "warp", "derived", "skip"]
ROLES: dict[Role, str] = {
    "mrep": "segmented with an m-rep",
    "rigid": "moves with the bones",
    "couch": "moves with the couch",
    "body": "found in the image",
    "warp": "follows the warp",
    "derived": "made again",
    "skip": "left out",
}
_KINDS = {
    "PTV": r"[^a-z]*[a-z]?ptv.*",
    "CTV": r"[^a-z]*([a-z]|hr.?|ir.?)?ctv.*",
    "GTV": r"[^a-z]*[a-z]?gtv.*",
    "EXTERNAL": r"body|external|patient( outline)?|outer.?contour",
    "SUPPORT": r"(couch|table).*",
    "AVOIDANCE": r"(.*[^a-z])?prv.*",
}


@dataclass(frozen=True, eq=False)
class Structure:
    name: str
    number: int
    colour: tuple[int, ...] = ()  # red, green and blue, to 255; none if the plan gives none
    kind: str = ""  # DICOM's interpreted type, such as ORGAN or PTV, if the plan gives one
    surface: Surface | None = None  # of its closed contours
    marks: tuple[Contour, ...] = ()  # its open contours; a point is one of a single point
    role: Role = "warp"
    rule: str = ""  # of a derived structure; see `rules`

    @property
    def likely_kind(self) -> str:
        """Its type. Planning systems call many a target ORGAN, so there its name counts for more."""
        return kind_by_name(self.name) or self.kind if self.kind in ("", "ORGAN") else self.kind

    def transformed(self, matrix: Array) -> "Structure":
        marks = tuple(mark.transformed(matrix) for mark in self.marks)
        return replace(self, surface=self.surface and self.surface.transformed(matrix), marks=marks)

    @property
    def fate(self) -> str:
        if not (self.surface or self.marks or self.rule or self.role == "skip"):
            return "stays empty"
        return f"{ROLES[self.role]}: {self.rule}" if self.rule else ROLES[self.role]


@dataclass(frozen=True, eq=False)
class StructureSet:
    """A plan's structures as a prior keeps them, in the planning scan's world."""

    structures: tuple[Structure, ...]
    image_digest: str  # of that scan
    prior_to_scan: Array


def kind_by_name(name: str) -> str:
    """Return the interpreted type that a name such as PTV_7000 implies, or ""."""
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, name.casefold())), "")
