import sys

import pytest
import SimpleITK as sitk
from support import clinic
from support.verbs import touch

from mreps.base.errors import InputError
from mreps.base.executor import SERIAL
from mreps.base.progress import silent
from mreps.segmentation.cohort import Organ
from mreps.workflows.batch import Batch
from mreps.workflows.inputs.cases import CaseInputs, find_cases, find_labelled_cases
from mreps.workflows.inputs.loading import with_series
from mreps.workflows.inputs.organs import among, named_organs

ORGANS = [Organ("bladder"), Organ("prostate")]


def pairs(cases, role="labels"):
    return {case.name: getattr(case, role).name for case in cases}


def test_folders_pair_by_name_whatever_the_extensions_and_other_files(tmp_path):
    touch(tmp_path / "images", "b.1.nii.gz", "a.mhd", "a.raw", "notes.txt", "._a.nii", "Fälle 前列腺.NRRD")
    touch(tmp_path / "labels", "a.seg.nrrd", "b.1.nrrd", "Fälle 前列腺.nii", ".DS_Store")
    found = find_cases(tmp_path / "images", str(tmp_path / "labels"), organs=ORGANS)
    assert pairs(found) == {"a": "a.seg.nrrd", "b.1": "b.1.nrrd", "Fälle 前列腺": "Fälle 前列腺.nii"}


def test_two_single_inputs_pair_whatever_their_names(tmp_path):
    assert pairs(find_cases(*touch(tmp_path, "ct.nii", "drawn.seg.nrrd"))) == {"ct": "drawn.seg.nrrd"}


def test_one_image_finds_its_labels_in_a_folder_of_many(tmp_path):
    touch(tmp_path / "labels", "a.nii", "b.nii")
    assert pairs(find_cases(*touch(tmp_path, "b.nii"), tmp_path / "labels")) == {"b": "b.nii"}


def test_images_and_their_segmentations_may_share_a_folder(tmp_path):
    touch(tmp_path, "a.nrrd", "a.seg.nrrd", "b.nrrd", "b.seg.nrrd")
    assert pairs(find_labelled_cases(tmp_path, tmp_path, ORGANS)) == {"a": "a.seg.nrrd", "b": "b.seg.nrrd"}


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (["a.nii", "b.nii"], ["a.nii"], "There are no labels for b"),
        (["a.nii"], ["a.nii", "c.nii"], "Nothing pairs with the labels of c"),
        (["a.nii"], ["b.nii"], "There are no labels for a"),
        (["a.nii", "A.nrrd"], ["a.nii"], "Several cases are named A, a"),
        (["a.nii"], ["a.nii", "a.nrrd"], "Several files hold labels for a: a.nii, a.nrrd"),
        (["a.txt"], ["a.nii"], "holds no image"),
        (["a.nii"], ["a.txt"], "holds no label map"),
    ],
)
def test_what_cannot_be_paired_is_named(tmp_path, images, labels, message):
    touch(tmp_path / "images", *images)
    touch(tmp_path / "labels", *labels)
    with pytest.raises(InputError, match=message):
        find_cases(tmp_path / "images", tmp_path / "labels", organs=ORGANS)


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(InputError, match="nowhere does not exist"):
        find_cases(tmp_path / "nowhere")


def test_files_named_after_the_organs_are_one_case_and_folders_of_them_are_several(tmp_path):
    for case in "ab":
        touch(tmp_path / "masks" / case, "Bladder.nii.gz", "prostate.nii.gz")
    assert pairs(find_cases(labels=tmp_path / "masks" / "a", organs=ORGANS)) == {"a": "a"}
    assert pairs(find_cases(labels=tmp_path / "masks", organs=ORGANS)) == {"a": "a", "b": "b"}


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege there, and Wine makes none")
def test_a_link_names_its_case(tmp_path):
    (tmp_path / "day1.nii").symlink_to(*touch(tmp_path, "blob.nii"))
    assert find_cases(tmp_path / "day1.nii")[0].name == "day1"


def test_a_manifest_gives_channels_and_a_mask_for_each_organ(tmp_path):
    t1, t2, mask, marks = touch(tmp_path, "t1.nii", "t2.nii", "b.nii", "marks/first.mrk.json")
    (tmp_path / "cases.csv").write_text("case,image,image2,mask:bladder\nfirst,t1.nii,t2.nii,b.nii\n")
    (case,) = find_labelled_cases(tmp_path / "cases.csv", None, ORGANS, landmarks=tmp_path / "marks")
    assert (case.name, case.image, case.labels, case.landmarks) == (
        "first",
        [t1, t2],
        {"bladder": mask},
        marks,
    )


def test_a_manifest_without_labels_cannot_train(tmp_path):
    touch(tmp_path, "t1.nii")
    (tmp_path / "cases.csv").write_text("image\nt1.nii\n")
    with pytest.raises(InputError, match="gives no labels for t1"):
        find_labelled_cases(tmp_path / "cases.csv", None, ORGANS)


def test_lists_pair_in_order_and_dictionaries_by_name():
    a, b, c, d = (sitk.Image(2, 2, 2, sitk.sitkUInt8) for _ in range(4))
    in_order = find_cases([a, b], [c, d])
    assert [(case.name, id(case.labels)) for case in in_order] == [("case1", id(c)), ("case2", id(d))]
    assert [id(case.labels) for case in find_cases({"x": a, "y": b}, {"y": c, "x": d})] == [id(d), id(c)]
    assert list(find_cases(a, {"bladder": c}, organs=ORGANS)[0].labels) == ["bladder"]
    with pytest.raises(InputError, match="2 cases, but labels for 1"):
        find_cases([a, b], [c])


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("bladder", "bladder", None),
        ("bladder=12", "bladder", 12),
        ("left lung = Lt Lung", "left lung", "Lt Lung"),
        ("=1+1", "=1+1", None),
        ("=1+1=2", "=1+1", 2),
    ],
)
def test_an_organ_is_a_name_and_perhaps_a_value(text, name, value):
    assert [(organ.name, organ.value) for organ in named_organs(text)] == [(name, value)]


