"""A clinic's registration as the start, and a real treatment day from DICOM to RTSTRUCT."""

from dataclasses import replace

import numpy as np
import pytest
from support import clinic
from support.days import day
from support.verbs import run

import mreps
from mreps.imaging.frames import frame_hash
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Scan
from mreps.io.images.scans import read_scan
from mreps.io.labels.masks import read_masks
from mreps.workflows.inputs.organs import named_organs
from mreps.workflows.inputs.registrations import read_registrations

PLAN, DAY, OTHER = "1.2.3", "1.2.4", "1.2.5"
SHIFT = affine(shift=np.array([300.0, -200, 500]))


@pytest.fixture
def planned(phantom_prior):
    """A prior that knows the frame of reference PLAN."""
    frame = replace(phantom_prior.frame, references={frame_hash(PLAN): np.eye(4)})
    return replace(phantom_prior, cohort=replace(phantom_prior.cohort, frame=frame))


def test_each_scan_finds_its_own_registration_in_a_folder(planned, tmp_path):
    def found(uid, case="a"):
        scan = Scan(day(5).scan.channels, "ct", frame_hash(uid))
        return read_registrations(tmp_path).of(scan, planned, case)

    with pytest.raises(mreps.InputError, match="holds no rigid DICOM registration"):
        found(DAY)
    clinic.save_registration(tmp_path / "monday/a.dcm", PLAN, DAY, SHIFT)
    clinic.save_registration(tmp_path / "b.dcm", PLAN, OTHER, np.eye(4))
    for scan in (DAY,), (None, "a"):
        assert np.allclose(found(*scan).between(frame_hash(DAY), frame_hash(PLAN)), SHIFT)
    assert found(PLAN) is None
    with pytest.raises(mreps.InputError, match="No registration in the folder links this scan"):
        found("1.2.6")
    clinic.save_registration(tmp_path / "again.dcm", PLAN, DAY, np.eye(4))
    with pytest.raises(mreps.InputError, match="Several registrations.*again.dcm, monday/a.dcm"):
        found(DAY)


def test_a_registration_needs_a_prior_and_must_be_the_scans(planned, tmp_path):
    file, scan = clinic.save_registration(tmp_path / "a.dcm", PLAN, OTHER, SHIFT), day(5).scan
    with pytest.raises(mreps.InputError, match="does not link"):
        mreps.segment(Scan(scan.channels, "ct", frame_hash(DAY)), planned, registration=file)
    with pytest.raises(mreps.InputError, match="Give --prior too"):
        mreps.segment(scan, labels=day(5).masks["prostate"], organs="prostate", registration=file)


def test_a_real_cone_beam_day_goes_from_dicom_to_an_rtstruct(shared, tmp_path, capsys):
    data, prior = shared / "data/stomach-repeat/pancreas_001", tmp_path / "plan.mprior"
    plan, scan = (read_scan(data / f"images/{name}.nii.gz").image for name in ("plan", "cbct_day11"))
    fixed = clinic.save_series(tmp_path / "plan", plan, FrameOfReferenceUID=PLAN)
    moving = clinic.save_series(tmp_path / "day", scan.transformed(SHIFT), FrameOfReferenceUID=DAY)
    link = clinic.save_registration(tmp_path / "reg.dcm", fixed[0], moving[0], np.linalg.inv(SHIFT))
    mreps.train(tmp_path / "plan", data / "labels/plan.nii.gz", "stomach=1", out=prior, jobs=1)
    options = "--prior", prior, "--registration", link, "--format", "rtstruct", "--out", tmp_path / "out"
    code, _, errors = run(capsys, "segment", tmp_path / "day", *options)
    assert code == 0, errors
    organs, truth = (
        named_organs("stomach"),
        read_scan(data / "labels/cbct_day11.nii.gz").image.transformed(SHIFT),
    )
    found = read_masks(tmp_path / "out/day/rtstruct.dcm", organs, like=truth.grid, drawn_on=moving[0])
    assert clinic.dice(found["stomach"].array, truth.array == 1) > 0.6
