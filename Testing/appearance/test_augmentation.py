import numpy as np
import pytest
from support.clinic import centres, dice

from mreps.appearance.learned.augmentation import altered, deformed
from mreps.imaging.volume import Grid, Volume

GRID = Grid.spanning(np.full(3, -50.0), np.full(3, 50.0), 2.5)
ORGAN = np.linalg.norm(centres(GRID) / [26, 22, 16], axis=-1) < 1
SHARES = {"organ": Volume(ORGAN.astype(np.float32), GRID.index_to_world)}
VALUES = np.where(ORGAN, 40, -60).astype(np.float32)[None]


def test_a_label_moves_with_its_image():
    rng, overlaps = np.random.default_rng(0), []
    for _ in range(6):
        values, shares = deformed(VALUES, SHARES, GRID, rng)
        moved = shares["organ"].resampled(GRID).array > 0.5
        assert dice(moved, values[0] > -10) > 0.995
        overlaps.append(dice(moved, ORGAN))
    assert 0.6 < np.mean(overlaps) < 0.93


@pytest.mark.parametrize("hounsfield", [True, False])
def test_gas_is_put_only_inside_an_organ_and_only_in_ct(hounsfield):
    rng = np.random.default_rng(0)
    gas = np.any(
        [altered(VALUES, SHARES, GRID, hounsfield, ["organ"], rng)[0] < -500 for _ in range(30)], axis=0
    )
    assert gas[ORGAN].any() == hounsfield
    assert not gas[~ORGAN].any()
