import numpy as np
import pydicom
import pytest
from scipy.spatial.transform import Rotation
from support import clinic

from mreps.base.errors import InputError
from mreps.imaging.frames import frame_hash
from mreps.imaging.transforms import affine
from mreps.io.describe import describe
from mreps.io.dicom.registration import read_registration
from mreps.io.images.scans import read_scan

PLAN, DAY, PET = "1.2.3", "1.2.4", "1.2.5"
TURN = affine(Rotation.from_euler("z", 10, degrees=True).as_matrix())
SHIFT = affine(shift=np.array([5.0, -7, 30]))
SMALL = clinic.ct_of(clinic.ellipsoid(clinic.grid_round(spacing=(8, 8, 16))))


def test_a_series_has_a_hash_of_its_frame_which_the_scan_keeps(tmp_path):
    clinic.save_series(tmp_path / "ct", SMALL, FrameOfReferenceUID=PLAN)
    scan = read_scan(tmp_path / "ct")
    assert scan.frame == frame_hash(PLAN) != frame_hash(DAY) and PLAN not in scan.frame
    kept = scan.transformed(SHIFT), scan.around(clinic.CENTRE[None], 20), read_scan(scan)
    assert {one.frame for one in kept} == {scan.frame}
    assert read_scan(clinic.save(tmp_path / "ct.nii", SMALL)).frame is None


def test_matrices_apply_in_their_order_and_link_any_two_frames(tmp_path):
    path = clinic.save_registration(tmp_path / "reg", PLAN, DAY, [TURN, SHIFT], (PET, TURN))
    between = read_registration(path).between
    plan, day, pet = map(frame_hash, (PLAN, DAY, PET))
    assert np.allclose(between(day, plan), SHIFT @ TURN)
    assert np.allclose(between(plan, day), np.linalg.inv(SHIFT @ TURN))
    assert np.allclose(between(day, pet), np.linalg.inv(TURN) @ SHIFT @ TURN)
    with pytest.raises(InputError, match="leaves 2 that it could lie in"):
        between(None, day)


def test_an_input_with_no_frame_takes_the_one_that_is_left(tmp_path):
    between = read_registration(clinic.save_registration(tmp_path / "reg", PLAN, DAY, SHIFT)).between
    assert np.allclose(between(frame_hash(DAY), None), SHIFT)
    assert np.allclose(between(None, frame_hash(PLAN)), SHIFT)
    for pair, cause in [
        ((None, None), "either way"),
        ((None, frame_hash(PET)), "does not link"),
        ((frame_hash(PLAN), frame_hash(PET)), "does not link"),
    ]:
        with pytest.raises(InputError, match=cause):
            between(*pair)


def test_the_files_own_frame_needs_no_item(tmp_path):
    dataset = pydicom.dcmread(clinic.save_registration(tmp_path / "reg", PLAN, DAY, SHIFT))
    del dataset.RegistrationSequence[0]
    registration = read_registration(clinic.save_dicom(tmp_path / "reg", dataset))
    assert np.allclose(registration.between(frame_hash(DAY), frame_hash(PLAN)), SHIFT)


def test_a_match_within_one_frame_is_not_taken_for_no_motion(tmp_path):
    registration = read_registration(clinic.save_registration(tmp_path / "reg", PLAN, PLAN, SHIFT))
    with pytest.raises(InputError, match="which scan moves"):
        registration.between(frame_hash(PLAN), frame_hash(PLAN))


def test_other_files_are_refused_with_their_cause(tmp_path):
    sound = clinic.save_registration(tmp_path / "reg", PLAN, DAY, SHIFT)
    deformable = pydicom.dcmread(sound)
    deformable.SOPClassUID = pydicom.uid.DeformableSpatialRegistrationStorage
    (tmp_path / "cut").write_bytes(sound.read_bytes()[:-40])
    for path, cause in {
        clinic.save_dicom(tmp_path / "deformable", deformable): "deformable",
        clinic.save_series(tmp_path / "ct", SMALL)[0]: "not a DICOM spatial registration",
        tmp_path / "ct": "not a DICOM spatial registration",
        clinic.save_registration(tmp_path / "flat", PLAN, DAY, np.zeros((4, 4))): "damaged",
        tmp_path / "cut": "damaged",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_registration(path)


def test_info_gives_the_motion_and_no_identifier(tmp_path):
    text = describe(clinic.save_registration(tmp_path / "reg", PLAN, DAY, [TURN, SHIFT]))
    assert "2 frames of reference" in text and "turned by 10.00° and moved by LPS (5.0, -7.0, 30.0)" in text
    assert DAY not in text and clinic.PATIENT_ID not in text


def test_a_treatment_machines_online_match(shared):
    registration = read_registration(shared / "data/more-formats/reg-varian/distinct09.dcm")
    fixed, moving = registration.frames
    assert np.allclose(registration.between(moving, fixed)[:3, 3], [-14.778, 140.919, 44.468], atol=1e-3)
