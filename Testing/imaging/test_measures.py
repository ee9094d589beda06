import numpy as np
import pytest
from scipy.spatial import ConvexHull
from support.align import reordered

from mreps.base.errors import InputError
from mreps.imaging.measures import compare_masks, vertex_errors
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.phantoms.ellipsoids import Ellipsoid

GRID = Grid.spanning(np.full(3, -16.0), np.full(3, 16.0), 0.5)


def ball(radius, centre=(0, 0, 0), grid=GRID):
    points = grid.world(np.moveaxis(np.indices(grid.shape), 0, -1))
    return Volume(np.linalg.norm(points - centre, axis=-1) < radius, grid.index_to_world)


def sphere(radius):
    points = Ellipsoid(radii=(radius,) * 3).surface_points(300)
    triangles = ConvexHull(points).simplices
    inward = np.linalg.det(points[triangles]) < 0
    return Surface(points, np.where(inward[:, None], triangles[:, ::-1], triangles))


def test_concentric_balls_give_their_analytic_measures():
    found = compare_masks(ball(9), ball(12))
    assert found.dice == pytest.approx(2 * 9**3 / (9**3 + 12**3), abs=0.005)
    assert (found.mean_mm, found.p95_mm, found.hausdorff_mm) == pytest.approx((3, 3, 3), abs=0.3)
    assert (found.volume_ml, found.true_volume_ml) == pytest.approx((3.054, 7.238), rel=0.01)
    assert (found.surface_dice, compare_masks(ball(9), ball(12), 3.5).surface_dice) == (0, 1)


def test_a_shifted_ball_gives_its_shift():
    found = compare_masks(ball(10, (0, 4, 0)), ball(10))
    assert (found.centroid_shift_mm, found.hausdorff_mm) == pytest.approx((4, 4), abs=0.1)
    assert found.mean_mm == pytest.approx(2, abs=0.2)  # the mean of 4 |cos| over a sphere


def test_masks_are_compared_in_the_world_whatever_their_grids():
    truth = ball(8, (3, -2, 1))
    assert compare_masks(reordered(truth, (2, 0, 1), (1, 0, 1)), truth).hausdorff_mm < 1e-9
    coarse = Grid((30, 30, 12), affine(np.diag([0.9, 0.9, 2.0]), np.array([-10, -15, -10])))
    found = compare_masks(ball(8, (3, -2, 1), coarse), truth)  # its voxels end on the truth's centres
    assert found.dice > 0.92 and found.hausdorff_mm < 1.5


def test_a_truth_cropped_to_its_organ_scores_as_the_whole_one():
    mask, truth = ball(11, (3, 0, 0)), ball(8)
    tight = truth.cropped(tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(truth.array)))
    assert vars(compare_masks(mask, tight)) == pytest.approx(vars(compare_masks(mask, truth)))


def test_the_edge_of_the_image_is_not_boundary():
    found = compare_masks(ball(9, (0, 0, 16)), ball(12, (0, 0, 16)))
    assert (found.mean_mm, found.surface_dice) == pytest.approx((3, 0), abs=0.3)


def test_an_empty_mask_scores_nothing_and_an_empty_truth_is_refused():
    found = compare_masks(ball(0), ball(5))
    assert found.dice == 0 and np.isnan(found.mean_mm)
    with pytest.raises(InputError, match="empty"):
        compare_masks(ball(5), ball(0))


def test_vertex_errors_are_distances_even_on_a_coarse_mesh():
    assert vertex_errors(sphere(10), ball(10)).max() < 0.5
    assert vertex_errors(sphere(10), ball(12)) == pytest.approx(2, abs=0.4)


def test_a_missed_part_raises_the_vertices_nearest_to_it():
    truth, surface = Volume(ball(9).array | ball(3, (11, 0, 0)).array, GRID.index_to_world), sphere(9)
    errors = vertex_errors(surface, truth)
    assert errors.max() == pytest.approx(5, abs=0.4)
    assert surface.vertices[errors > 2, 0].min() > 8
