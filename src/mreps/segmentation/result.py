"""What segmenting gives, in the scan's world."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np

from mreps.base.arrays import Array, freeze
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.boundary.trimming import Plane, trimmed
from mreps.segmentation.doubt.patches import Patch, find_patches
from mreps.segmentation.doubt.risk import Risk

NESTED = 0.5  # organs that share more of the smaller one than this are meant to overlap


@dataclass(frozen=True, eq=False)
class Edit:
    kind: str  # "points", "contours", "painted" or "fine"
    marks: tuple[Contour, ...]  # a click is an open contour of one point


@dataclass(frozen=True, eq=False)
class OrganResult:
    model: MRep
    offsets: Array  # (vertices,) along the m-rep's normals, a voxel at most
    risk: Risk
    tolerance_mm: float
    start: str  # how it began: "contours", "landmarks", "given" or the alignment
    stages: dict[str, MRep]  # the m-rep at the start and after each stage
    contours: tuple[Contour, ...] = ()  # those that it started from, and that still hold
    edits: tuple[Edit, ...] = ()
    planes: tuple[Plane, ...] = ()  # flat ends, and faces of the image that cut the organ
    cut: bool = False
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        freeze(self, "offsets", dtype=float)

    @cached_property
    def untrimmed(self) -> Surface:
        return self.model.surface.offset(self.offsets)

    @cached_property
    def surface(self) -> Surface:
        """The one boundary that is shown, scored, edited and exported."""
        return trimmed(self.untrimmed, self.planes)

    @cached_property
    def doubt(self) -> Array:
        """For each vertex, the probability that it is off by more than the tolerance."""
        return self.risk.beyond(self.tolerance_mm)

    @cached_property
    def patches(self) -> tuple[Patch, ...]:
        return find_patches(self.surface, self.model.mesh, self.risk, self.tolerance_mm)

    @property
    def flagged(self) -> Array:
        flags = np.zeros(len(self.offsets), bool)
        for patch in self.patches:
            flags[patch.vertices] = True
        return flags

    @property
    def marks(self) -> tuple[Contour, ...]:
        """Everything that the user has said the boundary passes through."""
        return self.contours + tuple(mark for edit in self.edits for mark in edit.marks)


@dataclass(frozen=True, eq=False)
class Result:
    organs: dict[str, OrganResult]
    placement: Array = field(default_factory=lambda: np.eye(4))  # from the prior's frame to the scan's world
    prior_digest: str | None = None
    notes: tuple[str, ...] = ()

    def masks(self, grid: Grid) -> dict[str, Volume]:
        """Fill each boundary. A voxel that two neighbours claim goes to the one it lies deeper in."""
        surfaces = {name: organ.surface for name, organ in self.organs.items()}
        box = grid.box(np.concatenate([surface.vertices for surface in surfaces.values()]))
        part, whole = grid.cropped(box), {name: np.zeros(grid.shape, bool, "F") for name in surfaces}
        masks = {name: mask[box] for name, mask in whole.items()}
        for name, surface in surfaces.items():
            masks[name][...] = surface.fill(part).array
        for (a, first), (b, second) in combinations(surfaces.items(), 2):
            near = part.box(first.vertices)
            shared = np.argwhere(masks[a][near] & masks[b][near]) + [axis.start for axis in near]
            if 0 < len(shared) * grid.voxel_mm3 < NESTED * min(first.volume_mm3, second.volume_mm3):
                deeper = first.heights(part.world(shared))[0] < second.heights(part.world(shared))[0]
                masks[a][*shared.T], masks[b][*shared.T] = deeper, ~deeper
        return {name: Volume(mask, grid.matrix) for name, mask in whole.items()}
