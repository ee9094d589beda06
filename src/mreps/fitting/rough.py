"""The first fits of one figure (Merck et al., 2.3): from nothing, and from a reference."""

from dataclasses import dataclass, replace

import numpy as np

from mreps.fitting.data import on_boundary
from mreps.fitting.landmarks import Pins, Ties
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.pose import pose
from mreps.fitting.regularity import evenness, geodesic, orthogonality, smoothness
from mreps.fitting.seed import SLAB_ATOMS, choose_figure, seed
from mreps.fitting.spine import Spine
from mreps.fitting.system import Term
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.transforms import procrustes
from mreps.imaging.volume import Volume
from mreps.medial.figure import Figure
from mreps.medial.legality import nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart


@dataclass(frozen=True)
class Stage:
    """The weights of one stage's objective (Merck et al., equation 5), against the data's 1, and its pace."""

    geodesic: float
    tips: float  # smoothness
    hubs: float
    orthogonality: float
    lean: float  # the sine past which a spoke's lean costs only linearly
    stiffness: float  # of the first step
    steps: int

    def run(
        self, start: MRep, guide: MRep, terms: list[Term], voxel_mm: float, legal: MRep | None = None
    ) -> MRep:
        """Return the legal optimum of these terms and the geometric ones about the guide."""
        regular = geodesic(guide, self.geodesic), smoothness(guide, self.tips, self.hubs)
        optimiser = Optimiser(Chart(start), steps=self.steps, tolerance=0.005, stiffness=self.stiffness)
        return optimiser.run(
            start, [*terms, *regular, orthogonality(self.orthogonality, self.lean, voxel_mm)], legal=legal
        ).model


FIRST = Stage(0.002, 0.1, 0.15, 0.3, 1, 30, 12)
ROUGH = Stage(0.002, 0.05, 0.1, 0.2, 1, 5, 5)
USUAL_MISS = 0.07  # its square, over the voxel's side times the organ's volume over its area
FINER = (1.5, 2.2)  # the least and the most by which a slab's atoms are multiplied
EVENNESS = 0.3


def first_model(target: Target, spine: Spine, figure: Figure) -> MRep:
    """Make a reference from nothing but a shape, with its tips spread evenly."""
    start = seed(spine, figure)
    model = FIRST.run(start, start, [on_boundary(target.rough), evenness(EVENNESS)], target.voxel_mm)
    return _thickened(model, -target.dilation_mm)


def atoms_for(target: Target, first: MRep) -> int:
    """Return how many atoms an organ needs, from how far a first model of the usual number misses it.

    A miss matters as far as it is both larger than a voxel and a large share of the organ's thickness.
    """
    boundary = target.boundary
    miss = np.average(
        np.abs(first.implied.heights(boundary.points)[0]), weights=boundary.areas * boundary.trust
    )
    depth = target.mask.array.sum() * target.voxel_mm**3 / boundary.areas.sum()
    times = miss**2 / (target.voxel_mm * depth) / USUAL_MISS
    return (
        round(SLAB_ATOMS * min(times, FINER[1]))
        if times > FINER[0] and first.figure.sheet.size
        else SLAB_ATOMS
    )


def rough_model(target: Target, reference: MRep, ties: Ties) -> MRep:
    """Pose a legal reference on the target and relax it. The result is legal.

    The pose may stretch it; the geometric terms undo what of that the boundary does not need.
    """
    reference = _thickened(reference, target.dilation_mm)
    pins = Pins.of(target, ties, reference)
    start = reference.transformed(pose(reference.implied, target.rough, pins.spokes, pins.points))
    similar = reference.transformed(procrustes(reference.tips, start.tips))
    model = ROUGH.run(start, similar, [on_boundary(target.rough), pins], target.voxel_mm, similar)
    return _thickened(model, -target.dilation_mm)


def _thickened(model: MRep, by_mm: float) -> MRep:
    """Dilate or contract by changing the spoke lengths, as far as that is legal (Merck et al., 2.2)."""
    if not by_mm:
        return model
    return nearest_legal(
        replace(model, lengths=np.maximum(model.lengths + by_mm, 0.2 * model.lengths)), model
    )


def model_of(depth: Volume) -> MRep:
    """Return a legal m-rep of a solid, from nothing."""
    boundary = Boundary.of_field(depth).thinned(4000)
    spine = Spine.of(boundary)
    target = Target(depth.with_array(np.greater(depth.array, 0)), boundary, boundary, 0.0, None, ())
    return first_model(target, spine, choose_figure([spine], "auto"))
