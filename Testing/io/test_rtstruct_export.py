import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ, from_sitk, run

from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import about, affine
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct import read_rois
from mreps.io.dicom.rtstruct_export import write_rtstruct, write_sections
from mreps.io.images.scans import read_scan
from mreps.io.labels.contents import is_unreviewed
from mreps.io.labels.contour_masks import planes_of
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks
from mreps.io.labels.plane_masks import even_odd

SURFACE = clinic.ellipsoid_surface()
GRID = clinic.grid_round(spacing=(0.9, 1.1, 2.5))


def exported(tmp_path, surfaces, grid=GRID, **tags):
    clinic.save_series(tmp_path / "ct", clinic.ct_of(clinic.ellipsoid(grid)), **tags)
    write_rtstruct(tmp_path / "rs.dcm", find_series(tmp_path / "ct"), surfaces)
    return tmp_path / "rs.dcm"


def hollow():
    inner = SURFACE.transformed(about(np.eye(3) / 2, clinic.CENTRE, clinic.CENTRE))
    triangles = np.r_[SURFACE.triangles, inner.triangles[:, ::-1] + len(SURFACE.vertices)]
    return Surface(np.r_[SURFACE.vertices, inner.vertices], triangles)


@pytest.mark.parametrize("name", ["bladder", "前列腺" * 30, "a\\b\n"])
def test_dciodvfy_finds_no_error(tmp_path, name):
    away = SURFACE.transformed(affine(shift=[0, 0, 200]))
    path = exported(tmp_path, {name: SURFACE, "ring": hollow(), "off the scan": away})
    verdict = run("dciodvfy", path)
    assert "RTStructureSet" in verdict and "Error" not in verdict, verdict


def test_plastimatch_reads_the_same_organs(tmp_path):
    surfaces = {"bladder": SURFACE, "ring": hollow()}
    path, out = exported(tmp_path, surfaces), tmp_path / "out"
    options = ["--referenced-ct", tmp_path / "ct", "--output-prefix", out]
    run("plastimatch", "convert", "--input", path, *options)
    for name, surface in surfaces.items():
        theirs = from_sitk(sitk.ReadImage(out / f"{name}.mha"))
        assert np.allclose(theirs.index_to_world, GRID.index_to_world, atol=1e-3)
        assert clinic.dice(theirs.array > 0, surface.fill(GRID).array) > 0.995


@pytest.mark.parametrize("degrees", [(0, 0), (180, 0), (90, 0), (25, 40)])
def test_out_and_in_five_times_does_not_drift(tmp_path, degrees):
    turn = Rotation.from_euler("xz", degrees, degrees=True).as_matrix()
    path = exported(tmp_path, {"a": SURFACE}, clinic.grid_round(turn=turn))
    series, grid = find_series(tmp_path / "ct"), read_scan(tmp_path / "ct").grid
    first = read_masks(path, [Organ("a")], like=grid)["a"]
    assert clinic.dice_with_ellipsoid(first) > 0.995
    for _ in range(5):
        contours = read_contours(path, [Organ("a")])["a"]
        places = [np.abs((series.positions - c.points[0]) @ series.normal).argmin() for c in contours]
        write_sections(
            path, series, {"a": [(series.slices[k], c) for k, c in zip(places, contours, strict=True)]}
        )
    assert np.array_equal(read_masks(path, [Organ("a")], like=grid)["a"].array, first.array)


def test_an_organ_that_runs_off_the_pictures_is_clipped(tmp_path):
    grid = clinic.grid_round(clinic.CENTRE + [25, 0, 28])
    path = exported(tmp_path, {"a": SURFACE}, grid)
    index = grid.index(np.concatenate([c.points for c in read_contours(path, [Organ("a")])["a"]]))
    assert index.min() == pytest.approx(-0.5, abs=1e-3)
    assert clinic.dice(read_masks(path, [Organ("a")], like=grid)["a"].array, SURFACE.fill(grid).array) > 0.995


@pytest.mark.parametrize("name", ["Blase", "膀胱"])
def test_names_survive_in_any_script(tmp_path, name):
    dataset = pydicom.dcmread(exported(tmp_path, {name: SURFACE}))
    assert (dataset.PatientName, dataset.StructureSetROISequence[0].ROIName) == (clinic.PATIENT_NAME, name)


def test_it_is_unreviewed_until_it_is_approved(tmp_path):
    path = exported(tmp_path, {"a": SURFACE})
    assert is_unreviewed(path)
    dataset = pydicom.dcmread(path)
    dataset.ApprovalStatus = "APPROVED"
    dataset.save_as(path)
    assert not is_unreviewed(path)


def test_images_without_a_frame_of_reference_are_refused(tmp_path):
    with pytest.raises(InputError, match="frame-of-reference UID"):
        exported(tmp_path, {"a": SURFACE}, FrameOfReferenceUID="")


@pytest.mark.parametrize(("seed", "degrees", "binary"), [(0, 0, False), (1, 25, False), (2, 25, True)])
def test_a_mesh_of_any_topology_comes_back_voxel_for_voxel(tmp_path, seed, degrees, binary):
    turn = Rotation.from_euler("xz", [degrees, degrees], degrees=True).as_matrix()
    grid = clinic.grid_round(spacing=(1.1, 1.3, 5), turn=turn)
    values = clinic.sponge(grid, seed)
    values = np.where(values > 0, 1, -1) if binary else np.where(np.abs(values) < 0.01, 0.01, values)
    path = exported(tmp_path, {"a": clinic.marching_cubes(values, grid)}, grid)
    notes = []
    assert np.array_equal(read_masks(path, [Organ("a")], like=grid, note=notes.append)["a"].array, values > 0)
    assert notes == []
    planes = planes_of(read_rois(path)[0].drawing.contours, find_series(tmp_path / "ct").normal)
    for plane in planes:  # no contour is a hole in another: each adds its own pixels
        pixels = [even_odd([grid.index(one.points)[:, :2]], grid.shape[:2]) for one in plane.contours]
        assert np.sum(pixels, axis=0).max() == 1
    assert len(read_contours(path, [Organ("a")])["a"]) > sum(len(plane.contours) for plane in planes)


def test_a_hole_is_a_keyhole_that_comes_back_as_a_contour_of_its_own(tmp_path):
    path = exported(tmp_path, {"a": hollow()})
    written = read_rois(path)[0].drawing.contours
    assert len({round(contour.points[0, 2], 2) for contour in written}) == len(written)
    points = np.concatenate([contour.points for contour in read_contours(path, [Organ("a")])["a"]])
    assert np.abs(hollow().heights(points)[0]).max() < 0.1
    sides = [np.diff(contour.points, axis=0) for contour in read_contours(path, [Organ("a")])["a"]]
    assert np.linalg.norm(np.concatenate(sides), axis=1).max() < 3  # no channel is left


def test_the_algorithm_says_whether_the_user_helped(tmp_path):
    exported(tmp_path, {"a": SURFACE})
    write_rtstruct(tmp_path / "rs.dcm", find_series(tmp_path / "ct"), {"a": SURFACE, "b": SURFACE}, ["b"])
    rois = pydicom.dcmread(tmp_path / "rs.dcm").StructureSetROISequence
    assert [roi.ROIGenerationAlgorithm for roi in rois] == ["AUTOMATIC", "SEMIAUTOMATIC"]
