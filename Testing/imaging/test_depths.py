"""Depths of balls, whose signed distances are known exactly."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.clinic import centres, grid_round

from mreps.imaging.depths import depth_of, depth_on, moments, solid, surface_of
from mreps.imaging.volume import Volume

CENTRE, RADIUS = np.array([3.3, -2.1, 5.2]), 12.0
TURNED = Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix() * [1, -1, 1]
CUBES = grid_round(CENTRE, (1, 1, 1), 24)
GRIDS = [CUBES, grid_round(CENTRE, (0.8, 0.8, 2.5), 24), grid_round(CENTRE, (1, 1.2, 1.5), 24, TURNED)]


def exact(grid, centre=CENTRE, radius=RADIUS):
    return Volume(radius - np.linalg.norm(centres(grid) - centre, axis=-1), grid.index_to_world)


@pytest.mark.parametrize("grid", GRIDS, ids=["cubes", "thick slices", "oblique and mirrored"])
def test_any_field_with_the_same_zeros_gives_the_distance_and_the_ball(grid):
    depth = depth_of(exact(grid).with_array(7 * np.tanh(exact(grid).array / 9)), 4.0)
    truth, surface = exact(depth.grid).array, surface_of(depth)
    assert np.array_equal(depth.array > 0, truth > 0)
    assert np.abs(depth.array - truth)[truth > -4].mean() < 0.25
    assert np.abs(np.linalg.norm(surface.vertices - CENTRE, axis=1) - RADIUS).mean() < 0.1
    assert surface.volume_mm3 == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.02)
    assert np.array_equal(surface.fill(depth.grid).array, truth > 0)
    assert np.append(*moments(depth)) == pytest.approx([*CENTRE, RADIUS], abs=0.1)


def test_the_box_reaches_the_margin_and_given_points_beyond_the_field():
    far = CENTRE + [[40, 0, 0]]
    depth = depth_of(exact(CUBES), 3.0, far)
    assert depth.sample(far) == pytest.approx(RADIUS - 40, abs=0.5)
    assert depth.grid.contains(CENTRE - [RADIUS + 2.5, 0, 0])


def test_a_depth_goes_on_falling_beyond_its_box():
    along = depth_on(depth_of(exact(CUBES), 2.0), CUBES)[:, 24, 24]
    assert np.abs(along - exact(CUBES).array[:, 24, 24]).max() < 0.6


def test_a_solid_that_reaches_the_edge_of_its_field_is_closed_there():
    half = exact(CUBES).cropped(np.s_[0:24, 0:48, 0:48])
    assert np.array_equal(surface_of(half).fill(half.grid).array, half.array > 0)


def test_islands_and_cavities_go_and_a_second_large_piece_stays():
    ball, cavity = exact(CUBES, radius=8).array, exact(CUBES, radius=3).array
    island, twin = exact(CUBES, CENTRE + 15, 3).array, exact(CUBES, CENTRE - 13, 7).array
    field = Volume(np.max([np.minimum(ball, -cavity), island, twin], axis=0), CUBES.index_to_world)
    assert np.array_equal(solid(field).array > 0, (ball > 0) | (twin > 0))
    assert np.array_equal(solid(field, near=island > 0).array > 0, island > 0)
    assert solid(field.with_array(field.array - 99)) is None
