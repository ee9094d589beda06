"""What `warp` takes as a day, what it refuses, and its DICOM registration."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from support import clinic

import mreps
from mreps.io.images.scans import read_scan


@pytest.fixture(scope="module")
def day(phantom_days, phantom_prior):
    return mreps.segment(phantom_days.images[4], phantom_prior).only


@pytest.fixture(scope="module")
def series(phantom_days, tmp_path_factory):
    folders = [tmp_path_factory.mktemp("series") for _ in range(2)]
    for folder, number in zip(folders, (4, 1), strict=True):
        clinic.save_series(folder, read_scan(phantom_days.images[number]).image, RescaleIntercept="-1100")
    return folders


def test_a_priors_training_scan_is_a_day_and_the_dicom_registration_is_as_the_standard_says(
    day, series, phantom_days, phantom_prior_file, tmp_path
):
    labels = phantom_days.labels
    warp = mreps.warp(
        day, phantom_prior_file, like=series[0], moving_image=series[1], labels=labels[1], out=tmp_path
    )
    scores = mreps.compare(tmp_path / "day02.warped-labels.nrrd", labels[4], ["bladder=1", "prostate=2"])
    assert min(scores.median("bladder"), scores.median("prostate")) > 0.87

    assert "Error" not in clinic.run("dciodvfy", tmp_path / "warp.dcm")
    stored = pydicom.dcmread(tmp_path / "warp.dcm")
    registration = stored.DeformableRegistrationSequence[0]
    frames = [pydicom.dcmread(next(folder.iterdir())).FrameOfReferenceUID for folder in series]
    assert [stored.FrameOfReferenceUID, registration.SourceFrameOfReferenceUID] == frames
    grid = registration.DeformableRegistrationGridSequence[0]
    vectors = np.frombuffer(grid.VectorGridData, "<f4").reshape(*grid.GridDimensions[::-1], 3)
    field, axes = (
        sitk.GetImageFromArray(vectors.astype(float)),
        np.reshape(grid.ImageOrientationPatient, (2, 3)),
    )
    field.SetOrigin(grid.ImagePositionPatient)
    field.SetSpacing(grid.GridResolution)
    field.SetDirection(np.c_[axes.T, np.cross(*axes)].ravel())
    theirs = sitk.DisplacementFieldTransform(field)
    points = day.organs["bladder"].surface.vertices[::50]
    assert np.abs([theirs.TransformPoint(point) for point in points] - warp.points(points)).max() < 0.3


def test_images_of_other_days_and_other_frames_are_refused(day, series, phantom_days, phantom_prior):
    with pytest.raises(mreps.InputError, match="holds 4 scans. Say which"):
        mreps.warp(day, phantom_prior)
    with pytest.raises(mreps.InputError, match="fixed day is not the scan"):
        mreps.warp(day, phantom_prior, like=phantom_days.images[5], moving_image=series[1])
    with pytest.raises(mreps.InputError, match="another DICOM frame of reference than the moving day"):
        mreps.warp(day, phantom_prior, like=series[0], moving_image=series[1], images=series[0])
    with pytest.raises(mreps.InputError, match="needs the fixed day's"):
        mreps.warp(day, day, moving_image=series[0])
