import numpy as np
import pytest
from scipy import ndimage

from mreps.appearance.learned.alterations import altered
from mreps.appearance.view import View
from mreps.fitting.seed import ellipsoid
from mreps.imaging.volume import Grid
from mreps.medial.figure import Figure

GRID = Grid.spanning(np.full(3, -50.0), np.full(3, 50.0), 2.5)


@pytest.mark.parametrize(
    "half_axes, bubble, hollow",
    [((26, 22, 16), False, False), ((26, 22, 16), True, True), ((40, 14, 12), False, True)],
    ids=["compact", "compact with gas", "elongated"],
)
def test_gas_is_put_inside_only_an_organ_that_may_hold_some(half_axes, bubble, hollow):
    model = ellipsoid(Figure("slab", 9, 6), np.array(half_axes, float))
    truth, values = model.surface.fill(GRID).array, np.full((1, *GRID.shape), 30, np.float32)
    values[0, :, :, -1], values[0, 20, 20, 20] = -1000, -1000 if bubble else 30
    view, rng = View(values, GRID, GRID, True), np.random.default_rng(0)
    copies = [altered(view, truth.astype(np.float32), model, rng).values[0] for _ in range(30)]
    gas = np.any(np.array(copies) < -500, axis=0) & (values[0] > 0)
    assert gas[ndimage.binary_dilation(truth, iterations=3) & ~truth].any()
    assert gas[truth].any() == hollow
