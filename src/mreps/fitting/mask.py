"""Fitting an m-rep to one mask (Merck et al., 2.3)."""

from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import FigureChoice
from mreps.fitting.data import between_voxels, on_boundary
from mreps.fitting.landmarks import Pins, Ties, ties_of
from mreps.fitting.optimiser import Optimiser
from mreps.fitting.pose import pose
from mreps.fitting.regularity import evenness, geodesic, mahalanobis, orthogonality, smoothness
from mreps.fitting.seed import choose_figure, seed
from mreps.fitting.spine import Spine
from mreps.fitting.system import Term
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import is_cut
from mreps.imaging.transforms import procrustes
from mreps.imaging.volume import Volume
from mreps.medial.figure import Figure
from mreps.medial.legality import is_legal, nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart
from mreps.shape.prior import ShapePrior


@dataclass(frozen=True)
class Stage:
    """The weights of one stage's objective (Merck et al., equation 5), against the data's 1, and its pace."""

    geodesic: float
    tips: float  # smoothness
    hubs: float
    orthogonality: float
    stiffness: float  # of the first step
    steps: int

    def run(self, chart: Chart, start: MRep, guide: MRep, terms: list[Term], legal: MRep) -> MRep:
        """Return the legal optimum of these terms and the geometric ones about the guide."""
        regular = geodesic(guide, self.geodesic), smoothness(guide, self.tips, self.hubs)
        optimiser = Optimiser(chart, steps=self.steps, tolerance=0.005, stiffness=self.stiffness)
        return optimiser.run(start, [*terms, *regular, orthogonality(self.orthogonality)], legal=legal).model


FIRST = Stage(0.002, 0.1, 0.15, 0.02, 30, 12)
ROUGH = Stage(0.002, 0.1, 0.15, 0.03, 10, 6)
FINE = Stage(0.03, 0.005, 0.01, 0.004, 0.03, 4)
MAHALANOBIS = 7e-8  # the prior's weight, times the organ's squared size


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted m-rep and how well it matches its mask, in the mask's world."""

    model: MRep
    dice: float
    rms_mm: float
    worst_mm: float
    distances: Array  # (vertices,) from the boundary to the mask's
    legal: bool
    cut: bool
    notes: tuple[str, ...]
    outlier_score: float = 0.0  # robust standard deviations above the population's typical case
    outlier: bool = False


def fit_mask(
    mask: Volume,
    *,
    figure: FigureChoice = "auto",
    reference: MRep | None = None,
    landmarks: Landmarks | None = None,
    ties: Ties | None = None,
) -> Fit:
    """Fit one mask. With a reference, atoms correspond to its atoms.

    `ties` gives each landmark's spoke in the reference; without it, a landmark draws the nearest one.
    """
    target = Target.of(mask, landmarks)
    if reference is None:
        spine = Spine.of(target.rough)
        reference = first_model(target, spine, choose_figure([spine], figure))
    start = rough_model(target, reference, ties or {})
    return finish(target, ShapePrior.learn([reference]), start, ties or ties_of([start], [landmarks]))


def first_model(target: Target, spine: Spine, figure: Figure) -> MRep:
    """Make a reference from nothing but a shape, with its tips spread evenly."""
    start = seed(spine, figure)
    model = FIRST.run(Chart(start), start, start, [on_boundary(target.rough), evenness(0.3)], start)
    return _thickened(model, -target.dilation_mm)


def rough_model(target: Target, reference: MRep, ties: Ties) -> MRep:
    """Carry a reference onto the target and relax it. The result is legal.

    The first steps keep the stretch of the pose; the later ones undo what of it the boundary does not need.
    """
    reference = _thickened(reference, target.dilation_mm)
    pins = Pins.of(target, ties, reference)
    start = reference.transformed(pose(reference.surface, target.rough, pins.spokes, pins.points))
    similar = reference.transformed(procrustes(reference.tips, start.tips))
    model = ROUGH.run(Chart(start), start, similar, [on_boundary(target.rough), pins], similar)
    return _thickened(model, -target.dilation_mm)


def finish(target: Target, shape: ShapePrior, start: MRep, ties: Ties) -> Fit:
    """Refit from a legal start, with the shape statistics in place of the distance from a reference.

    The guide is the start as far as the learned modes explain it; what it lacks must come from the mask.
    """
    scan_to_prior = procrustes(start.tips, shape.mean.tips)
    start, pins = start.transformed(scan_to_prior), Pins.of(target, ties, shape.mean)
    guide = shape.chart.exp(shape.modes @ shape.chart.log(start) @ shape.modes)
    terms: list[Term] = [
        on_boundary(target.boundary.transformed(scan_to_prior), weight=0.4),
        between_voxels(target.mask.transformed(scan_to_prior), 16),
        pins.transformed(scan_to_prior),
        mahalanobis(shape.precision, MAHALANOBIS * shape.mean.size_mm**2),
    ]
    model = FINE.run(shape.chart, start, guide, terms, start).transformed(np.linalg.inv(scan_to_prior))
    return _measured(model, target, target.notes + pins.notes + pins.missed(model))


def _measured(model: MRep, target: Target, notes: tuple[str, ...]) -> Fit:
    """Compare an m-rep with its mask. Distances are taken both ways, where the organ is seen."""
    surface, boundary, mask = model.surface, target.boundary, target.mask
    filled, within, cut = surface.fill(mask.grid).array, mask.grid.contains(surface.vertices), is_cut(mask)
    voxels = filled.sum()
    if not (cut or within.all()):  # it reaches beyond the mask's crop
        voxels = max(voxels, surface.volume_mm3 / mask.grid.voxel_mm3)
    dice = 2 * np.sum(filled & mask.array) / (voxels + mask.array.sum())
    seen, real = within | (not cut), boundary.trust == 1
    out = boundary.distances(surface.vertices) * seen
    back = Boundary.of_surface(surface).distances(boundary.points[real])
    squares = (
        np.average(out**2, weights=surface.areas * seen),
        np.average(back**2, weights=boundary.areas[real]),
    )
    rms, worst = np.sqrt(np.mean(squares)), max(out.max(), back.max())
    return Fit(model, float(dice), float(rms), float(worst), out, is_legal(model), cut, notes)


def _thickened(model: MRep, by_mm: float) -> MRep:
    """Dilate or contract by changing the spoke lengths, as far as that is legal."""
    if not by_mm:
        return model
    return nearest_legal(
        replace(model, lengths=np.maximum(model.lengths + by_mm, 0.2 * model.lengths)), model
    )
