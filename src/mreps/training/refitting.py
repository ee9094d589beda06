"""Fitting one more mask in correspondence with a cohort, and keeping its scores up to date."""

from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array
from mreps.fitting.landmarks import ties_of
from mreps.fitting.mask import Fit
from mreps.fitting.outliers import scored
from mreps.fitting.population import fit_to_prior
from mreps.fitting.target import Target
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import scale_of
from mreps.imaging.volume import Volume
from mreps.segmentation.cohort import Cohort
from mreps.shape.prior import ShapePrior


def refit(cohort: Cohort, index: int, organ: str) -> Cohort:
    """Fit one case's organ afresh, from the statistics of the others."""
    sample = cohort.samples[index]
    others = cohort.without(index) if len(cohort.having(organ)) > 1 else cohort
    fit = fitted_like(others, organ, sample.regions[organ].mask, sample.landmarks, sample.to_world)
    sample = replace(sample, regions=sample.regions | {organ: replace(sample.regions[organ], fit=fit)})
    return rescored(replace(cohort, samples=(*cohort.samples[:index], sample, *cohort.samples[index + 1 :])))


def fitted_like(
    cohort: Cohort, organ: str, mask: Volume, landmarks: Landmarks | None, to_world: Array
) -> Fit:
    """Fit a mask in correspondence with a cohort."""
    inward = np.linalg.inv(to_world)
    target = Target.of(mask.transformed(inward), landmarks and landmarks.transformed(inward))
    shape = ShapePrior.learn([sample.model(organ) for sample in cohort.having(organ)])
    return fit_in_world(fit_to_prior(target, shape.leading(), landmark_ties(cohort, organ)), to_world)


def landmark_ties(cohort: Cohort, organ: str) -> dict[str, int]:
    samples = cohort.having(organ)
    return ties_of(
        [sample.regions[organ].fit.model for sample in samples], [sample.landmarks for sample in samples]
    )


def rescored(cohort: Cohort) -> Cohort:
    """Bring the outlier scores up to date."""
    fits = {
        organ.name: iter(scored([one.regions[organ.name].fit for one in cohort.having(organ.name)]))
        for organ in cohort.organs
    }
    samples = (
        replace(
            sample,
            regions={name: replace(region, fit=next(fits[name])) for name, region in sample.regions.items()},
        )
        for sample in cohort.samples
    )
    return replace(cohort, samples=tuple(samples))


def fit_in_world(fit: Fit, to_world: Array) -> Fit:
    scale = scale_of(to_world)
    return replace(
        fit,
        model=fit.model.transformed(to_world),
        rms_mm=fit.rms_mm * scale,
        worst_mm=fit.worst_mm * scale,
        distances=fit.distances * scale,
    )
