import json
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from support import clinic
from support.days import day
from support.verbs import linked, run, stamps

import mreps
from mreps.imaging.sections import three_slices
from mreps.io.images.scans import read_scan


@pytest.fixture(scope="module")
def finished(phantom_days, phantom_prior, tmp_path_factory):
    """The prostate of two unseen days, from worker processes."""
    out = tmp_path_factory.mktemp("finished")
    return out, mreps.segment(phantom_days.images[4:], phantom_prior, organs="prostate", out=out, jobs=2)


@pytest.fixture
def again(finished, phantom_days, phantom_prior, tmp_path):
    """Run the same batch on a copy of its results; return the cases that were not redone."""
    shutil.copytree(finished[0], tmp_path / "out")

    def segment(images=phantom_days.images[4:], **options):
        batch = mreps.segment(
            images, phantom_prior, organs="prostate", out=tmp_path / "out", jobs=1, **options
        )
        return [name for name, done in batch.items() if done.resumed]

    return segment


def test_an_image_in_memory_gives_what_the_batch_gave(finished, phantom_days, phantom_prior_file):
    image = sitk.ReadImage(phantom_days.images[4])
    done = mreps.segment(image, phantom_prior_file, organs="Prostate").only
    mask, truth = done.mask("prostate"), sitk.ReadImage(phantom_days.labels[4]) == 2
    assert clinic.dice(sitk.GetArrayFromImage(mask), sitk.GetArrayFromImage(truth)) > 0.88
    assert np.allclose(mask.GetOrigin(), image.GetOrigin())
    ours, theirs = (one.organs["prostate"].surface.vertices for one in (done, finished[1]["day05"]))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_finished_cases_are_not_redone(again, tmp_path, monkeypatch):
    before = stamps(tmp_path)
    monkeypatch.delattr("mreps.workflows.plans.segment_scan")
    assert again() == ["day05", "day06"]
    assert stamps(tmp_path) == before


@pytest.mark.parametrize("file", ["prostate.vtp", "report.json"])
def test_a_half_written_result_is_redone(again, tmp_path, file):
    path = tmp_path / "out" / "day05" / file
    path.write_bytes(path.read_bytes()[:200])
    assert again() == ["day06"]
    assert path.stat().st_size > 200


def test_another_scan_under_the_same_name_replaces_the_result_only_if_asked(again, phantom_days, tmp_path):
    images = {"day05": phantom_days.images[4], "day06": phantom_days.images[0]}
    before = stamps(tmp_path / "out" / "day06")
    assert again(images) == ["day05"] and stamps(tmp_path / "out" / "day06") == before
    with pytest.raises(mreps.InputError, match="another scan.*--overwrite"):
        again({"day06": images["day06"]})
    assert again({"day06": images["day06"]}, overwrite=True) == []
    assert again(images) == ["day05", "day06"]


def test_another_organ_or_a_start_without_the_contours_does_not_replace_a_result(
    again, phantom_days, phantom_prior, tmp_path
):
    image, out = phantom_days.images[4], tmp_path / "out"
    with pytest.raises(mreps.InputError, match="with the prostate, which this one lacks"):
        mreps.segment(image, phantom_prior, organs="rectum", out=out)
    drawn = three_slices(day(5).masks["prostate"], axial=True)
    assert again(image, contours={"prostate": drawn}, until="start") == []
    with pytest.raises(mreps.InputError, match="from contours or labels of the prostate"):
        again(image)
    with pytest.raises(mreps.Occupied, match="holds a segmentation"):
        mreps.fit(phantom_days.labels[4], "prostate=2", out=out)


def test_a_study_of_results_has_their_volumes(finished):
    out, batch = finished
    reported = [json.loads((out / case / "report.json").read_text())["organs"]["prostate"] for case in batch]
    for source in out, batch:
        volumes = [row["volume_ml"] for row in mreps.study(source).cases]
        assert volumes == pytest.approx([organ["volume_ml"] for organ in reported], abs=1e-4)


def test_other_options_are_redone(again, phantom_days):
    assert again(phantom_days.images[4], until="start") == []


def test_a_bad_case_is_named_first_and_costs_only_itself(phantom_days, phantom_prior_file, tmp_path, capsys):
    images = linked(tmp_path / "images", phantom_days.images[4:5])
    (images / "torn.nii.gz").write_bytes(phantom_days.images[4].read_bytes()[:30])
    options = "--prior", phantom_prior_file, "--organ", "prostate", "--out", tmp_path / "out", "--jobs", 1
    code, output, errors = run(capsys, "segment", images, *options)
    assert code == 2
    assert errors.startswith("failed: torn: ")
    assert "day05" in output
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["day05"]
    assert "torn,,failed" in (tmp_path / "out/results.csv").read_text()


def test_a_series_becomes_an_rtstruct_without_starting_a_worker(
    phantom_days, phantom_prior_file, tmp_path, capsys, monkeypatch
):
    files = clinic.save_series(tmp_path / "Fälle 前列腺" / "day 1", read_scan(phantom_days.images[4]).image)
    monkeypatch.delattr("mreps.base.processes._Worker")
    options = "--prior", phantom_prior_file, "--organ", "prostate", "--format", "rtstruct", "--jobs", 2
    code, output, errors = run(capsys, "segment", files[0].parent, *options, "--out", tmp_path / "out")
    folder = tmp_path / "out" / "day 1"
    written = pydicom.dcmread(folder / "rtstruct.dcm")
    assert code == 0
    assert written.StructureSetROISequence[0].ReferencedFrameOfReferenceUID == (
        pydicom.dcmread(files[0]).FrameOfReferenceUID
    )
    report = (folder / "report.json").read_text()
    assert json.loads(report)["organs"]["prostate"]["label"] == 2
    assert clinic.PATIENT_ID not in report + output + errors