@pytest.mark.parametrize("names", [["bladder="], [" "], ["bladder=1", "Bladder=2"], ["bladder=0"]])
def test_senseless_organs_are_refused(names):
    with pytest.raises(InputError):
        named_organs(names)


def test_organs_of_a_prior_keep_their_spelling_and_their_value_unless_one_is_given():
    trained = (Organ("bladder", 1), Organ("prostate", 2))
    chosen = among(trained, ["PROSTATE", "Bladder=Vescica"])
    assert [(organ.name, organ.value) for organ in chosen] == [("prostate", 2), ("bladder", "Vescica")]
    with pytest.raises(InputError, match="no liver. Choose among: bladder, prostate"):
        among(trained, "liver")


def day(folder, structure_set=None, **tags):
    """Write a small series, and perhaps an RTSTRUCT that refers to it; return the series' UID."""
    ct = clinic.ct_of(clinic.ellipsoid(clinic.grid_round(spacing=(16, 16, 16))))
    files = clinic.save_series(folder, ct, **tags)
    if structure_set:
        clinic.save_structure_set(structure_set, {"bladder": [clinic.circle(*clinic.CENTRE, 9)]}, files[0])
    return files


def test_a_planning_folder_is_one_case_with_its_own_labels(tmp_path):
    files = day(tmp_path / "plan", tmp_path / "plan" / "RS.dcm")
    (case,) = find_labelled_cases(tmp_path / "plan", None, ORGANS)
    assert (case.name, list(case.image.files), case.labels.name) == ("plan", files, "RS.dcm")


def test_structure_sets_pair_by_reference_before_name(tmp_path):
    day(tmp_path / "images" / "a", tmp_path / "labels" / "b.dcm")
    day(tmp_path / "images" / "b", tmp_path / "labels" / "a.dcm")
    assert pairs(find_cases(tmp_path / "images", tmp_path / "labels")) == {"a": "b.dcm", "b": "a.dcm"}


def test_an_archive_of_patients_pairs_whatever_its_folders_are_called(tmp_path):
    for patient in "pq":
        day(tmp_path / patient / "CT", tmp_path / patient / "RS" / f"{patient}.dcm")
    assert pairs(find_labelled_cases(tmp_path, None, ORGANS)) == {"p": "p.dcm", "q": "q.dcm"}


def test_series_pair_with_label_maps_by_their_folders_names(tmp_path):
    for name in ("day1", "day2"):
        day(tmp_path / "images" / name)
    touch(tmp_path / "labels", "day1.nii", "day2.nii")
    assert pairs(find_cases(tmp_path / "images", tmp_path / "labels")) == {
        "day1": "day1.nii",
        "day2": "day2.nii",
    }


def test_of_several_series_in_a_folder_the_structure_set_or_the_user_chooses(tmp_path):
    day(tmp_path, SeriesNumber=1)
    day(tmp_path, tmp_path / "RS.dcm", SeriesNumber=2)
    assert [case.image.number for case in find_labelled_cases(tmp_path, None, ORGANS)] == ["2"]
    assert [case.image.number for case in find_cases(tmp_path, series="1")] == ["1"]
    with pytest.raises(InputError, match="holds 2 series.*--series"):
        with_series(*find_cases(tmp_path))


def test_a_flat_export_of_several_days_is_a_case_for_each_structure_set(tmp_path):
    for number in (1, 2):
        day(tmp_path / "all", tmp_path / "all" / f"RS{number}.dcm", SeriesNumber=number)
    found = find_labelled_cases(tmp_path / "all", None, ORGANS)
    assert {case.image.number: case.labels.name for case in found} == {"1": "RS1.dcm", "2": "RS2.dcm"}


def test_images_are_never_taken_for_their_own_labels(tmp_path):
    touch(tmp_path, "a.nii", "b.nii")
    with pytest.raises(InputError, match="The labels are missing"):
        find_labelled_cases(tmp_path, None, ORGANS)


def test_a_folder_of_curves_serves_a_lone_image_but_other_cases_curves_do_not(tmp_path):
    touch(tmp_path / "curves", "bladder_1.mrk.json", "Bladder top.mrk.json")
    touch(tmp_path / "by case", "day1.mrk.json", "bladder_2.nii")
    day3, numbered = touch(tmp_path, "day3.nii", "bladder_9.nii")
    assert (
        find_cases(day3, contours=tmp_path / "curves", organs=ORGANS[:1])[0].contours == tmp_path / "curves"
    )
    for image, folder in (day3, "by case"), (numbered, "curves"):
        with pytest.raises(InputError, match="There are no contours for"):
            find_cases(image, contours=tmp_path / folder, organs=ORGANS[:1])


def test_files_of_one_name_in_a_list_are_named_after_their_folders(tmp_path):
    assert [case.name for case in find_cases(touch(tmp_path, "a/ct.nii", "b/ct.nii"))] == ["a", "b"]


def test_a_fault_of_the_program_costs_only_its_case():
    cases = [CaseInputs("a", 0), CaseInputs("b", 2)]
    batch = Batch("ab")
    done = batch.run(lambda case, *_: 1 / case.image, cases, SERIAL, silent, "Dividing")
    assert [(case.name, value) for case, value in done] == [("b", 0.5)]
    assert "ZeroDivisionError" in batch.failures["a"]
