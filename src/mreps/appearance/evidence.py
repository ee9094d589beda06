"""What an image match is asked, what it answers, and how several answers become one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_on, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Volume
from mreps.learning.lattice import lattice
from mreps.medial.mrep import MRep

MARGIN = 4  # voxels of its own lattice by which evidence reaches beyond the organ


@dataclass(frozen=True, eq=False)
class Evidence:
    """Where an organ is, in the prior's frame."""

    depth: Volume  # the signed distance to the boundary in mm, positive inside
    sd_mm: Volume | float  # of that distance, where the boundary is near
    boundary: Boundary | None = None  # from a match that finds points, each with a trust of its own

    @property
    def sd(self) -> Volume:
        """The SD everywhere. An even one is a single voxel, which stands in for all others."""
        if isinstance(self.sd_mm, Volume):
            return self.sd_mm
        return self.depth.with_array(np.full((1, 1, 1), self.sd_mm, np.float32))

    def sd_at(self, points: Array) -> Array:
        return self.sd.sample(points)

    @classmethod
    def of_boundary(
        cls, found: Boundary, model: MRep, source: Source, spacing_mm: float, sd_mm: float
    ) -> "Evidence":
        """Return the evidence of a match that moves each of a model's vertices; `sd_mm` is at full trust."""
        grid = lattice(source.scan.grid, spacing_mm, found.points, MARGIN * spacing_mm)
        depth, shown = model.signed_distance(grid, MARGIN * spacing_mm, found.points), model.exposed
        normals = model.outward[:, None] * found.normals
        found = Boundary(*(each[shown] for each in (found.points, normals, found.areas, found.trust)))
        return cls(depth, sd_mm / np.sqrt(max(np.average(found.trust, weights=found.areas), 1e-3)), found)


@dataclass(frozen=True, eq=False)
class Estimate:
    """An organ so far: the posterior's m-rep, and the solid that it and the image give."""

    model: MRep
    depth: Volume | None = None  # None while the m-rep is all that is known

    def depth_within(self, source: Source, spacing_mm: float, margin_mm: float) -> Volume:
        if self.depth is not None:
            return self.depth
        grid = lattice(source.scan.grid, spacing_mm, self.model.tips, margin_mm)
        return self.model.signed_distance(grid, margin_mm)


Evaluation = Callable[[Source, Mapping[str, Estimate], Sequence[str]], Mapping[str, Evidence]]
"""One evaluation of a match: given all the organs' estimates, any evidence on those named."""


def fused(first: Evidence, *others: Evidence) -> Evidence:
    """Return the precision-weighted mean, on the lattice of the first and with its SD."""
    if not others:
        return first
    grid, every = first.depth.grid, (first, *others)
    depths = [first.depth.array, *(depth_on(one.depth, grid) for one in others)]
    weights = [(one.sd if one.sd.array.size == 1 else averaged(one.sd, grid)).array ** -2 for one in every]
    total = sum(depth * weight for depth, weight in zip(depths, weights, strict=True))
    depth = solid(first.depth.with_array(np.asarray(total / sum(weights))))
    return Evidence(depth, first.sd_mm) if depth else first
