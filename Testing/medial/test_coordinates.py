import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.results import heights, slab, tube

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine, apply
from mreps.medial.coordinates import Coordinates


def around(model):
    points = np.random.default_rng(0).uniform(-30, 30, (12000, 3))
    return np.vstack([points[model.surface.heights(points)[0] < 5], model.hubs, model.tips])


@pytest.mark.parametrize("model", [slab, tube])
def test_points_go_to_coordinates_and_back(model):
    points = around(model())
    found = Coordinates.of(model(), points)
    assert np.abs(found.points(model()) - points).max() < 1e-3
    assert found.weights.min() > -0.05 and found.depths.min() > -0.02
    outside = heights(model(), points)
    assert np.array_equal((found.depths > 1)[np.abs(outside) > 0.01], outside[np.abs(outside) > 0.01] > 0)


@pytest.mark.parametrize("model", [slab, tube])
def test_coordinates_move_with_the_organ(model):
    motion = affine(1.3 * Rotation.from_rotvec([0.4, 1, 0.2]).as_matrix(), np.array([5, -40, 2]))
    points = around(model())
    carried = Coordinates.of(model(), points).points(model().transformed(motion))
    assert np.abs(carried - apply(motion, points)).max() < 1e-2


def test_depth_in_a_cylinder_is_the_share_of_its_radius():
    points = np.array([[0, 0, 3], [3.5, 0, 0], [0, -7, 5], [0, 10.5, -4]])
    assert Coordinates.of(tube(), points).depths == pytest.approx([0, 0.5, 1, 1.5], abs=0.1)


def test_another_figure_is_refused():
    with pytest.raises(InputError, match="different figures"):
        Coordinates.of(slab(), np.zeros(3)).points(tube())
