"""Fitting an m-rep to one mask (Merck et al., 2.3)."""

from dataclasses import dataclass, replace

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import FigureChoice
from mreps.fitting.data import between_voxels, on_boundary
from mreps.fitting.landmarks import Pins, Ties, ties_of
from mreps.fitting.optimiser import Optimiser, Term
from mreps.fitting.pose import pose
from mreps.fitting.regularity import even, near, smooth, typical, upright
from mreps.fitting.seed import choose_figure, seed
from mreps.fitting.spine import Spine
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

# The stiffness of each step.
FIRST = (30, 10, 10, 3, 3, 1, 1, 0.5, 0.3, 0.2, 0.1, 0.1)
ROUGH = (10, 3, 1, 0.5, 0.2, 0.1)
FINE = (0.1, 0.05, 0.03, 0.015, 0.01, 0.007)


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
    data = [on_boundary(target.rough, fine=False), even(0.3), upright(0.02)]
    schedule = ([*data, *_regular(start, stiffness)] for stiffness in FIRST)
    return _thickened(Optimiser(Chart(start)).run(start, schedule), -target.dilation_mm)


def rough_model(target: Target, reference: MRep, ties: Ties) -> MRep:
    """Carry a reference onto the target and relax it. The result is legal.

    The first steps keep the stretch of the pose; the later ones undo what of it the boundary does not need.
    """
    reference = _thickened(reference, target.dilation_mm)
    pins = Pins.of(target, ties, reference)
    start = reference.transformed(pose(reference.surface, target.rough, pins.spokes, pins.points))
    similar = reference.transformed(procrustes(reference.tips, start.tips))
    least, _, most = np.sqrt(np.linalg.eigvalsh(np.cov(reference.tips.T)))
    # A round organ has no medial sheet to find, and a thin one's rim folds if its spokes are forced.
    medial = np.clip(0.12 * (0.9 - least / most), 0.01, 0.015 if target.dilation_mm else 0.05)
    data: list[Term] = [on_boundary(target.rough, fine=False), upright(medial), pins]
    schedule = ([*data, *_regular(start if stiffness > 2 else similar, stiffness)] for stiffness in ROUGH)
    return _thickened(Optimiser(Chart(start)).run(start, schedule, legal=similar), -target.dilation_mm)


def finish(target: Target, shape: ShapePrior, start: MRep, ties: Ties) -> Fit:
    """Refit from a legal start, with the shape statistics in place of the distance from a reference.

    The guide is the start as far as the learned modes explain it; what it lacks must come from the mask.
    """
    inward = procrustes(start.tips, shape.mean.tips)
    start, boundary = start.transformed(inward), target.boundary.transformed(inward)
    pins = Pins.of(target, ties, shape.mean)
    guide = shape.chart.exp(shape.modes @ shape.chart.log(start) @ shape.modes)
    coarse = [on_boundary(boundary, fine=False)]
    sharp = [
        on_boundary(boundary, weight=0.4, fine=False),
        between_voxels(target.mask.transformed(inward), 16),
    ]
    steady: list[Term] = [pins.transformed(inward), near(guide, 0.05)]
    schedule = (
        [
            *(coarse if step < 2 else sharp),
            *steady,
            upright(0.001 + 0.1 * stiffness),
            typical(shape.precision, 1e-5 * stiffness * shape.mean.size_mm**2),
            smooth(guide, stiffness, stiffness + 0.005),
        ]
        for step, stiffness in enumerate(FINE)
    )
    model = Optimiser(shape.chart).run(start, schedule).transformed(np.linalg.inv(inward))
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


def _regular(reference: MRep, stiffness: float) -> list[Term]:
    return [near(reference, 0.001 + 0.01 * stiffness), smooth(reference, stiffness, stiffness + 0.05)]


def _thickened(model: MRep, by_mm: float) -> MRep:
    """Dilate or contract by changing the spoke lengths, as far as that is legal."""
    if not by_mm:
        return model
    return nearest_legal(
        replace(model, lengths=np.maximum(model.lengths + by_mm, 0.2 * model.lengths)), model
    )
