"""Smooth local variation: a Gaussian process on the motions of an m-rep's tips and hubs."""

from collections.abc import Iterable

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array
from mreps.medial.tangent import Chart


def smooth_covariance(chart: Chart, scales: Iterable[tuple[float, float]], loose_mm: float) -> Array:
    """Return the covariance, in the chart, of motions with these (SD, reach) in mm.

    Each coordinate also varies by `loose_mm` on its own.
    """
    handles = chart.origin.handles
    squares = cdist(handles, handles, "sqeuclidean")
    kernel = np.sum([size**2 * np.exp(-squares / (2 * reach**2)) for size, reach in scales], axis=0)
    pull = chart.pull.reshape(chart.dimension, -1)
    moved = (pull.reshape(-1, len(handles)) @ kernel).reshape(pull.shape)
    return moved @ pull.T + loose_mm**2 * np.eye(chart.dimension)


def inverse(covariance: Array) -> Array:
    """Return the precision."""
    lower, _ = linalg.lapack.dpotri(linalg.cholesky(covariance, lower=True, check_finite=False), lower=True)
    return lower + np.tril(lower, -1).T
