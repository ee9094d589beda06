"""What segmenting gives, in the scan's world."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import MatchChoice
from mreps.imaging.depths import surface_of
from mreps.imaging.marks import Contour, Landmarks
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.ends import Plane, trimmed
from mreps.uncertainty.patches import Patch, find_patches
from mreps.uncertainty.risk import Risk
from mreps.uncertainty.verdict import Verdict

Pairs = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class Edit:
    kind: str  # "points", "contours", "painted" or "fine"
    marks: tuple[Contour, ...]  # a click is an open contour of one point


@dataclass(frozen=True, eq=False)
class OrganResult:
    model: MRep
    depth: (
        Volume  # the m-rep's solid with its residue: signed distances in mm, positive inside, before trimming
    )
    surface: Surface  # the one boundary that is shown, scored, edited and exported: that of the trimmed depth
    risk: Risk
    verdict: Verdict
    tolerance_mm: float
    start: str  # how it began: "contours", "landmarks", "given" or the alignment
    stages: dict[str, MRep]  # the m-rep at the start and after each stage
    contours: tuple[Contour, ...] = ()  # those that it started from, and that still hold
    edits: tuple[Edit, ...] = ()
    planes: tuple[Plane, ...] = ()  # flat ends, and faces of the image that cut the organ
    notes: tuple[str, ...] = ()

    @property
    def cut(self) -> bool:
        """Whether it runs off the image."""
        return any(not plane.flat_end for plane in self.planes)

    @cached_property
    def doubt(self) -> Array:
        """For each vertex, the probability that it is off by more than the tolerance."""
        return self.risk.beyond(self.tolerance_mm)

    @cached_property
    def patches(self) -> tuple[Patch, ...]:
        return find_patches(self.surface, self.risk, self.tolerance_mm, suspect=self.verdict.grade != "good")

    @property
    def flagged(self) -> Array:
        flags = np.zeros(len(self.surface.vertices), bool)
        for patch in self.patches:
            flags[patch.vertices] = True
        return flags

    @property
    def marks(self) -> tuple[Contour, ...]:
        """Everything that the user has said the boundary passes through."""
        return self.contours + tuple(mark for edit in self.edits for mark in edit.marks)

    def reshaped(self, depth: Volume, planes: tuple[Plane, ...] | None = None) -> "OrganResult":
        """Return the organ with another solid. Each vertex takes the risk of the nearest earlier one."""
        planes = self.planes if planes is None else planes
        surface = surface_of(trimmed(depth, planes))
        nearest = self.surface.tree.query(surface.vertices, eps=1)[1]
        return replace(self, depth=depth, surface=surface, risk=self.risk.at(nearest), planes=planes)


@dataclass(frozen=True, eq=False)
class Result:
    organs: dict[str, OrganResult]
    prior_to_scan: Array = field(default_factory=lambda: np.eye(4))
    prior_digest: str | None = None
    notes: tuple[str, ...] = ()
    overlapping: Pairs = ()  # the organs that are meant to overlap
    match: MatchChoice = "auto"  # the one that made it
    landmarks: Landmarks | None = None  # those that it started from

    def may_overlap(self, first: str, second: str) -> bool:
        return (first, second) in self.overlapping or (second, first) in self.overlapping

    def masks(self, grid: Grid) -> dict[str, Volume]:
        """Fill each boundary. A voxel that two neighbours claim goes to the one it lies deeper in."""
        surfaces = {name: organ.surface for name, organ in self.organs.items()}
        box = grid.box(np.concatenate([surface.vertices for surface in surfaces.values()]))
        part, whole = grid.cropped(box), {name: np.zeros(grid.shape, bool, "F") for name in surfaces}
        masks = {name: mask[box] for name, mask in whole.items()}
        for name, surface in surfaces.items():
            masks[name][...] = surface.fill(part).array
        for (a, first), (b, second) in combinations(self.organs.items(), 2):
            near = part.box(first.surface.vertices)
            both = masks[a][near] & masks[b][near]
            if not self.may_overlap(a, b) and both.any():
                shared = np.argwhere(both) + [axis.start for axis in near]
                deeper = first.depth.sample(part.world(shared)) > second.depth.sample(part.world(shared))
                masks[a][*shared.T], masks[b][*shared.T] = deeper, ~deeper
        return {name: Volume(mask, grid.index_to_world) for name, mask in whole.items()}
