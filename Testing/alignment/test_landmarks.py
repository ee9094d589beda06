import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.align import frame_of

from mreps.alignment.landmarks import match_landmarks
from mreps.base.errors import InputError
from mreps.imaging.marks import Landmarks
from mreps.imaging.transforms import affine, apply
from mreps.phantoms.subtle import textured_organ

NAMES = ("left", "right", "front", "top", "back")
POINTS = np.array([[16.0, 0, 0], [-16, 0, 0], [2, -10, 0], [0, 1, 12], [-3, 10, -2]])
MOTION = affine(1.1 * Rotation.from_rotvec([0.1, -0.1, 0.15]).as_matrix(), np.array([40.0, -25, 300]))


def marks(names=NAMES, points=POINTS, tolerances=1.0):
    return Landmarks(tuple(names), points, np.ones(len(names)) * tolerances)


def test_points_are_matched_by_name_in_any_order_and_case():
    given = marks([" BACK", "Top", "front", "right", "left", "spare"], [*POINTS[::-1], [9, 9, 9]])
    matrix, notes = match_landmarks(marks(), given.transformed(MOTION), scale=True)
    assert matrix == pytest.approx(MOTION) and notes == ()


def test_three_points_suffice_and_the_missing_ones_are_noted():
    matrix, notes = match_landmarks(marks(), marks(NAMES[:3], POINTS[:3]).transformed(MOTION), scale=True)
    assert matrix == pytest.approx(MOTION) and "top, back" in notes[0]


def test_a_stray_point_is_noted_and_steers_little_if_its_tolerance_is_wide():
    stray = POINTS + np.outer([0, 0, 0, 0, 1], [0, 14, 0])
    assert "back is" in match_landmarks(marks(), marks(points=stray), scale=False)[1][0]
    matrix = match_landmarks(marks(), marks(points=stray, tolerances=[1, 1, 1, 1, 30]), scale=False)[0]
    assert apply(matrix, POINTS) == pytest.approx(POINTS, abs=0.1)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (None, "needs three.*none were given"),
        (marks(["left", "right", "F-3"], POINTS[:3]), "needs three of the landmarks left, right, front"),
        (marks(["left", "right", "Left"], POINTS[:3]), "Two landmarks are named Left"),
        (marks(NAMES[:3], [[16, 0, 0], [-16, 0, 0], [2, 0.3, 0]]), "on one line"),
        (marks(points=POINTS * [-1, 1, 1]), "mirror image"),
        (marks(["right", "left", "front"], POINTS[:3]), "left and right"),
        (marks(points=POINTS * [-1, -1, 1]), "RAS and LPS"),
    ],
)
def test_unusable_landmarks_are_refused_with_the_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        match_landmarks(marks(), given, scale=True)


def test_a_frame_follows_its_landmarks_and_checks_them_against_the_image():
    case = textured_organ(0)
    frame, scan = frame_of([case], align="landmarks", landmarks=[marks()]), case.scan.transformed(MOTION)
    assert frame.place(scan, landmarks=marks().transformed(MOTION)).prior_to_scan == pytest.approx(MOTION)
    with pytest.raises(InputError, match="none were given"):
        frame.place(scan)
    with pytest.raises(InputError, match="Check the landmarks"):
        frame.place(scan, landmarks=marks())


def test_landmarks_start_an_alignment_by_image_that_the_search_would_miss():
    case, turn = textured_organ(0), affine(Rotation.from_rotvec([0, 0, 80], degrees=True).as_matrix())
    placement = frame_of([case], landmarks=[marks()]).place(
        case.scan.transformed(turn), landmarks=marks(points=POINTS + 2).transformed(turn)
    )
    assert apply(placement.prior_to_scan, POINTS) == pytest.approx(apply(turn, POINTS), abs=0.2)


def test_two_landmarks_meant_for_the_fit_do_not_stop_an_alignment_by_image():
    case, two = textured_organ(0), marks(NAMES[:2], POINTS[:2])
    assert frame_of([case], landmarks=[two]).place(case.scan, landmarks=two, training=True).score > 0.9
