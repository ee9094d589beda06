"""The residue of a solid from its m-rep."""

import numpy as np
import pytest
from scipy import ndimage
from support.shapes import plain

from mreps.imaging.depths import surface_of
from mreps.imaging.volume import Grid
from mreps.medial.figure import Figure
from mreps.segmentation.residue import with_smooth_residue

GRID = Grid.spanning(np.array([-26.0, -16, -14]), np.array([26.0, 16, 14]), 1.0)
POINTS = GRID.world(np.moveaxis(np.indices(GRID.shape), 0, -1))


def test_noise_goes_while_a_thin_organ_keeps_its_volume():
    model = plain(Figure("slab", 8, 5), (20, 10, 2))
    own = model.signed_distance(GRID, 5.0)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1.2, GRID.shape), 0.8)
    rough = own.with_array((own.array + noise).astype(np.float32))
    before, after = (surface_of(each) for each in (rough, with_smooth_residue(rough, model)))
    assert own.sample(after.vertices).std() < 0.5 * own.sample(before.vertices).std()
    assert after.volume_mm3 == pytest.approx(surface_of(own).volume_mm3, rel=0.01)


def test_a_spur_of_several_voxels_stays():
    model = plain(Figure("slab", 8, 5))
    own, top = model.signed_distance(GRID, 8.0), model.surface.vertices[:, 2].max()
    spur = np.minimum(1.6 - np.hypot(POINTS[..., 0], POINTS[..., 1]), top + 4 - np.abs(POINTS[..., 2]))
    kept = surface_of(with_smooth_residue(own.with_array(np.maximum(own.array, spur)), model))
    assert kept.vertices[:, 2].max() == pytest.approx(top + 4, abs=0.1)
