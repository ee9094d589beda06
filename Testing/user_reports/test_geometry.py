"""Faults of geometry that users reported against other tools. Those of Slicer's scene are in `panels`."""

import json
from itertools import permutations, product

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import clinic
from support.align import reordered
from support.clinic import Organ, from_sitk

import mreps
from mreps.base.errors import InputError
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct_export import write_rtstruct
from mreps.io.images.scans import read_scan
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks

GRID = clinic.grid_round()
TRUE_CENTROID = clinic.centroid(clinic.ellipsoid(clinic.grid_round(spacing=(0.7, 0.7, 0.7))))


def assert_shows_the_ellipsoid(image):
    axes = image.index_to_world[:3, :3] / image.grid.spacing
    organ = image.with_array(image.array > 0)
    assert np.allclose(axes.T @ axes, np.eye(3), atol=1e-6)
    assert clinic.dice_with_ellipsoid(organ) > 0.95
    assert np.allclose(clinic.centroid(organ), TRUE_CENTROID, atol=0.3)


def test_the_surface_and_the_label_coincide_and_every_file_says_lps(tmp_path):
    """Slicer/Slicer#4894"""
    mreps.fit(clinic.save(tmp_path / "a.nii.gz", clinic.ellipsoid()), "organ", out=tmp_path / "out")
    folder = tmp_path / "out" / "a"
    for name in ("organ.vtp", "organ.spokes.vtp"):
        assert clinic.load_vtp(folder / name).GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "LPS"
    for name in ("organ.mrep.json", "report.json"):
        assert json.loads((folder / name).read_text())["coordinate_system"] == "LPS"
    truth = clinic.ellipsoid_surface().polydata()
    assert np.allclose(clinic.load_vtp(folder / "organ.vtp").GetBounds(), truth.GetBounds(), atol=0.7)


def test_all_48_axis_orders_and_flips_give_the_same_organ_on_the_callers_grid(
    tmp_path, phantom_days, phantom_prior
):
    """lassoan/SlicerMONAIAuto3DSeg#35"""
    image, surfaces = read_scan(phantom_days.images[-1]).image, []
    truth = read_masks(phantom_days.labels[-1], [Organ("prostate", 2)])["prostate"]
    for n, (order, flips) in enumerate(product(permutations(range(3)), product((0, 1), repeat=3))):
        stored = reordered(image, order, flips)
        path = clinic.save(tmp_path / f"{n}.{('nii', 'nrrd', 'mha')[n % 3]}", stored)
        found = mreps.segment(path, phantom_prior, organs="prostate", out=tmp_path / "out").only
        labels = from_sitk(sitk.ReadImage(found.folder / "segmentation.seg.nrrd"))
        assert np.allclose(labels.index_to_world, stored.index_to_world, atol=1e-4)
        assert clinic.dice(labels.array == 2, reordered(truth, order, flips).array) > 0.8
        surfaces.append(found.organs["prostate"].surface)
    assert (
        max(np.abs(surfaces[0].heights(one.vertices)[0]).max() for one in surfaces) < 0.3
    )  # a tenth of a voxel


def test_an_oblique_label_is_fitted_in_its_place(tmp_path):
    """SCIInstitute/ShapeWorks#2423"""
    turn = Rotation.from_euler("xy", [30, 30], degrees=True).as_matrix()
    mask = clinic.ellipsoid(clinic.grid_round(spacing=(0.4, 0.4, 0.7), reach=26, turn=turn))
    fit = mreps.fit(clinic.save(tmp_path / "a.nrrd", mask), "organ").only["organ"]
    assert clinic.dice_with_ellipsoid(fit.model.surface.fill(GRID)) > 0.98


