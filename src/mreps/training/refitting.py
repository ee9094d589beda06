"""Fitting one more mask in correspondence with a cohort, and keeping its scores up to date."""

from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array
from mreps.fitting.landmarks import Ties, ties_of
from mreps.fitting.mask import Fit, fit_to_prior
from mreps.fitting.outliers import scored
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
    shape = ShapePrior.learn([one.model(organ) for one in others.having(organ)])
    mask, ties = sample.labels[organ].mask, landmark_ties(others, organ)
    fit = fitted_like(shape, ties, mask, sample.landmarks, sample.prior_to_scan)
    sample = replace(sample, labels=sample.labels | {organ: replace(sample.labels[organ], fit=fit)})
    return rescored(replace(cohort, samples=(*cohort.samples[:index], sample, *cohort.samples[index + 1 :])))


def fitted_like(
    shape: ShapePrior, ties: Ties, mask: Volume, landmarks: Landmarks | None, prior_to_scan: Array
) -> Fit:
    """Fit a mask in correspondence with a population."""
    scan_to_prior = np.linalg.inv(prior_to_scan)
    target = Target.of(
        mask.transformed(scan_to_prior), landmarks and landmarks.transformed(scan_to_prior), pieces=True
    )
    return fit_in_world(fit_to_prior(target, shape.leading(), ties), prior_to_scan)


def landmark_ties(cohort: Cohort, organ: str) -> dict[str, int]:
    samples = cohort.having(organ)
    return ties_of(
        [sample.labels[organ].fit.model for sample in samples], [sample.landmarks for sample in samples]
    )


def rescored(cohort: Cohort) -> Cohort:
    """Bring the outlier scores up to date."""
    fits = {
        organ.name: iter(scored([one.labels[organ.name].fit for one in cohort.having(organ.name)]))
        for organ in cohort.organs
    }
    samples = (
        replace(
            sample,
            labels={name: replace(label, fit=next(fits[name])) for name, label in sample.labels.items()},
        )
        for sample in cohort.samples
    )
    return replace(cohort, samples=tuple(samples))


def fit_in_world(fit: Fit, prior_to_scan: Array) -> Fit:
    scale = scale_of(prior_to_scan)
    return replace(
        fit,
        model=fit.model.transformed(prior_to_scan),
        rms_mm=fit.rms_mm * scale,
        worst_mm=fit.worst_mm * scale,
        distances=fit.distances * scale,
    )
