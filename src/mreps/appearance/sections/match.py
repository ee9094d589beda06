"""The evidence of a few drawn sections: the solid between them, moved to edges like theirs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.appearance.evidence import MARGIN, Evidence
from mreps.appearance.sections.field import Field, grid_for
from mreps.appearance.sections.loft import Loft, stack_frame
from mreps.appearance.sections.profiles import ProfileMatch
from mreps.appearance.sections.search import searched
from mreps.appearance.sections.voxels import classified
from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.fitting.drawing import Drawing, sections_of
from mreps.imaging.boundary import Boundary
from mreps.imaging.depths import depth_of, solid
from mreps.imaging.marks import Contour
from mreps.imaging.resampling import averaged
from mreps.imaging.volume import Scan, Volume
from mreps.learning.lattice import lattice

MOST_PINS = 300
FINEST = 22  # voxels to a radius
SD = 0.06  # of the organ's radius, a gap away from the sections


@dataclass(frozen=True, eq=False)
class SectionsMatch:
    scan_to_stack: Array  # rigid, into a frame whose z runs across the sections
    scan: Scan  # in that frame, as are the rest
    field: Field
    drawing: Drawing

    @classmethod
    def of(cls, scan: Scan, contours: Sequence[Contour]) -> "SectionsMatch":
        """Take closed contours on two or more planes."""
        scan_to_stack = stack_frame(sections_of(contours), scan.grid)
        scan, contours = scan.transformed(scan_to_stack), [one.transformed(scan_to_stack) for one in contours]
        loft = Loft.of(contours, float(norm(scan.grid.index_to_world[2, :3])))
        grid = grid_for(loft, np.concatenate([contour.points for contour in contours]))
        if loft.radii.max() < grid.spacing[0]:
            raise InputError(
                "The contours are too small for how far apart they lie. Draw a larger one between them."
            )
        drawing = Drawing.of(contours, min(grid.spacing[0], scan.grid.spacing.min()), scan.grid)
        if not (drawing.section >= 0).any():
            raise InputError("The contours follow only the image's edge. Draw them round the organ.")
        stride = max(len(drawing.points) // MOST_PINS + 1, round(grid.spacing[0] / drawing.step_mm))
        return cls(scan_to_stack, scan, Field(loft, grid, drawing.points[::stride]), drawing)

    @cached_property
    def spacing_mm(self) -> float:
        """Of the lattice on which it answers."""
        return max(float(self.scan.grid.spacing.min()), self.field.loft.size_mm / FINEST)

    @cached_property
    def profiles(self) -> ProfileMatch:
        return ProfileMatch.learn(self.scan, self.drawing, self.field.first)

    @cached_property
    def lofted(self) -> Volume:
        """The depth in the solid that the contours alone give."""
        return self._depth(self.field.first)

    @cached_property
    def evidence(self) -> Evidence:
        """Its SD is less where the image shows an edge like those on the sections, and more in a long cap."""
        field = self.field
        found = searched(field, self.profiles)
        rays = Boundary.of_field(found).thinned(1500)
        _, edges, contrast = self.profiles.at(rays.points, rays.normals)
        apart = np.minimum(self.drawing.tree.query(rays.points)[0] / (0.4 * field.loft.size_mm), 1)
        unsure = apart * (0.3 + 0.6 * np.exp(-contrast / 0.25)) - 0.3 * (edges.clip(-3, 1) + 2)
        caps = np.minimum(field.loft.beyond(rays.points[:, 2]).T, 1) @ np.log1p(
            field.loft.caps / field.spacing
        )
        coarse = Volume(found.array[::2, ::2, ::2], found.index_to_world @ np.diag([2, 2, 2, 1]))
        near = rays.tree.query(
            coarse.grid.world(np.moveaxis(np.indices(coarse.grid.shape), 0, -1)), 3, eps=1
        )[1]
        sds = SD * field.loft.size_mm * np.exp((0.1 * caps + unsure)[near].mean(axis=-1))
        return Evidence(
            self._depth(found),
            coarse.with_array(sds.astype(np.float32)).transformed(self._stack_to_scan),
        )

    def classified(self, start: Evidence) -> Evidence:
        """Return a solid with the voxels near its boundary that look like the drawn inside, and no others."""
        there = Evidence(
            start.depth.transformed(self.scan_to_stack), start.sd.transformed(self.scan_to_stack)
        )
        return replace(start, depth=classified(there, self.profiles).transformed(self._stack_to_scan))

    @property
    def ends(self) -> list[tuple[Array, float]]:
        """Each way across the sections, and how far the evidence reaches that way."""
        points, across = Boundary.of_field(self.evidence.depth).points, self.scan_to_stack[2, :3]
        return [(way, float((points @ way).max())) for way in (across, -across)]

    @cached_property
    def _stack_to_scan(self) -> Array:
        return np.linalg.inv(self.scan_to_stack)

    def _depth(self, field: Volume) -> Volume:
        """Return the depth in a field's positive part, in the scan's world and along its voxels."""
        depth = depth_of(solid(field) or self.field.first, MARGIN * self.field.spacing).transformed(
            self._stack_to_scan
        )
        grid = lattice(self.scan.grid.transformed(self._stack_to_scan), self.spacing_mm, depth.grid.corners)
        return depth_of(averaged(depth, grid), MARGIN * self.spacing_mm)