@pytest.mark.parametrize(("skew", "said"), [(3e-4, "squared up"), (0.2, "resampled")])
def test_a_skewed_nifti_is_read_and_the_user_is_told(tmp_path, skew, said):
    """wasserth/TotalSegmentator#461"""
    mask, notes = (
        clinic.ellipsoid(clinic.grid_round(turn=np.array([[1, skew, 0], [0, 1, skew], [0, 0, 1]]))),
        [],
    )
    ct = clinic.save_nifti_with_sform(tmp_path / "ct.nii", clinic.ct_of(mask).array, mask.index_to_world)
    labels = clinic.save_nifti_with_sform(tmp_path / "labels.nii", mask.array, mask.index_to_world)
    assert_shows_the_ellipsoid(read_scan(ct, note=notes.append).image)
    assert_shows_the_ellipsoid(read_masks(labels, [Organ("organ")], note=notes.append)["organ"])
    assert [said in note for note in notes] == [True, True]


def test_a_tilted_gantry_is_resampled_and_exported_on_its_own_slices(tmp_path):
    """wasserth/TotalSegmentator#610"""
    sine, cosine = np.sin(np.radians(15)), np.cos(np.radians(15))
    linear = np.array([[1, 0, 0], [0, cosine, 0], [0, -sine, 2]])
    tilted, notes = Grid((64, 64, 20), affine(linear, clinic.CENTRE - linear @ [32, 32, 9.3])), []
    clinic.save_series(tmp_path, clinic.ct_of(clinic.ellipsoid(tilted)))
    image = read_scan(tmp_path, note=notes.append).image
    assert_shows_the_ellipsoid(image)
    assert "15.0°" in notes[0]
    write_rtstruct(tmp_path / "rs.dcm", find_series(tmp_path), {"organ": clinic.ellipsoid_surface()})
    assert clinic.dice_with_ellipsoid(read_masks(tmp_path, [Organ("organ")], like=image.grid)["organ"]) > 0.99


def test_uneven_slices_keep_their_true_positions(tmp_path):
    """pyplati/platipy#314"""
    heights, notes = np.array([0, 3, 6, 12, 18, 21]), []
    ramp = Volume(np.broadcast_to(10 * heights, (64, 64, 6)), np.eye(4))
    files = clinic.save_series(tmp_path, ramp, np.c_[np.full(6, 8), np.full(6, -57), heights])
    cone = [clinic.circle(40, -25, z, 5 + z) for z in heights]
    path = clinic.save_structure_set(tmp_path / "rs.dcm", {"cone": cone}, files[0])
    image = read_scan(tmp_path, note=notes.append).image
    z = clinic.centres(image.grid)[0, 0, :, 2]
    assert np.array_equal(image.array[0, 0], 10 * z) and "3, 6 mm apart" in notes[0]
    areas = read_masks(path, [Organ("cone")], like=image.grid)["cone"].array.sum(axis=(0, 1))
    assert np.allclose(np.sqrt(areas / np.pi), 5 + z, atol=0.3)
    surface = clinic.ellipsoid_surface().transformed(affine(shift=[0, 0, -0.5]))
    write_rtstruct(path, find_series(tmp_path), {"organ": surface})
    assert [c.points[0, 2] for c in read_contours(path, [Organ("organ")])["organ"]] == [0, 3, 6, 12, 18]


def test_an_image_and_its_label_are_paired_in_the_world(tmp_path):
    """Project-MONAI/MONAILabel#211"""
    image = clinic.ct_of(clinic.ellipsoid(clinic.grid_round(clinic.CENTRE + 7, (1, 1, 3), reach=45)))
    label = clinic.ellipsoid(clinic.grid_round(spacing=(0.5, 0.5, 0.5), reach=25))
    scan = read_scan(clinic.save(tmp_path / "ct.nii", image))
    mask = read_masks(clinic.save(tmp_path / "a.nrrd", label), [Organ("organ", 1)], like=scan.grid)["organ"]
    assert np.mean(scan.image.sample(clinic.centres(mask.grid)[mask.array]) > 0) > 0.93
    away = clinic.save(tmp_path / "away.nrrd", label.transformed(affine(shift=[0, 0, 500])))
    with pytest.raises(InputError, match=r"z 4\d\d to 5\d\d mm.*z -2\d to 6\d mm.*do not overlap"):
        mreps.train(tmp_path / "ct.nii", away, "organ=1")
