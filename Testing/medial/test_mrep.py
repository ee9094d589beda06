import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.shapes import FIGURES, plain, shaken

from mreps.base.arrays import norm, unit
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Grid
from mreps.medial.distance import signed_distance
from mreps.medial.legality import is_legal


@pytest.mark.parametrize("figure", FIGURES)
def test_a_mirrored_mrep_is_legal_and_has_the_mirrored_boundary(figure):
    model, mirror = shaken(plain(figure), 0.2), affine(np.diag([-1.0, 1, 1]), np.array([30.0, 0, 0]))
    twin = model.transformed(mirror)
    assert is_legal(twin)
    assert twin.surface.tree.query(apply(mirror, model.tips))[0].max() < 1e-9
    assert np.isclose(twin.surface.volume_mm3, model.surface.volume_mm3, rtol=0.005)


@pytest.mark.parametrize("spacing", [(0.4, 0.4, 0.4), (1, 1, 3)])
def test_the_signed_distance_is_a_spheres_even_where_the_grid_cuts_it(spacing):
    model = plain(FIGURES[0], (9, 9, 6))
    sphere = Surface(10 * unit(model.implied.vertices), model.implied.triangles)
    turn = Rotation.from_rotvec([0.3, 0.2, 0.1]).as_matrix()
    grid = Grid(np.ceil(np.array([30, 30, 21]) / spacing), affine(turn * spacing, turn @ np.full(3, -15.0)))
    truth = np.clip(10 - norm(grid.world(np.moveaxis(np.indices(grid.shape), 0, -1))), -3, 3)
    errors = np.abs(signed_distance(sphere, grid, 3).array - truth)
    assert errors[np.abs(truth) < 3].mean() < 0.12 and errors.max() < 0.3 + 0.2 * max(spacing)
    away = grid.transformed(affine(shift=np.full(3, 99.0)))
    assert (model.signed_distance(away, 3).array == -3).all()
    assert np.array_equal(model.signed_distance(grid, 3).array > 0, model.surface.fill(grid).array)
