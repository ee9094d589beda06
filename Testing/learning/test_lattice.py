import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.align import reordered
from support.clinic import centres, grid_round

from mreps.imaging.volume import Volume
from mreps.learning.lattice import around, lattice, within
from mreps.learning.stencil import SOFT, SOFTER, STAR, Filtered, Stencil

POINTS = np.array([[-10.0, -8, -6], [9, 12, 14]])


def scan(spacing, degrees=0):
    return grid_round(
        np.zeros(3), spacing, 40, Rotation.from_rotvec([degrees, 0, 0], degrees=True).as_matrix()
    )


def test_voxels_of_about_the_wanted_size_are_read_as_they_are_in_any_axis_order():
    own = scan((0.9, 1.1, 1.0), 8)
    grid = lattice(
        reordered(Volume(np.zeros(own.shape), own.index_to_world), (2, 0, 1), (1, 0, 1)).grid, 1.0, POINTS
    )
    assert np.allclose(grid.index_to_world[:3, :3], own.index_to_world[:3, :3])
    assert np.allclose(own.index(centres(grid)), np.rint(own.index(centres(grid))))


@pytest.mark.parametrize("degrees", [0, 30])
def test_thick_slices_are_kept_whole_however_they_are_tilted(degrees):
    own = scan((0.5, 0.5, 8.0), degrees)
    grid = lattice(own, 2.0, POINTS, 3.0)
    slices = own.index(centres(grid))[..., 2]
    assert grid.spacing == pytest.approx([2, 2, 8])
    assert np.allclose(slices, np.rint(slices))
    assert grid.contains(POINTS + [[-3, 0, 0], [3, 0, 0]]).all()


def test_a_tilted_scan_of_thin_slices_is_read_upright():
    assert np.allclose(lattice(scan((1, 1, 1), 30), 2.0, POINTS).index_to_world[:3, :3], 2 * np.eye(3))


def test_a_box_may_lie_off_the_scan_and_is_cut_back_to_it():
    own = scan((2, 2, 2))
    wide = around(own, 10 * POINTS)
    assert wide.contains(10 * POINTS).all()
    assert np.allclose(wide.cropped(within(wide, own, 0)).corners, own.corners)


def test_a_stencil_reads_a_ramp_at_its_offsets_along_the_priors_axes():
    grid, slope = scan((2, 2, 4)), np.array([1.0, -2, 3])
    image = Filtered.of((centres(grid) @ slope)[None].astype(np.float32), grid, 2.0)
    voxel = np.array([grid.shape]) // 2
    values = Stencil.of(np.zeros((1, 3)), (SOFT, 2 * STAR), (SOFTER, 4 * STAR)).read(image, voxel)[0, 0]
    offsets = 2.0 * np.vstack([np.zeros(3), 2 * STAR, 4 * STAR])
    assert values == pytest.approx((grid.world(voxel) + offsets) @ slope, abs=0.01)
