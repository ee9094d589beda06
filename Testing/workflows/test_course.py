"""A short course of the phantom, from a DICOM export to each day's structure set and the summed dose."""

import shutil
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pydicom
import pytest
from support import clinic
from support.verbs import run

import mreps
from mreps.io.dicom import generated
from mreps.io.dicom.dose import read_dose
from mreps.io.images.scans import read_scan
from mreps.io.labels.structure_sets import read_structures
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.radiotherapy.histograms import points_within
from mreps.radiotherapy.rules import made, parsed
from mreps.uncertainty.verdict import Verdict
from mreps.workflows.segmentation import restored, saved
from mreps.workflows.treatment.example import PLANNED, write_export

DAY, BLANK = "2024-03-10_0930", "2024-03-11_0930"


@pytest.fixture(scope="module", autouse=True)
def coarse_warps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mreps.mechanics.deformation.MOST_NODES", 30_000)
        yield


@pytest.fixture(scope="module")
def first(phantom_prior_file, tmp_path_factory):
    """Day 5, and after it a blank scan."""
    folder = tmp_path_factory.mktemp("course")
    write_export(folder / "export", [5], COARSE)
    blank = mreps.Volume(np.zeros((9, 9, 9), np.int16), np.eye(4))
    generated.write_ct(folder / "export/blank", blank, "blank", 9, PLANNED + timedelta(10))
    return mreps.course(folder / "export", out=folder / "out", prior=phantom_prior_file, jobs=1)


@pytest.fixture
def again(first, phantom_prior_file, tmp_path):
    """Runs the course on a copy of its folders, in `tmp_path`."""
    shutil.copytree(first.folder.parent, tmp_path, dirs_exist_ok=True)
    return lambda: mreps.course(tmp_path / "export", out=tmp_path / "out", prior=phantom_prior_file, jobs=1)


def test_the_days_structure_set_is_the_plans_with_each_structure_where_it_now_lies(first):
    plan, day, file = (
        pelvis_day(1, spacing=COARSE),
        pelvis_day(5, spacing=COARSE),
        first.folder / DAY / "structures.dcm",
    )
    today = read_structures(file, day.scan.grid, print)
    assert [(one.name, one.number, one.colour, one.kind) for one in today] == [
        (one.name, one.number, one.colour, one.kind) for one in first.structures
    ]
    assert [(one.number, one.kind, one.rule) for one in first.structures if one.rule] == [
        (10, "PTV", "Prostate + 6")
    ]
    found = {one.name: one.surface for one in today}
    couch = day.pose @ np.linalg.inv(plan.pose)
    expected = {
        "Bladder": day.masks["bladder"].array,
        "PTV": made(parsed("Prostate + 6"), found).fill(day.scan.grid).array,
        **{
            one.name: one.surface.transformed(couch).fill(day.scan.grid).array
            for one in first.structures[::4]
        },
    }
    assert list(expected)[2:] == ["Body", "Femur_Head_L"]
    assert (
        min(clinic.dice(found[name].fill(day.scan.grid).array, mask) for name, mask in expected.items())
        > 0.93
    )
    assert today[-1].marks[0].points[0] == pytest.approx(day.pose[:3, 3], abs=0.01)
    assert "Error" not in clinic.run("dciodvfy", file)


def test_a_refused_day_is_missing_from_both_sides_and_the_sum_is_the_dose_where_the_organs_lay(first):
    assert [(day.name, day.status) for day in first.days] == [(DAY, "counted"), (BLANK, "missing")]
    whole, day = read_dose(first.folder.parent / "export/plan/RD.dcm"), pelvis_day(5, spacing=COARSE)
    in_beams = whole.transformed(day.pose @ np.linalg.inv(pelvis_day(1, spacing=COARSE).pose))
    for name in "Prostate", "Bladder":
        true = in_beams.sample(clinic.centres(day.scan.grid)[day.masks[name.lower()].array]).mean() / 5
        assert first.delivered[name].metric("mean") == pytest.approx(
            true, rel=0.01 if name == "Prostate" else 0.08
        )
    assert first.planned["Prostate"].metric("max") == pytest.approx(whole.array.max() / 5, rel=1e-3)
    assert read_dose(first.folder / "dose.dcm").array == pytest.approx(first.dose.array, abs=1e-4)
    page = first.page.read_text(encoding="utf-8")
    assert "carried, not recalculated" in page and f"<li>{BLANK}: " in page and "Phantom^" not in page


def test_a_second_run_redoes_nothing_counts_no_scan_twice_and_loses_no_file(
    first, again, phantom_prior_file, tmp_path, capsys
):
    generated.write_ct(
        tmp_path / "export/twice",
        pelvis_day(5, spacing=COARSE).scan.image,
        "twice",
        7,
        PLANNED + timedelta(12),
    )
    shutil.copy(tmp_path / "out/dose.dcm", tmp_path / "export")
    (tmp_path / "out/dose.csv").write_text("mine")
    code, output, errors = run(
        capsys,
        "course",
        tmp_path / "export",
        "--out",
        tmp_path / "out",
        "--prior",
        phantom_prior_file,
        "--jobs",
        1,
    )
    assert code == 2 and f"failed: {BLANK}: " in errors and "PTV: made again: Prostate + 6" in errors
    assert "(new)" not in output and f"It is the scan of {DAY} again." in output
    assert read_dose(tmp_path / "out/dose.dcm").array == pytest.approx(first.dose.array, abs=1e-4)
    assert [path.read_text() for path in tmp_path.rglob("kept-*")] == ["mine"]


