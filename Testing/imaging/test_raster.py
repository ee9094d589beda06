from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from mreps.imaging.raster import inside_triangles

SHAPE = (13, 11, 9)
CENTRES = np.moveaxis(np.indices(SHAPE), 0, -1)


def filled(points):
    return inside_triangles(points[ConvexHull(points).simplices], SHAPE)


def box(low, high):
    return np.array(list(product(*zip(low, high, strict=True))), float)


@given(st.integers(0, 10_000), st.booleans())
def test_a_convex_solid_holds_the_voxels_behind_all_its_faces(seed, on_the_lattice):
    points = np.random.default_rng(seed).uniform(-4, 16, (12, 3))  # it runs off the grid
    points = points.round() if on_the_lattice else points  # rays then pass through corners and edges
    planes = ConvexHull(points).equations
    heights = (CENTRES @ planes[:, :3].T + planes[:, 3]).max(axis=-1)
    clear = np.abs(heights) > 1e-9
    assert np.array_equal(filled(points)[clear], (heights < 0)[clear])


def test_a_voxel_on_a_shared_face_belongs_to_one_side():
    left, right = filled(box((1, 2, 3), (5, 7, 6))), filled(box((5, 2, 3), (9, 7, 6)))
    assert (left.sum(), right.sum(), (left & right).sum()) == (60, 60, 0)


@pytest.mark.parametrize("low, high, voxels", [(-50, 50, np.prod(SHAPE)), (20, 30, 0), (2.2, 2.8, 0)])
def test_solids_round_beside_and_between_the_voxels(low, high, voxels):
    assert filled(box([low] * 3, [high] * 3)).sum() == voxels
