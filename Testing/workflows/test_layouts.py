"""nnU-Net, the Decathlon, BIDS, a folder for each subject, and what a shell makes of a pattern."""

import json

import pytest
from support import clinic
from support.verbs import touch

from mreps.base.errors import InputError
from mreps.cli.arguments import parse
from mreps.workflows.inputs.cases import find_cases, find_labelled_cases
from mreps.workflows.inputs.organs import named_organs, required_organs

ORGANS = named_organs("liver")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def each(*patterns, names="ab"):
    return [pattern.replace("@", name) for pattern in patterns for name in names]


def found(tmp_path, cases):
    def short(source):
        if isinstance(source, list | dict):
            return [short(part) for part in (source.values() if isinstance(source, dict) else source)]
        return source and source.relative_to(tmp_path).as_posix()

    return {case.name: (short(case.image), short(case.labels)) for case in cases}


@pytest.mark.parametrize(
    ("image", "labels", "others", "given", "name"),
    [
        ("imagesTr/c@_0000.nii.gz", "labelsTr/c@.nii.gz", [], ("imagesTr", "labelsTr"), "c@"),
        (
            "set/imagesTr/c@_0000.nii",
            "set/labelsTr/c@.nii",
            ["set/imagesTs/t@_0000.nii"],
            ("set", None),
            "c@",
        ),
        (
            "set/imagesTr/liver_@.nii",
            "set/labelsTr/liver_@.nii",
            ["set/imagesTr/._x.nii"],
            ("set", None),
            "liver_@",
        ),
        ("i/img000@.nii", "l/label000@.nii", [], ("i", "l"), "img000@"),
        ("i/case_000@.nii", "l/case_000@.nii", [], ("i", "l"), "case_000@"),
        ("d/volume-@.nii", "d/segmentation-@.nii", [], ("d", None), "volume-@"),
        ("d/s@.nii", "d/s@_seg.nii", [], ("d", "d"), "s@"),
        ("d/s@/imaging.nii", "d/s@/segmentation.nii", [], ("d", None), "s@"),
        ("d/s@/s@_t1.nii", "d/s@/s@_seg.nii", ["d/s@/brain_mask.nii"], ("d", "d"), "s@"),
        ("i/s@/t1.nii", "l/s@.nii", [], ("i", "l"), "s@"),
        ("d/p/day@/ct.nii", "d/p/day@/labels.nii", [], ("d", None), "p_day@"),
        ("d/s@/t1.nii", "d/s@/outline.nii", [], ("d/*/t1.nii", "d/*/outline.nii"), "s@"),
        (
            "d/s@/mri/T1.mgz",
            "d/s@/mri/aseg.mgz",
            ["d/s@/mri/aparc+aseg.mgz", "d/s@/mri/orig/001.mgz"],
            ("d", None),
            "s@",
        ),
        (
            "d/sub-0@/anat/sub-0@_T1w.nii.gz",
            "d/derivatives/manual/sub-0@/anat/sub-0@_dseg.nii.gz",
            ["d/sub-0@/func/sub-0@_task-rest_bold.nii.gz", "d/participants.tsv"],
            ("d", "d/derivatives/manual"),
            "sub-0@",
        ),
        (
            "d/sub-1/ses-@/anat/sub-1_ses-@_T2w.nii",
            "d/derivatives/labels/sub-1/ses-@/anat/sub-1_ses-@_T2w_seg-manual.nii",
            ["d/sub-1/ses-@/anat/sub-1_ses-@_T1w.nii"],
            ("d", None),
            "sub-1_ses-@",
        ),
    ],
)
def test_cases_pair_and_are_named_after_their_subjects(tmp_path, image, labels, others, given, name):
    touch(tmp_path, *each(image, labels, *others, names="01"))
    wanted = {name.replace("@", n): tuple(each(image, labels, names=n)) for n in "01"}
    assert found(tmp_path, find_labelled_cases(*given, ORGANS)) == wanted


def test_subjects_may_have_a_mask_for_each_organ(tmp_path):
    touch(tmp_path, *each("d/@/ct.nii", "d/@/segmentations/liver.nii", "d/@/segmentations/rib_1.nii"))
    assert found(tmp_path, find_labelled_cases("d", None, ORGANS))["b"] == ("d/b/ct.nii", "d/b/segmentations")
    assert found(tmp_path, find_labelled_cases("d/a", None, ORGANS)) == {
        "a": ("d/a/ct.nii", "d/a/segmentations")
    }
    touch(tmp_path, *each("b/sub-@/anat/sub-@_T1w.nii", "b/sub-@/anat/sub-@_label-Liver_mask.nii"))
    assert list(find_labelled_cases("b", None, ORGANS)[0].labels) == ["Liver"]


def test_a_subjects_labels_never_go_with_anothers_image(tmp_path):
    touch(tmp_path, *each("@/ct.nii", "@/seg.nii"))
    with pytest.raises(InputError, match="each hold a scan with its labels"):
        find_labelled_cases("a", "b", ORGANS)
    touch(tmp_path, *each("d/@/ct.nii"))
    with pytest.raises(InputError, match="The labels are missing"):
        find_labelled_cases("d", None, ORGANS)