def test_contours_that_were_approved_stand_and_steer(first, again, tmp_path):
    approved = pydicom.dcmread(first.folder / DAY / "structures.dcm")
    for contour in approved.ROIContourSequence[1].ContourSequence:
        contour.ContourData = clinic.decimals(np.reshape(contour.ContourData, (-1, 3)) + [9, 0, 0])
    approved.ApprovalStatus = "APPROVED"
    approved.save_as(tmp_path / "export/approved.dcm")
    day = again().days[0]
    assert day.reviewed and day.new and "Prostate lies" in " ".join(day.looks)
    assert "warp misses" not in " ".join(day.looks)
    assert day.shifts_mm["Prostate"] - first.days[0].shifts_mm["Prostate"] == pytest.approx(
        [9, 0, 0], abs=0.7
    )
    grid, dose = pelvis_day(5, spacing=COARSE).scan.grid, read_dose(tmp_path / "export/plan/RD.dcm")
    in_beams = dose.transformed(
        pelvis_day(5, spacing=COARSE).pose @ np.linalg.inv(pelvis_day(1, spacing=COARSE).pose)
    )
    points = points_within(read_structures(tmp_path / "export/approved.dcm", grid, print)[1].surface, grid)[0]
    true = 100 * np.quantile(in_beams.sample(points), 0.05) / 5 / first.planned["Prostate"].metric("D95")
    assert (
        day.coverage["Prostate"] == pytest.approx(true, abs=1)
        and true < first.days[0].coverage["Prostate"] - 1
    )


def test_the_prior_is_trained_once_and_never_replaced_unasked(first, brief_training, tmp_path):
    export, roles = first.folder.parent / "export/plan", {"Bladder": "warp", "Rectum": "skip", "Body": "skip"}
    assert mreps.course(export, out=tmp_path, roles=roles, jobs=1).days == ()
    written = (tmp_path / "plan.mprior").stat().st_mtime_ns
    assert list(mreps.load_prior(tmp_path / "plan.mprior").organs) == ["Prostate"]
    mreps.course(export, out=tmp_path, roles=roles, jobs=1)
    with pytest.raises(mreps.Occupied, match="other organs"):
        mreps.course(export, out=tmp_path, roles=roles | {"Bladder": "mrep"}, jobs=1)
    assert (tmp_path / "plan.mprior").stat().st_mtime_ns == written


def test_a_failed_organ_keeps_its_day_out_of_the_sum_and_its_margin_empty_until_it_is_confirmed(
    again, first, tmp_path
):
    done, scan = restored(tmp_path / "out" / DAY), read_scan(tmp_path / "export/day05")
    failed = replace(done.organs["prostate"], verdict=Verdict(0.3))
    result = replace(done.result, organs=done.organs | {"prostate": failed})
    saved(replace(done, result=result), done.folder, ["seg.nrrd"], None, {})
    course = again()
    assert (
        course.days[0].status == "missing"
        and course.dose is None
        and not (tmp_path / "out/dose.dcm").exists()
    )
    written = read_structures(done.folder / "structures.dcm", scan.grid, print)
    assert [one.name for one in written if not (one.surface or one.marks)] == ["Prostate", "PTV"]
    mreps.edit(done.folder, tmp_path / "export/day05", "prostate", confirm=True, out=tmp_path / "out")
    course = again()
    assert course.days[0].reviewed and course.dose.array == pytest.approx(first.dose.array, abs=1e-3)


def test_train_with_no_organ_takes_every_roi_and_segment_and_edit_write_them_all(
    first, brief_training, tmp_path, capsys
):
    plan, day, prior = (
        first.folder.parent / "export/plan",
        first.folder.parent / "export/day05",
        tmp_path / "p.mprior",
    )
    roles = "--role", "Bladder=warp", "Rectum=warp", "Body=skip"
    code, _, said = run(capsys, "train", plan, plan, *roles, "--out", prior, "--jobs", 1)
    assert code == 0 and "PTV: made again: Prostate + 6" in said and "Bladder: follows the warp" in said
    done = mreps.segment(day, prior, formats="rtstruct", out=tmp_path, jobs=1).only

    def rightmost():
        written = read_structures(done.folder / "rtstruct.dcm", done.grid, print)
        assert [(one.name, one.number, one.kind) for one in written] == [
            (one.name, one.number, one.kind) for one in first.structures[1:]
        ]
        return {one.name: one.surface.vertices[:, 0].min() for one in written if one.surface}

    before, points = rightmost(), done.organs["Prostate"].surface.vertices
    edit = partial(
        mreps.edit,
        done.folder,
        day,
        "Prostate",
        points=points[points[:, 0].argmin()] - [6, 0, 0],
        out=tmp_path,
    )
    with pytest.raises(mreps.InputError, match="Give that with --prior"):
        edit()
    edit(prior=prior)
    assert rightmost()["PTV"] - before["PTV"] == pytest.approx(-6, abs=3.1)


def test_bad_options_are_refused_before_any_work(tmp_path):
    for options, fault in [
        ({"metrics": "D"}, "no dose metric"),
        ({"roles": "PTV"}, "is no role"),
        ({"fractions": 0}, "number of fractions"),
        ({}, "no structure set"),
    ]:
        with pytest.raises(mreps.InputError, match=fault):
            mreps.course(tmp_path, out=tmp_path / "out", jobs=1, **options)
    assert not list(tmp_path.iterdir())
