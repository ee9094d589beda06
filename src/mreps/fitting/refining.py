"""The close fit to a mask, in which atoms slide to lower the population's entropy (Pizer et al., 5.2).

With a noise floor a, the entropy of a Gaussian with covariance C is log det(C + aI) / 2. Its gradient at one
case is (C + aI)⁻¹ times the case's difference from the mean: 1 / a times what is left of the case by its
estimate from the modes above the floor. So each round makes that estimate, the *guide*, and draws the model
towards it, most of all along the boundary, where the mask has no say.
"""

from dataclasses import replace

import numpy as np

from mreps.base.arrays import dot, perpendiculars
from mreps.fitting.data import between_voxels, on_boundary
from mreps.fitting.landmarks import Pins, Ties
from mreps.fitting.rough import Stage
from mreps.fitting.system import System, Term, robust
from mreps.fitting.target import Target
from mreps.imaging.masks import is_cut
from mreps.imaging.transforms import apply, procrustes
from mreps.medial.mrep import MRep
from mreps.shape.prior import ShapePrior

CLOSE = Stage(0.002, 0.004, 0.004, 0.72, 0.25, 0.01, 2)  # one round
ROUNDS = 3
BOUNDARY, VOXELS = 0.25, 16  # the weights of the data terms
SLIDING, GUIDING = 0.09, 0.06  # and of the guide, in a large population: along the boundary, and geodesic
LEADING = (2, 3)  # modes of each figure, a third of all within these bounds; the rest's variance is the floor
REACH = 3  # voxels, past which a miss costs only linearly
UNSEEN = 0.02  # the least geodesic weight for an organ that runs off the image, which the guide continues


def refined(target: Target, model: MRep, shape: ShapePrior, ties: Ties) -> MRep:
    """Take one round from a legal model, under the statistics of its population. The result is legal."""
    guide, trust = guide_for(model, shape), len(shape.variances) / (len(shape.variances) + 2)
    terms: list[Term] = [
        on_boundary(target.boundary, weight=BOUNDARY, reach_mm=REACH * target.voxel_mm),
        between_voxels(target.mask, VOXELS),
        Pins.of(target, ties, model),
        sliding(model, guide, SLIDING * trust, target.voxel_mm),
    ]
    geodesic = max(GUIDING * trust, UNSEEN if is_cut(target.mask) else CLOSE.geodesic)
    return replace(CLOSE, geodesic=geodesic).run(model, guide, terms, target.mask.grid.spacing.min())


def guide_for(model: MRep, shape: ShapePrior) -> MRep:
    """Return the estimate of a model from its tips and the modes, with each figure posed on its own."""
    mean, motions = shape.mean, shape.tip_motions.reshape(len(shape.variances), 3 * model.figure.spokes)
    away = apply(procrustes(model.tips, mean.tips), model.tips) - mean.tips
    variances, axes = np.linalg.eigh(motions @ motions.T)
    figures = len(model.parts)
    leading = np.clip(len(variances) // (3 * figures), *LEADING)
    floor = variances[: -leading * figures].sum() / figures + 1e-3 * variances.sum()
    gains = variances**3 / (variances**4 + floor**4)  # a ridge would also shrink the true modes
    guide = shape.chart.exp(axes @ (gains * (axes.T @ motions @ away.ravel())) @ shape.factors)
    pairs = zip(guide.parts, model.parts, strict=True)
    return MRep.joined([part.transformed(procrustes(part.tips, own.tips)) for part, own in pairs])


def sliding(model: MRep, guide: MRep, weight: float, reach_mm: float) -> Term:
    """The mean squared distance of the tips from the guide's, along the boundary as it is in `model`."""
    spokes = [part.spokes for part in model.figure.parts]
    areas = np.array([part.coarse.areas.sum() for part in model.parts])
    weights = weight * np.repeat(areas / areas.sum() / spokes, spokes)
    axes, tips = perpendiculars(model.coarse.normals[: len(weights)]), np.arange(len(weights)).repeat(2)

    def term(system: System) -> None:
        slides = dot(axes, (system.model.tips - guide.tips)[:, None])
        each, cost = robust(dot(slides, slides), weights, reach_mm)
        system.add_planes(tips, axes.reshape(-1, 3), slides.ravel(), each.repeat(2), cost)

    return term
