import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support.align import reordered

from mreps.imaging.resampling import averaged, coarsened, finite
from mreps.imaging.transforms import about
from mreps.imaging.volume import Grid, Volume


def places(grid):
    return grid.world(np.moveaxis(np.indices(grid.shape), 0, -1))


@given(st.integers(0, 10**6), st.sampled_from([0.7, 1.5, 3.0]))
def test_a_ramp_on_any_oblique_grid_is_interpolated_exactly_and_averaged_to_a_tenth_of_a_voxel(seed, spacing):
    linear = Rotation.random(random_state=seed).as_matrix() * [1, -1.2, 2.5]
    grid, slope = Grid((60, 50, 25), about(linear, np.array([30, 25, 12]), np.zeros(3))), np.array([1, -2, 3])
    view = Grid.spanning(np.full(3, -6.0), np.array([6.0, 4, 5]), spacing)
    found = averaged(Volume(places(grid) @ slope, grid.index_to_world), view).array
    assert np.allclose(found, places(view) @ slope, atol=1e-3 if spacing < 1 else 0.1 * np.linalg.norm(slope))


def test_detail_finer_than_the_view_is_averaged_and_not_aliased():
    stripes = Volume(np.indices((40, 40, 40))[0] % 2, np.eye(4))
    assert np.allclose(
        averaged(stripes, Grid.spanning(np.full(3, 10.0), np.full(3, 26.0), 4)).array, 0.5, atol=0.02
    )


def test_whole_blocks_give_their_means_in_any_axis_order():
    image = Volume(np.random.default_rng(0).random((12, 12, 12)), np.eye(4))
    means, grid = image.array.reshape(4, 3, 4, 3, 4, 3).mean(axis=(1, 3, 5)), coarsened(image.grid, 3.0)
    for stored in (
        image,
        reordered(image, (2, 0, 1), (1, 0, 1)),
        image.with_array(np.asfortranarray(image.array)),
    ):
        assert np.allclose(averaged(stored, grid).array, means, atol=1e-5)


def test_coarsening_leaves_thick_slices_whole():
    grid = Grid((40, 40, 6), np.diag([0.5, 0.5, 5, 1]))
    coarse = coarsened(grid, 2.0)
    assert coarse.shape == (10, 10, 6)
    assert np.allclose(coarse.corners, grid.corners)


def test_voxels_with_no_number_take_the_least_value():
    image = Volume(np.array([[[-5, np.nan, np.inf, 3]]]), np.eye(4))
    assert finite(image).array.ravel().tolist() == [-5, -5, -5, 3]
