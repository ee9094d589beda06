import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import clinic
from support.clinic import Organ
from support.stored import to_tree
from vtkmodules.util.numpy_support import vtk_to_numpy

import mreps
from mreps.base.errors import InputError
from mreps.imaging.marks import Contour
from mreps.io.labels.contents import is_unreviewed
from mreps.io.labels.masks import read_masks
from mreps.io.labels.segments import write_segments
from mreps.io.stored.mrep_file import read_mrep
from mreps.io.stored.result_folders import finished_report
from mreps.io.stored.results import (
    read_fits,
    read_result,
    result_from_bytes,
    result_to_bytes,
    write_fits,
    write_result,
)
from mreps.segmentation.result import Edit
from mreps.workflows.inputs.models import models_of


@pytest.fixture(scope="module")
def made(phantom_days, phantom_prior):
    found = mreps.segment(phantom_days.images[-1], phantom_prior, organs=["bladder", "prostate"]).only
    click = Edit("points", (Contour([[1.0, 2, 3]], closed=False),))
    organs = found.organs | {"bladder": replace(found.organs["bladder"], edits=(click,))}
    return replace(found.result, organs=organs), found.grid


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_folder_keeps_the_whole_result(tmp_path, made):
    result, grid = made
    report = write_result(tmp_path, result, grid, extra={"case": "<b>", "notes": ["read"]})
    assert (
        to_tree(read_result(tmp_path))
        == to_tree(result_from_bytes(result_to_bytes(result)))
        == to_tree(result)
    )
    assert report == finished_report(tmp_path) == json.loads((tmp_path / "report.json").read_text())
    assert (report["prior"], report["case"], report["notes"][0]) == (result.prior_digest, "<b>", "read")
    assert report["organs"]["bladder"]["edits"] == [{"kind": "points", "at": [[1, 2, 3]]}]


def test_every_file_shows_the_one_boundary(tmp_path, made):
    result, grid = made
    write_result(tmp_path, result, grid, formats=["nifti"], labels={"bladder": 7, "prostate": 300})
    organ = result.organs["prostate"]
    surface, spokes = (clinic.load_vtp(tmp_path / name) for name in ("prostate.vtp", "prostate.spokes.vtp"))
    assert np.array_equal(vtk_to_numpy(surface.GetPoints().GetData()), organ.surface.vertices)
    for name in ("doubt", "flagged"):
        assert np.array_equal(vtk_to_numpy(surface.GetPointData().GetArray(name)), getattr(organ, name))
    ends = vtk_to_numpy(spokes.GetPoints().GetData())[vtk_to_numpy(spokes.GetLines().GetConnectivityArray())]
    assert np.array_equal(ends[1::2], read_mrep(tmp_path / "prostate.mrep.json").tips)
    for name in ("segmentation.seg.nrrd", "segmentation.nii.gz"):
        mask = read_masks(tmp_path / name, [Organ("prostate", 300)])["prostate"]
        assert np.array_equal(mask.array, result.masks(grid)["prostate"].array) and is_unreviewed(
            tmp_path / name
        )


def test_a_changed_or_missing_file_makes_a_result_unfinished(tmp_path, made):
    write_result(tmp_path, *made)
    path = tmp_path / "bladder.vtp"
    path.write_bytes(path.read_bytes()[::-1])
    assert finished_report(tmp_path) is None
    path.unlink()
    assert finished_report(tmp_path) is None and finished_report(tmp_path / "nowhere") is None


def test_a_new_result_removes_stale_files_and_keeps_the_users(tmp_path, made):
    result, grid = made
    write_result(tmp_path, result, grid, formats=["nifti"])
    (tmp_path / "notes.txt").write_text("mine")
    write_segments(tmp_path / "segmentation.seg.nrrd", {"painted": clinic.ellipsoid()})
    painted = (tmp_path / "segmentation.seg.nrrd").read_bytes()
    report = write_result(tmp_path, replace(result, organs={"a": result.organs["bladder"]}), grid)
    assert set(names(tmp_path)) == {
        *report["files"],
        "report.json",
        "notes.txt",
        "kept-1-segmentation.seg.nrrd",
    }
    assert (tmp_path / "kept-1-segmentation.seg.nrrd").read_bytes() == painted and "kept-1" in report[
        "notes"
    ][-1]


def test_a_file_that_no_report_vouches_for_is_kept(tmp_path, made):
    for name in "report.json", "bladder.vtp", "prostate.mrep.json":
        (tmp_path / name).write_text(f'{{"mine": "{name}"}}')
    report = write_result(tmp_path, *made)
    kept = {path.name: json.loads(path.read_text())["mine"] for path in tmp_path.glob("kept-*")}
    assert kept == {f"kept-1-{name}": name for name in ("report.json", "bladder.vtp", "prostate.mrep.json")}
    assert finished_report(tmp_path) == report and list(models_of(tmp_path)) == ["bladder", "prostate"]


def test_a_report_cannot_have_files_outside_its_folder_removed(tmp_path, made):
    report = write_result(tmp_path / "case", *made)
    mine = shutil.copy(tmp_path / "case/bladder.vtp", tmp_path)
    report["files"]["../bladder.vtp"] = report["files"]["bladder.vtp"]
    (tmp_path / "case/report.json").write_text(json.dumps(report))
    write_result(tmp_path / "case", *made)
    assert Path(mine).exists()


def test_a_failed_write_leaves_the_earlier_result(tmp_path, made, monkeypatch):
    report, before = write_result(tmp_path, *made), names(tmp_path)

    def fill_the_disk(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("mreps.io.stored.results.write_segments", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_result(tmp_path, *made)
    assert finished_report(tmp_path) == report and names(tmp_path) == before


def test_an_rtstruct_needs_dicom(tmp_path, made):
    with pytest.raises(InputError, match="as a DICOM series"):
        write_result(tmp_path / "out", *made, formats=["rtstruct"])
    assert not names(tmp_path)


def test_the_folder_above_a_result_says_where_to_look(tmp_path, made):
    write_result(tmp_path / "day1", *made)
    with pytest.raises(InputError, match="one case's folder: .*day1"):
        read_result(tmp_path)


def test_awkward_organ_names_stay_within_the_folder(tmp_path):
    organs = ["../x", "=1+1", "<b>", "a", "a.spokes", "report.json"]
    report = write_fits(tmp_path / "case", dict.fromkeys(organs, clinic.ellipsoid_fit()))
    assert names(tmp_path) == ["case"] and len(report["files"]) == 3 * len(organs) + 1
    assert list(read_fits(tmp_path / "case")) == list(report["organs"]) == organs
    assert to_tree(read_fits(tmp_path / "case")["<b>"]) == to_tree(clinic.ellipsoid_fit())
    assert list(read_masks(tmp_path / "case", [Organ("../x")])) == ["../x"]
