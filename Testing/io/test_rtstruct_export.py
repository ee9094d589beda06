import os
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import clinic
from support.clinic import Organ

from mreps.base.errors import InputError
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import about, affine
from mreps.io.dicom.choosing import find_series
from mreps.io.dicom.rtstruct_export import write_rtstruct, write_sections
from mreps.io.images.files import from_sitk
from mreps.io.images.scans import read_scan
from mreps.io.labels.contents import is_unreviewed
from mreps.io.labels.contours import read_contours
from mreps.io.labels.masks import read_masks

SURFACE = clinic.ellipsoid_surface()
GRID = clinic.grid_round(spacing=(0.9, 1.1, 2.5))


def run(program, *arguments):
    if not shutil.which(program) and not os.environ.get("CI"):
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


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
    options = ["--referenced-ct", tmp_path / "ct", "--output-prefix", out, "--xor-contours"]
    run("plastimatch", "convert", "--input", path, *options)
    for name, surface in surfaces.items():
        theirs = from_sitk(sitk.ReadImage(out / f"{name}.mha"))
        assert np.allclose(theirs.matrix, GRID.matrix, atol=1e-3)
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
