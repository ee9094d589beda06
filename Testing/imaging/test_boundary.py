import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.shapes import ball, mask_where

from mreps.base.arrays import dot, norm, unit
from mreps.imaging.boundary import Boundary
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume


def sphere(spacing, radius=12):
    linear = Rotation.from_euler("xy", [30, 30], degrees=True).as_matrix() * spacing
    shape = np.ceil(2 * (radius + 4) / np.abs(spacing)).astype(int)
    grid = Volume(np.zeros(shape), affine(linear, -linear @ (shape / 2 - 0.3))).grid
    return Volume(radius > norm(grid.world(np.indices(grid.shape).T)).T, grid.index_to_world)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (0.8, -0.8, 2)])
def test_a_sphere_on_an_oblique_grid_has_its_radius_normals_and_area(spacing):
    boundary = Boundary.of_mask(sphere(np.array(spacing)))
    errors = norm(boundary.points) - 12
    assert abs(errors.mean()) < 0.03 and errors.std() < 0.2
    assert dot(boundary.normals, unit(boundary.points)).mean() > 0.98
    assert boundary.areas.sum() == pytest.approx(4 * np.pi * 144, rel=0.06)
    assert boundary.distances(np.array([[14.0, 0, 0], [0, 11, 0]])) == pytest.approx([2, 1], abs=0.35)


def test_thinning_and_scaling_keep_the_area():
    boundary = Boundary.of_mask(mask_where(ball))
    some = boundary.thinned(300).transformed(affine(2 * np.eye(3)))
    assert len(some.points) <= 300 and some.areas.sum() == pytest.approx(4 * boundary.areas.sum())
    assert np.average(some.points, axis=0, weights=some.areas) == pytest.approx(0, abs=1.5)


def test_a_sheet_one_voxel_thick_keeps_both_walls_and_the_grids_edge_has_none():
    boundary = Boundary.of_mask(mask_where(lambda x, y, z: z == 0))
    assert np.abs(boundary.points[:, 2]) == pytest.approx(0.4, abs=0.1)
    assert boundary.normals[:, 2] == pytest.approx(np.sign(boundary.points[:, 2]))
