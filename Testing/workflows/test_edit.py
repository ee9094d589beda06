import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import SimpleITK as sitk
from support import clinic
from support.results import SCAN, ball, mask, organ_of, slab
from support.verbs import run, stamps

import mreps
from mreps import Result, Segmentation
from mreps.io.labels.segments import write_segments
from mreps.io.stored.result_folders import read_report
from mreps.io.stored.results import read_result
from mreps.workflows.segmentation import paint_in, saved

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
        mreps.segment(image, organs=ORGANS, tolerance_mm=3, **options)
    assert gap(mreps.segment(image, organs="prostate", overwrite=True, **options).only, click) > 4


def paint(file, point, value):
    """Paint a block in a label file, inwards from a point to the left of an organ; return that voxel."""
    painted = sitk.ReadImage(file)
    i, j, k = painted.TransformPhysicalPointToIndex(point)
    painted[i - 3 : i + 1, j - 2 : j + 3, k - 2 : k + 3] = value
    sitk.WriteImage(painted, file)
    return i, j, k


@pytest.mark.parametrize("name", ["segmentation.seg.nrrd", "segmentation.nii.gz"])
def test_paint_saved_over_a_label_file_is_never_passed_over(folder, click, phantom_days, phantom_prior, name):
    image, options = phantom_days.images[4], {"organs": ORGANS, "formats": "nifti", "out": folder.parent}
    voxel, before = paint(folder / name, click, 2), stamps(folder)
    painted = (folder / name).read_bytes()
    assert "painted on" in mreps.segment(image, phantom_prior, **options).notes["day05"][0]
    with pytest.raises(mreps.InputError, match="painted on"):
        mreps.segment(image, phantom_prior, until="atom", **options)
    with pytest.raises(mreps.InputError, match="painted on.*mreps edit"):
        mreps.study(folder.parent)
    assert stamps(folder) == before
    done = mreps.edit(folder, image, "rectum", tolerance_mm=3, out=folder.parent)
    assert done.mask("prostate")[voxel] == 1
    assert [[edit.kind for edit in organ.edits] for organ in done.organs.values()] == [["painted"], []]
    kept = [] if (folder / name).read_bytes() == painted else [(f"kept-1-{name}", painted)]
    assert [(path.name, path.read_bytes()) for path in folder.glob("kept-*")] == kept


def test_a_folder_is_not_taken_for_labels_while_its_label_map_alone_has_paint(folder, click, phantom_days):
    paint(folder / "segmentation.nii.gz", click, 2)
    with pytest.raises(mreps.InputError, match="segmentation.nii.gz has been changed.*mreps edit"):
        mreps.compare(folder, phantom_days.labels[4], "prostate=2")


def test_paint_on_both_files_is_joined_and_an_organ_within_another_is_no_hole(tmp_path):
    organs = {"outer": organ_of(slab()), "inner": organ_of(slab(), scale=0.4)}
    done, _ = saved(Segmentation.of("a", Result(organs), SCAN), tmp_path, ["nifti"], None, {})
    added = [paint(tmp_path / "segmentation.nii.gz", (24.0, 0.0, 0.0), 1)]
    assert list(paint_in(done)) == ["outer"]
    masks = done.masks | {"outer": mask(done.masks["outer"].array | ball((0, 15, 0), 3))}
    write_segments(tmp_path / "segmentation.seg.nrrd", masks, done.labels)
    painted = paint_in(done)["outer"].array
    assert painted[added[0]] and painted[masks["outer"].array].all()


def test_an_edit_replaces_only_the_result_that_it_came_from(segmented, click, phantom_days, tmp_path):
    def edit(result, point):
        return mreps.edit(result, phantom_days.images[4], "prostate", points=point, out=tmp_path)

    first, before = edit(segmented, click), stamps(tmp_path)
    with pytest.raises(mreps.Occupied, match="with edits"):
        edit(segmented, click - [3, 0, 0])
    assert stamps(tmp_path) == before
    assert edit(segmented, click).revision == first.revision, "the same edit loses nothing"
    assert len(edit(first, click - [3, 0, 0]).organs["prostate"].edits) == 2


def test_two_edits_at_once_both_hold(folder, segmented, phantom_days):
    def edit(organ):
        surface = segmented.organs[organ].surface
        point = surface.vertices[0] + 2 * surface.normals[0]
        mreps.edit(folder, phantom_days.images[4], organ, points=point, out=folder.parent)

    with ThreadPoolExecutor() as threads:
        list(threads.map(edit, ORGANS))
    assert [len(organ.edits) for organ in read_result(folder).organs.values()] == [1, 1]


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
