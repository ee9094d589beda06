"""Fitting an m-rep to one mask (Merck et al., 2.3)."""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array
from mreps.base.choices import FigureChoice
from mreps.fitting.landmarks import Pins, Ties, ties_of
from mreps.fitting.pieces import has_pocket, host_place_in, host_target, judged, modelled
from mreps.fitting.refining import ROUNDS, refined
from mreps.fitting.rough import first_model, rough_model
from mreps.fitting.seed import choose_figure
from mreps.fitting.spine import Spine
from mreps.fitting.subfigures import extended, misses_of
from mreps.fitting.target import Target
from mreps.imaging.boundary import Boundary
from mreps.imaging.marks import Landmarks
from mreps.imaging.masks import is_cut
from mreps.imaging.volume import Volume
from mreps.medial.legality import is_legal
from mreps.medial.mrep import MRep
from mreps.shape.prior import ShapePrior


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

    @property
    def lean_deg(self) -> float:
        """The median angle of the spokes from the boundary's normals. In a medial model it is nought."""
        return float(np.median(self.model.leans_deg))

    @property
    def high_lean_deg(self) -> float:
        """The ninth decile of those angles."""
        return float(np.quantile(self.model.leans_deg, 0.9))


def fit_mask(
    mask: Volume,
    *,
    figure: FigureChoice = "auto",
    reference: MRep | None = None,
    landmarks: Landmarks | None = None,
    ties: Ties | None = None,
) -> Fit:
    """Fit one mask with one figure, or with a reference's figures and atoms that correspond to its atoms."""
    target = Target.of(mask, landmarks, pieces=bool(reference and reference.figure.subfigures))
    if reference is None:
        spine = Spine.of(target.rough)
        reference = first_model(target, spine, choose_figure([spine], figure))
    return fit_to_prior(target, ShapePrior.learn([reference]), ties)


def fit_to_prior(labelled: Target, shape: ShapePrior, ties: Ties | None) -> Fit:
    """Fit one more case, in correspondence with a population.

    `ties` gives each landmark's spoke; with None, a landmark draws the nearest one.
    """
    host, *subfigures = shape.mean.parts
    hollow = any(part.figure.indentation for part in subfigures) and has_pocket(labelled)
    target = host_target(labelled, host_place_in(shape.mean), hollow)
    model = rough_model(target, host, ties or {})
    ties = ties_of([model], [labelled.landmarks]) if ties is None else ties
    if subfigures:
        model = refined(target, model, ShapePrior.learn([host]), ties)
        misses = misses_of(labelled, model)
        for subfigure in subfigures:
            model, misses = extended(labelled, model, misses, host, subfigure)
    target = modelled(labelled, model)
    for _ in range(ROUNDS):
        model = refined(target, model, shape, ties)
    return measured(labelled, target, model, ties)


def measured(labelled: Target, target: Target, model: MRep, ties: Ties) -> Fit:
    """Compare an m-rep with its mask. Distances are taken both ways, where the organ is seen."""
    pins = Pins.of(target, ties, model)
    notes = target.notes + pins.notes + pins.missed(model)
    target = judged(labelled, target)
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
