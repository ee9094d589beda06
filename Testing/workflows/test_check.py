"""`check` and `segment --from`, and what a failed verdict keeps an organ from."""

import csv
import json
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy import ndimage
from support import clinic
from support.days import day
from support.verbs import linked, run

import mreps
from mreps.io.images.files import vectors_to_sitk
from mreps.io.stored.result_folders import read_report
from mreps.workflows.inputs.given import read_given
from mreps.workflows.inputs.organs import named_organs

ORGANS = named_organs({"bladder": 1, "prostate": 2})


@pytest.fixture(scope="module")
def truth():
    return day(5).masks["prostate"]


def shifted(mask):
    return mask.with_array(np.roll(mask.array, round(25 / mask.grid.spacing[0]), axis=0))


def with_island(mask):
    array, (i, j, k) = mask.array.copy(), np.argwhere(mask.array).max(axis=0)
    array[i + 5 : i + 9, j - 4 : j, k - 3 : k] = True
    return mask.with_array(array)


def as_label(mask):
    return mask.with_array(2 * mask.array.astype(np.uint8))


def table_in(folder):
    with (folder / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_check_changes_no_label_and_lists_the_worst_first(
    phantom_days, phantom_prior_file, truth, tmp_path, capsys
):
    given = {"a": truth, "b": shifted(truth), "c": truth.with_array(np.zeros_like(truth.array))}
    images = linked(tmp_path / "images", {f"{name}.nii.gz": phantom_days.images[4] for name in given})
    for name, mask in given.items():
        clinic.save(tmp_path / "labels" / f"{name}.nii.gz", as_label(mask))
    out, options = tmp_path / "out", ("--prior", phantom_prior_file, "--organ", "prostate", "--jobs", 1)
    code, said, errors = run(capsys, "check", images, tmp_path / "labels", *options, "--out", out)
    assert code == 2 and said.split()[:3] == ["case", "organ", "verdict"]
    assert "failed: b: The prostate failed: " in errors and "c.nii.gz is empty" in errors
    rows = table_in(out)
    assert [(row["case"], row["verdict"]) for row in rows] == [
        ("c", "failed"),
        ("b", "failed"),
        ("a", "good"),
    ]
    assert float(rows[2]["volume_ml"]) == pytest.approx(
        truth.array.sum() * truth.grid.voxel_mm3 / 1000, rel=0.05
    )
    for name in "ab":
        written = sitk.GetArrayFromImage(sitk.ReadImage(out / name / "segmentation.seg.nrrd")).T
        assert ((written == 2) == given[name].array).all()
    with pytest.raises(mreps.InputError, match="from contours or labels of the prostate"):
        mreps.segment(images / "a.nii.gz", phantom_prior_file, organs="prostate", out=out)


@pytest.mark.parametrize("with_prior", [True, False])
def test_from_drops_an_island_and_keeps_a_good_boundary(phantom_prior, truth, with_prior):
    labels = {"prostate": with_island(truth)}
    done = mreps.segment(
        day(5).scan, phantom_prior if with_prior else None, labels=labels, organs="prostate"
    ).only
    found = done.masks["prostate"].array
    assert ndimage.label(found)[1] == 1 and clinic.dice(found, truth.array) > 0.98


def test_without_a_prior_named_segments_are_checked_by_their_shapes(truth, tmp_path):
    segments = [("whole", 0, 1), ("specked", 1, 1)]
    layers = [mask.array.astype(np.uint8) for mask in (truth, with_island(truth))]
    clinic.save_layers(tmp_path / "a.seg.nrrd", truth.grid, layers, segments)
    organs = mreps.check(day(5).scan, tmp_path / "a.seg.nrrd").only.organs
    assert organs["whole"].verdict.grade == "good" and "islands" in organs["specked"].verdict.reason


def test_a_label_that_other_cases_have_is_named_where_it_is_missing(tmp_path, caplog):
    masks = day(5).masks
    labels = {
        "a": {name: masks[name] for name in ("prostate", "rectum")},
        "b": {"prostate": masks["prostate"]},
    }
    batch = mreps.check(
        dict.fromkeys(labels, day(5).scan), labels, organs=list(labels["a"]), out=tmp_path, jobs=1
    )
    assert list(batch["b"].organs) == ["prostate"]
    assert [r.getMessage() for r in caplog.records if r.levelname == "ERROR"] == [
        "b: Its label of the rectum is missing or empty."
    ]
    assert [table_in(tmp_path)[0][column] for column in ("case", "verdict")] == ["b", "failed"]


def test_an_empty_label_leaves_the_scan_to_the_prior_and_says_so(phantom_prior, truth):
    empty = truth.with_array(np.zeros(truth.array.shape, np.uint8))
    batch = mreps.segment(day(5).scan, phantom_prior, labels=empty, organs="prostate")
    assert clinic.dice(batch.only.masks["prostate"].array, truth.array) > 0.85
    assert "is empty" in batch.notes["case"][0]
    with pytest.raises(mreps.InputError, match="no prostate.*label values 7"):
        mreps.segment(day(5).scan, phantom_prior, labels=truth.with_array(7 * truth.array), organs="prostate")


@pytest.mark.parametrize("background", [True, False])
def test_channels_of_probabilities_are_in_the_order_of_the_label_values(tmp_path, background):
    scan = day(5).scan
    soft = [
        ndimage.gaussian_filter(day(5).masks[organ.name].array.astype(np.float32), 0.7) for organ in ORGANS
    ]
    channels = [1 - sum(soft), *soft] if background else soft
    sitk.WriteImage(vectors_to_sitk(np.stack(channels, -1), scan.grid), tmp_path / "p.nrrd")
    found = read_given(tmp_path / "p.nrrd", ORGANS, scan, None, print)
    assert all(
        np.allclose(found[organ.name].array, own, atol=1e-6) for organ, own in zip(ORGANS, soft, strict=True)
    )


def test_a_map_of_probabilities_is_cut_at_one_half(truth):
    soft = truth.with_array(ndimage.gaussian_filter(truth.array.astype(np.float32), 1))
    done = mreps.segment(day(5).scan, labels=soft, organs="prostate").only
    assert clinic.dice(done.masks["prostate"].array, soft.array > 0.5) > 0.98
    with pytest.raises(mreps.InputError, match="No organ is named"):
        mreps.check(day(5).scan, soft)


@pytest.mark.usefixtures("brief_training")
def test_a_failed_organ_is_neither_exported_nor_learned_until_it_is_confirmed(
    phantom_prior_file, truth, tmp_path, capsys
):
    series, out = clinic.save_series(tmp_path / "ct", day(5).scan.image)[0].parent, tmp_path / "out"
    labels = {"rectum": day(5).masks["rectum"], "prostate": shifted(truth)}
    folder = mreps.check(series, labels, phantom_prior_file, out=out).only.folder
    patches = range(1, len(read_report(folder)["organs"]["prostate"]["patches"]) + 1)
    edit = "edit", folder, series, "--organ", "prostate", "--format", "rtstruct", "--out", out

    def exported():
        return [roi.ROIName for roi in pydicom.dcmread(folder / "rtstruct.dcm").StructureSetROISequence]

    code, _, errors = run(capsys, *edit, "--fine", *patches)
    assert code == 2 and "failed: ct: The prostate failed" in errors and "left out of the DICOM" in errors
    assert exported() == ["rectum"] and (folder / "prostate.vtp").exists()
    with pytest.raises(mreps.InputError, match="called its prostate failed.*--confirm"):
        mreps.train(series, folder, "prostate", reviewed=True)
    code, said, _ = run(capsys, *edit, "--confirm")
    assert code == 0 and "failed, confirmed" in said
    assert sorted(exported()) == ["prostate", "rectum"]
    assert [(row["organ"], row["confirmed"]) for row in table_in(out)][-1] == ("prostate", "True")
    assert list(mreps.train(series, folder, "prostate", reviewed=True).organs) == ["prostate"]


def test_the_table_follows_its_folder_and_never_replaces_the_users_own(truth, tmp_path):
    mreps.check({"=a": day(5).scan}, {"=a": truth}, organs="prostate", out=tmp_path)
    (first,) = (path for path in tmp_path.iterdir() if path.is_dir())
    report = json.loads((shutil.copytree(first, tmp_path / "b") / "report.json").read_text())
    (tmp_path / "b/report.json").write_text(json.dumps(report | {"case": "b"}))
    mreps.review(tmp_path)
    assert sorted(row["case"] for row in table_in(tmp_path)) == ["'=a", "b"] and not list(
        tmp_path.glob("kept*")
    )
    (tmp_path / "results.csv").write_text("my remarks")
    mreps.review(tmp_path)
    assert (tmp_path / "kept-1-results.csv").read_text() == "my remarks" and len(table_in(tmp_path)) == 2
    with pytest.raises(mreps.InputError, match="holds no case's result"):
        mreps.review(first)
