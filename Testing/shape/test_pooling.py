import numpy as np
import pytest
from support.shapes import FIGURES, plain

from mreps.imaging.transforms import affine
from mreps.shape.pooling import POOL_DAYS, pooled
from mreps.shape.prior import ShapePrior


def moving(figure, axis, sd):
    """A patient whose organ only shifts along one axis."""
    return ShapePrior.learn(
        [plain(figure).transformed(affine(shift=np.eye(3)[axis] * sd * k)) for k in (-1, 0, 1)]
    )


def variance_of_centre(shape):
    moves = [
        shape.chart.exp(factor).hubs.mean(axis=0) - shape.mean.hubs.mean(axis=0) for factor in shape.factors
    ]
    return np.sum(np.square(moves), axis=0)


@pytest.mark.parametrize("days", [3, 30])
def test_borrowed_variation_crosses_figures_and_gives_way_to_a_patients_own(days):
    own, other = moving(FIGURES[0], 0, 2.0), moving(FIGURES[1], 2, 3.0)
    expected = np.array([4 * (days - 1), 0, 9 * POOL_DAYS]) * (1 + 1 / days) / (POOL_DAYS + days - 1)
    assert np.allclose(variance_of_centre(pooled(own, days, [other])), expected, atol=0.02)
