import shutil

import numpy as np
import pytest
import SimpleITK as sitk
from support import clinic
from support.verbs import run, stamps

import mreps
from mreps.io.stored.result_folders import read_report
from mreps.io.stored.results import read_result

ORGANS = ["prostate", "rectum"]


@pytest.fixture(scope="module")
def segmented(phantom_days, phantom_prior, tmp_path_factory):
    out = tmp_path_factory.mktemp("segmented")
    return mreps.segment(phantom_days.images[4], phantom_prior, organs=ORGANS, formats="nifti", out=out).only


@pytest.fixture
def folder(segmented, tmp_path):
    return shutil.copytree(segmented.folder, tmp_path / "out" / "day05")


@pytest.fixture
def click(segmented):
    """A point 5 mm to the left of the prostate."""
    vertices = segmented.organs["prostate"].surface.vertices
    return vertices[vertices[:, 0].argmax()] + [5, 0, 0]


def gap(result, point):
    return abs(result.organs["prostate"].surface.heights(point[None])[0][0])


def test_the_command_and_the_library_pass_through_a_point_and_carry_the_rest(
    segmented, folder, click, phantom_days, phantom_prior_file, tmp_path, capsys
):
    image, before = phantom_days.images[4], stamps(folder)
    points = clinic.save_markups(tmp_path / "click.mrk.json", clinic.markup([click]))
    options = (
        "--prior",
        phantom_prior_file,
        "--organ",
        "Prostate",
        "--points",
        points,
        "--out",
        tmp_path / "new",
    )
    assert run(capsys, "edit", folder, image, *options)[0] == 0
    written = read_result(tmp_path / "new" / "day05")
    returned = mreps.edit(
        segmented, sitk.ReadImage(image), "prostate", prior=phantom_prior_file, points=click
    )
    assert gap(written, click) < 1.5
    np.testing.assert_allclose(
        *(one.organs["prostate"].surface.vertices for one in (written, returned)), atol=1e-3
    )
    assert list(written.organs) == ORGANS
    assert "segmentation.nii.gz" in read_report(tmp_path / "new" / "day05")["files"]
    assert stamps(folder) == before


def test_segmenting_again_never_replaces_edits_unasked(folder, click, phantom_days, phantom_prior):
    image = phantom_days.images[4]
    mreps.edit(folder, image, "prostate", points=click, out=folder.parent)
    options = {"prior": phantom_prior, "formats": "nifti", "out": folder.parent}
    assert gap(mreps.segment(image, organs=ORGANS, **options).only, click) < 1.5
    with pytest.raises(mreps.InputError, match="holds a result with edits.*--overwrite"):
        mreps.segment(image, organs="prostate", **options)
    assert gap(mreps.segment(image, organs="prostate", overwrite=True, **options).only, click) > 4


def test_paint_saved_over_the_segmentation_is_fitted_and_kept(folder, click, phantom_days):
    file = folder / "segmentation.seg.nrrd"
    painted = sitk.ReadImage(file)
    i, j, k = painted.TransformPhysicalPointToIndex(click)
    painted[i - 3 : i + 1, j - 2 : j + 3, k - 2 : k + 3] = 2
    sitk.WriteImage(painted, file)
    done = mreps.edit(folder, phantom_days.images[4], "rectum", tolerance_mm=3, out=folder.parent)
    assert done.mask("prostate")[i, j, k] == 1
    assert [edit.kind for edit in done.organs["prostate"].edits] == ["painted"]
    assert len(list(folder.glob("kept-*"))) == 1


def test_a_patch_is_cleared_by_its_number(segmented, phantom_days):
    image = phantom_days.images[4]
    strict = mreps.edit(segmented, image, "rectum", tolerance_mm=0.3)
    worst = strict.organs["rectum"].patches[0]
    assert not mreps.edit(strict, image, "rectum", fine=[1]).organs["rectum"].flagged[worst.vertices].any()


@pytest.mark.parametrize(
    ("day", "organ", "edit", "message"),
    [
        (5, "prostate", {"fine": [1]}, "not the image that day05 was segmented on"),
        (4, "bladder", {"fine": [1]}, "Choose among: prostate, rectum"),
        (4, "prostate", {"fine": [99]}, "no flagged patch 99"),
        (4, "prostate", {}, "There is no edit"),
        (4, "prostate", {"points": [1, 2]}, "x, y and z"),
    ],
)
def test_an_edit_that_cannot_be_meant_is_refused(segmented, phantom_days, day, organ, edit, message):
    with pytest.raises(mreps.InputError, match=message):
        mreps.edit(segmented, phantom_days.images[day], organ, **edit)
