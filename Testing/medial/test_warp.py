from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support.clinic import from_sitk
from support.results import GRID, X, slab, tube

from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io.images.files import to_sitk
from mreps.io.images.scans import write_displacement
from mreps.mechanics.organs import Organ
from mreps.medial.coordinates import Coordinates
from mreps.medial.warp import Warp, atom_pairs


def bend(points):
    x, y, z = points.T
    return np.column_stack([1.15 * x + 0.006 * z**2 + 2, 0.9 * y, z + 0.008 * x**2 - 1])


@cache
def days(model):
    moving = model().warped(bend)
    return model(), moving, Warp.between([model()], [moving])


@pytest.mark.parametrize("model", [slab, tube])
def test_the_warp_keeps_object_coordinates_and_fades_without_a_fold(model):
    fixed, moving, warp = days(model)
    points = np.random.default_rng(0).uniform(-25, 25, (9000, 3))
    points = points[fixed.surface.heights(points)[0] < 0]
    assert (
        np.linalg.norm(warp.points(points) - Coordinates.of(fixed, points).points(moving), axis=1).mean()
        < 0.25
    )
    assert np.linalg.norm(warp.points(fixed.tips) - moving.tips, axis=1).max() < 0.6
    assert warp.least_jacobian > 0.2
    line = np.linspace(0, 90, 181)[:, None] * [1, 0, 0]
    shifts = warp.points(line) - line
    assert np.abs(shifts[-1]).max() == 0 and np.abs(np.diff(shifts, axis=0)).max() < 0.4


def test_simpleitk_reads_the_field_and_carries_points_labels_and_dose_alike(tmp_path):
    fixed, moving, warp = days(slab)
    write_displacement(tmp_path / "warp.nrrd", warp.displacements(GRID), GRID)
    field = sitk.ReadImage(str(tmp_path / "warp.nrrd"))
    assert sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(field)).min() > 0.2
    transform = sitk.DisplacementFieldTransform(field)
    assert transform.TransformPoint(fixed.tips[0]) == pytest.approx(moving.tips[0], abs=0.6)

    label, dose = moving.surface.fill(GRID), Volume(X.astype(np.float32), GRID.index_to_world)
    brought = from_sitk(sitk.Resample(to_sitk(label), transform, sitk.sitkNearestNeighbor)).array > 0
    truth = fixed.surface.fill(GRID).array
    assert 2 * np.sum(brought & truth) / (brought.sum() + truth.sum()) > 0.97
    assert np.sum(brought != warp.resampled(label, GRID).array) < 5
    theirs = from_sitk(sitk.Resample(to_sitk(dose), transform, sitk.sitkLinear)).array
    assert np.abs(theirs - warp.resampled(dose, GRID).array)[truth].max() < 1e-3


def test_days_in_different_scanner_frames_keep_their_rigid_motion():
    shift = np.array([10.0, -300, 120])
    warp = Warp.between([slab()], [slab().transformed(affine(shift=shift))])
    points = np.array([[0, 0, 0], [200.0, 0, 0]])
    assert np.abs(warp.points(points) - points - shift).max() < 1e-3


def test_mreps_that_do_not_correspond_still_give_no_fold():
    warp = Warp.between([slab()], [slab().transformed(affine(np.diag([1.0, -1, -1])))])
    assert warp.least_jacobian > 0


def test_another_figure_is_refused():
    with pytest.raises(InputError, match="one figure"):
        Warp.between([slab()], [tube()])


def test_atoms_that_do_not_correspond_move_nothing():
    """The same tube, with its atoms numbered from the other end, or twisted about its axis."""
    fixed = tube()
    pairs = atom_pairs(fixed, fixed)
    for ends in pairs.ends[::-1], np.roll(pairs.ends, 3, axis=0):
        organ = Organ(fixed.surface, fixed.surface, replace(pairs, ends=ends))
        assert np.abs(Warp.driven([organ]).points(fixed.tips) - fixed.tips).max() < 0.05


def test_swapping_the_days_gives_the_inverse():
    fixed, moving, warp = days(slab)
    points = np.random.default_rng(0).uniform(-40, 40, (3000, 3))
    back = Warp.between([moving], [fixed])
    assert np.linalg.norm(back.points(warp.points(points)) - points, axis=1).max() < 0.2


def test_the_inverse_is_exact_where_tissue_is_crushed_and_its_table_is_not_oblique():
    lattice = Grid((12, 12, 12), affine(5 * np.eye(3)))
    shifts = np.zeros((3, *lattice.shape), np.float32)
    bump = np.hanning(11)[1:]
    shifts[:, 5, 1:-1, 1:-1] = np.reshape([0.95, 0.03, -0.02], (3, 1, 1)) * np.outer(bump, bump)
    turn = affine(Rotation.from_rotvec([0.1, 0.2, 0]).as_matrix(), np.array([3.0, 4, 5]))
    warp, points = Warp(lattice, shifts, turn), np.random.default_rng(1).uniform(-9, 64, (5000, 3))
    assert 0 < warp.least_jacobian < 0.1 < warp.inverse.least_jacobian < 1
    assert np.abs(warp.inverse.points(warp.points(points)) - points).max() < 0.05
    assert np.abs(warp.inverse.inverse.points(points) - warp.points(points)).max() < 1e-4
    axes = warp.inverse.grid.index_to_world[:3, :3]
    assert np.array_equal(axes, np.diag(np.diag(axes)))
