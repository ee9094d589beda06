"""From an organ's last estimate to its result in the scan's world: ends, doubt and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.appearance.evidence import Estimate, Evidence
from mreps.appearance.surround import Surround
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.fitting.drawing import Drawing
from mreps.imaging.depths import surface_of
from mreps.imaging.marks import Contour
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import scale_of
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.ends import FlatEnds, Plane, faces_cutting, given_ends, own_end, prolonged, trimmed
from mreps.segmentation.options import Options
from mreps.segmentation.result import OrganResult
from mreps.segmentation.stages import Course
from mreps.uncertainty.features import features_of
from mreps.uncertainty.model import DoubtModel
from mreps.uncertainty.norms import Findings
from mreps.uncertainty.risk import OFF_IMAGE, UNLIKE
from mreps.uncertainty.verdict import Verdict

UNSEEN = 3.0  # voxels: the least likely error where the scanner saw nothing
CHANGED_HU = (40.0, 140.0)  # differences from one patient's usual image over which the likely error grows
UNASKED = 2.0  # voxels: the SD of a boundary on which no match has spoken


@dataclass(frozen=True, eq=False)
class Finished:
    """An organ before its verdict, with what that is reached from."""

    organ: OrganResult
    findings: Findings
    features: Array
    overlap: float  # the Dice of its solid with its start


@dataclass(frozen=True, eq=False)
class Setting:
    """One scan, as the organs of one prior are finished in it."""

    source: Source
    prior_to_scan: Array
    grid: Grid  # the whole scan's, in its own world
    spacing_mm: float  # of the finest evidence
    tolerance_mm: float
    residue: bool  # whether the voxel stage is run; before it, the boundary is the m-rep's own

    @classmethod
    def of(
        cls, source: Source, prior_to_scan: Array, grid: Grid, spacing_mm: float, options: Options
    ) -> "Setting":
        return cls(source, prior_to_scan, grid, spacing_mm, options.tolerance_mm, options.until == "voxel")

    def finished(
        self,
        course: Course,
        last: Estimate,
        doubt: DoubtModel,
        drawing: Drawing | None,
        planes: tuple[Plane, ...],
        depth: Volume,
    ) -> Finished:
        """Return a course's result, whose solid is `depth` in the scan's world before `planes` cut it."""
        assert last.depth is not None
        planes = (*planes, *faces_cutting(self.grid, trimmed(depth, planes)))
        own = last.model.transformed(self.prior_to_scan)
        surface = surface_of(trimmed(depth, planes)) if self.residue or planes else own.surface
        there = surface.transformed(np.linalg.inv(self.prior_to_scan))
        evidence = course.evidence or (Evidence(last.depth, UNASKED * self.spacing_mm),)
        features = features_of(
            there,
            last.depth,
            evidence,
            course.shape or last.depth,
            drawing,
            self.source.scan.grid,
            self.spacing_mm,
        )
        spacing_mm = self.spacing_mm * scale_of(self.prior_to_scan)
        risk = doubt.risk(features, spacing_mm)
        faces, blank = (
            _on(surface, [plane for plane in planes if not plane.flat_end]),
            ~self.source.shows(there.vertices),
        )
        shaded, unlike = self.source.coarseness**0.4, np.ones(len(there.vertices))
        if self.source.changed is not None:
            unlike = np.interp(self.source.changed.sample(there.vertices), CHANGED_HU, (1, 2.5))
            risk = replace(risk, reasons=np.where(unlike > 1.5, UNLIKE, risk.reasons))
        medians = risk.median_mm * np.maximum(shaded, unlike)  # shading shows as change too, and counts once
        medians = np.where(blank, np.maximum(medians, UNSEEN * spacing_mm), medians)
        risk = replace(risk, median_mm=medians, reasons=np.where(blank | faces, OFF_IMAGE, risk.reasons))
        stages = course.stages | ({"atom": last.model} if "atom" in course.stages else {})
        organ = OrganResult(
            own,
            depth,
            surface,
            risk,
            Verdict(0.0),
            self.tolerance_mm,
            "",
            {name: model.transformed(self.prior_to_scan) for name, model in stages.items()},
            planes=planes,
        )
        seen = float(np.average(~(blank | faces), weights=surface.areas))
        return Finished(
            organ,
            Findings(there.volume_mm3, seen, Surround.of(self.source, last.depth)),
            features,
            _overlap(course.stages["start"], last.depth),
        )

    def ended(
        self,
        last: Estimate,
        flat: FlatEnds,
        given: Sequence[Plane] | tuple[float, float],
        contours: Sequence[Contour],
    ) -> tuple[tuple[Plane, ...], Volume]:
        """Return the flat ends, as given or else where they lie now, and the solid in the scan's world."""
        assert last.depth is not None
        depth = last.depth.transformed(self.prior_to_scan)
        drawn = np.concatenate(
            [np.empty((0, 3)), *(one.points for one in contours if one.closed and abs(one.normal[2]) > 0.9)]
        )
        planes = tuple(plane for plane in given if isinstance(plane, Plane))
        if len(planes) < len(given):
            planes = given_ends(depth, given, self.grid)  # type: ignore[arg-type]
        if not planes and flat.normals:
            faces = faces_cutting(self.grid, depth)
            free = [up for up in flat.normals if not any(face.normal @ up > 0.9 for face in faces)]
            planes = tuple(own_end(depth, up, drawn, self.grid) for up in free)
        for plane in planes:
            depth = prolonged(depth, plane, drawn)
        return planes, depth


def _overlap(model: MRep, depth: Volume) -> float:
    coarse = Volume(depth.array[::2, ::2, ::2] > 0, depth.index_to_world @ np.diag([2, 2, 2, 1]))
    shared = np.sum(coarse.array & model.coarse.fill(coarse.grid).array)
    return min(float(2 * shared / (coarse.array.sum() + model.coarse.volume_mm3 / coarse.grid.voxel_mm3)), 1)


def _on(surface: Surface, planes: Sequence[Plane]) -> Array:
    return np.any(
        [plane.beyond(surface.vertices) > -0.05 for plane in planes]
        or [np.zeros(len(surface.vertices), bool)],
        axis=0,
    )