def test_of_a_subjects_several_images_the_user_chooses(tmp_path):
    touch(tmp_path, *each("d/@/@_t1.nii", "d/@/@_t1ce.nii", "d/@/@_flair.nii", "d/@/@_seg.nii"))
    with pytest.raises(InputError, match="a has several images: a_flair, a_t1, a_t1ce.*--series flair,t1"):
        find_cases("d")
    cases = find_labelled_cases("d", None, ORGANS, series="T1,flair")
    assert found(tmp_path, cases)["a"] == (["d/a/a_t1.nii", "d/a/a_flair.nii"], "d/a/a_seg.nii")
    with pytest.raises(InputError, match="--series t2 fits 0"):
        find_cases("d", series="t2")


def test_numbered_scans_of_a_subject_are_a_case_each(tmp_path):
    touch(tmp_path, *each("d/p1/p1_frame@.nii", "d/p1/p1_frame@_gt.nii", names="12"))
    assert found(tmp_path, find_labelled_cases("d", None, ORGANS))["p1_frame2"][1] == "d/p1/p1_frame2_gt.nii"


def test_dataset_json_gives_channels_and_names(tmp_path):
    touch(tmp_path, *each("imagesTr/@_0000.nii", "imagesTr/@_0001.nii", "labelsTr/@.nii"))
    touch(tmp_path, "imagesTs/t_0000.nii", "imagesTs/t_0001.nii")
    labels = {"background": 0, "whole": [1, 2], "Core": 2, "ignore": 3}
    (tmp_path / "dataset.json").write_text(
        json.dumps({"channel_names": {"0": "T2", "1": "ADC"}, "labels": labels})
    )

    def values(names, *inputs):
        return {organ.name: organ.value for organ in required_organs(names, *inputs)}

    assert found(tmp_path, find_cases(".")) == {"t": (["imagesTs/t_0000.nii", "imagesTs/t_0001.nii"], None)}
    assert len(find_labelled_cases(".", None, ORGANS)[1].image) == 2
    assert values((), None, ".") == {"whole": "1,2", "Core": 2}
    assert values(["core", "x=Whole", "whole=1", "y"], "labelsTr/a.nii") == {
        "core": 2,
        "x": "1,2",
        "whole": 1,
        "y": None,
    }
    (tmp_path / "imagesTr/b_0001.nii").unlink()
    with pytest.raises(InputError, match="lacks the channels b_0001"):
        find_cases("imagesTr")
    (tmp_path / "dataset.json").write_text(
        json.dumps({"labels": {"0": "background", "1": "Front", "2": "Back"}})
    )
    assert values("hippocampus=front,back", "labelsTr") == {"hippocampus": "1,2"}


def test_four_digits_are_not_always_channels(tmp_path):
    touch(tmp_path, *each("d/day_000@.nii", names="012"))
    assert [case.name for case in find_cases("d")] == ["day_0000", "day_0001", "day_0002"]


def test_files_named_like_the_organ_are_not_one_case(tmp_path):
    def names(folder):
        return [case.name for case in find_cases(labels=folder, organs=ORGANS)]

    touch(tmp_path, "copies/liver.nii", "copies/liver_2.nii", "copies/Liver (3).nii")
    touch(tmp_path, "one/liver.nii", "one/spleen.nii", "one/rib_1.nii", "one/tumour.nii")
    assert len(names("copies")) == 3 and names("one") == ["one"]
    for name, reach in ("liver", 4), ("patient2", 6):
        clinic.save(tmp_path / f"two/{name}.nii", clinic.ellipsoid(clinic.grid_round(reach=reach)))
    assert names("two") == ["liver", "patient2"]
    touch(tmp_path, *each("i/@.nii", "l/@.nii", names=["liver", "anna"]))
    assert found(tmp_path, find_cases("i", "l", organs=ORGANS))["anna"] == ("i/anna.nii", "l/anna.nii")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (each("i/@.nii"), each("l/@.nii")),
        (each("i/@.nii"), ["l"]),
        (["i"], each("l/@.nii")),
        (each("@/t1.nii"), each("@/outline.nii")),
        (each("@/@_t1.nii"), each("@/@_seg.nii")),
        (each("d/@.nrrd"), each("d/@.seg.nrrd")),
        (each("x/@/scan.nii"), each("y/@/scan.nii")),
        (["a/ct.nii", "a/seg.nii", "b/ct.nii", "b/seg.nii"], []),
    ],
)
def test_the_files_of_a_shells_patterns_are_parted_and_pair_by_name(tmp_path, first, second):
    touch(
        tmp_path, *(name for name in [*first, *second, "i/a.nii", "i/b.nii", *each("l/@.nii")] if "." in name)
    )
    _, arguments = parse(["train", *first, *second[::-1], "--out", "p.mprior"])
    cases = found(tmp_path, find_labelled_cases(arguments["images"], arguments.get("labels"), ORGANS))
    assert list(cases) == ["a", "b"]
    for name, (image, labels) in cases.items():
        assert image != labels and all(name in path.replace(".", "/").split("/") for path in (image, labels))


def test_a_pattern_of_slices_is_one_series(tmp_path):
    files = clinic.save_series(tmp_path / "ct", clinic.ct_of(clinic.ellipsoid(clinic.grid_round(reach=4))))
    (case,) = find_cases(parse(["segment", *map(str, files), "--out", "o"])[1]["images"])
    assert (case.name, list(case.image.files)) == ("ct", files)
