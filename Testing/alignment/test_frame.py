"""Alignment and its verdicts, on phantoms whose true pose is known."""

from dataclasses import replace
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.align import apart_mm, frame_of, points_in, reframed, reordered
from support.stored import stored_again

from mreps.base.errors import InputError
from mreps.imaging.frames import Registration
from mreps.imaging.transforms import affine, apply, scale_of
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.phantoms.degradations import cone_beam, with_contrast, with_implant
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.phantoms.pelvis_body import FEMORAL_HEAD
from mreps.phantoms.phantom import Phantom
from mreps.phantoms.subtle import second_channel_organ, textured_organ


@cache
def day(number, patient=0):
    return pelvis_day(number, patient=patient, spacing=COARSE)


@cache
def planning(align="bones"):
    return frame_of([day(0)], align=align)


@cache
def population():
    return frame_of([day(0, patient) for patient in range(1, 5)], align="image")


@cache
def heads(align="image"):
    return frame_of([textured_organ(case) for case in range(3)], align=align)


TODAY = day(1)
TRUTH = TODAY.pose @ np.linalg.inv(day(0).pose)
ORGANS = points_in(*day(0).masks.values())[::50]


def with_values(scan, change, modality=None):
    return Scan((scan.image.with_array(change(scan.image.array)),), modality)


def test_bones_recover_the_couch_error_rigidly_and_repeatably():
    placement = planning().place(TODAY.scan)
    assert apart_mm(placement.prior_to_scan, TRUTH, ORGANS) < 0.4
    assert placement.same_patient and scale_of(placement.prior_to_scan) == pytest.approx(1)
    assert np.array_equal(
        placement.prior_to_scan, frame_of([day(0)], align="bones").place(TODAY.scan).prior_to_scan
    )


@pytest.mark.parametrize("seed", range(4))
def test_tilt_padding_cropping_a_couch_and_any_origin_change_nothing(seed):
    scan, motion = reframed(TODAY.scan, apply(TRUTH, ORGANS), np.random.default_rng(seed))
    assert apart_mm(planning().place(scan).prior_to_scan, motion @ TRUTH, ORGANS) < 0.6
    expected = motion @ population().place(TODAY.scan).prior_to_scan
    assert apart_mm(population().place(scan).prior_to_scan, expected, ORGANS.mean(axis=0)) < 1.5


@pytest.mark.parametrize("spoilt_by", ["implant", "contrast", "full bladder", "gaps"])
def test_bones_hold_on_a_spoilt_day(spoilt_by):
    scan = {
        "implant": lambda: with_implant(TODAY.scan, apply(TODAY.pose, np.array(FEMORAL_HEAD[:3]))),
        "contrast": lambda: with_contrast(TODAY.scan, TODAY.masks["bladder"], rise_hu=700),
        "full bladder": lambda: pelvis_day(1, spacing=COARSE, filling=3).scan,
        "gaps": lambda: with_values(TODAY.scan, lambda values: np.where(values < -990, np.nan, values)),
    }[spoilt_by]()
    assert apart_mm(planning().place(scan).prior_to_scan, TRUTH, ORGANS) < 0.7
    assert apart_mm(planning("auto").place(scan).prior_to_scan, TRUTH, ORGANS.mean(axis=0)) < 5


def test_all_48_axis_orders_give_one_placement():
    image, organ = (case := textured_organ(5)).scan.image, points_in(case.masks["organ"])
    expected = heads().place(case.scan).prior_to_scan
    for order, flips in product(permutations(range(3)), product((0, 1), repeat=3)):
        found = heads().place(Scan((reordered(image, order, flips),))).prior_to_scan
        assert apart_mm(found, expected, organ) < 0.1


def test_an_oblique_grid_serves_in_training_and_afterwards():
    def oblique(scan, turn):
        axes = Rotation.from_rotvec(turn, degrees=True).as_matrix() * [2.5, -2.5, 3]
        grid = Grid((150, 130, 90), affine(axes, scan.grid.centre - axes @ [75, 65, 45]))
        return Scan((scan.image.resampled(grid, outside=-1000),))

    frame = frame_of([Phantom(oblique(day(0).scan, [30, 0, 30]), day(0).masks)], align="bones")
    assert apart_mm(frame.place(oblique(TODAY.scan, [0, -30, 20])).prior_to_scan, TRUTH, ORGANS) < 0.6


def test_another_size_and_intensity_scale_are_followed_in_mr():
    scan, growth = textured_organ(5).scan, affine(1.15 * np.eye(3), np.array([50.0, 0, -200]))
    found = heads().place(with_values(scan, lambda values: values / 100).transformed(growth)).prior_to_scan
    assert apart_mm(found, growth @ heads().place(scan).prior_to_scan, np.eye(3) * 15) < 0.3


def test_days_are_told_from_a_population():
    days = frame_of([day(0), day(1), day(2)])
    assert (days.method, days.modality, days.one_patient) == ("bones", "ct", True)
    many = frame_of([day(0, patient) for patient in range(1, 4)])
    assert (many.method, many.one_patient) == ("localiser", False)
    assert (heads("auto").method, heads("auto").modality, heads("auto").one_patient) == (
        "localiser",
        "mr",
        False,
    )


def test_another_patient_is_refused_unless_asked_for():
    frame, stranger = planning("auto"), day(0, 1).scan
    with pytest.raises(InputError, match="one patient's.*--other-patient"):
        frame.place(stranger)
    placement = frame.place(stranger, other_patient=True)
    assert not placement.same_patient
    assert np.array_equal(placement.prior_to_scan, frame.place(stranger, training=True).prior_to_scan)


@pytest.mark.parametrize(
    "change",
    [
        lambda hu: hu + 1024,
        lambda hu: (hu + 1024) / 4095,
        lambda hu: np.clip(hu / 8 + 128, 0, 255),
        lambda hu: hu - 1024,
    ],
)
def test_ct_out_of_hounsfield_units_is_refused_with_both_ranges(change):
    with pytest.raises(
        InputError, match=r"from \S+ to \S+, and the training CT's from -10\d\d to .*Hounsfield"
    ):
        planning().place(with_values(TODAY.scan, change, "ct"))


def test_rescaled_training_ct_is_refused_unless_taken_as_mr():
    case = Phantom(with_values(TODAY.scan, lambda hu: hu + 1024, "ct"), TODAY.masks)
    with pytest.raises(InputError, match="not Hounsfield units"):
        frame_of([case])
    assert frame_of([case], modality="mr").place(case.scan).score > 0.9


def test_another_modality_is_refused_whether_stated_or_not():
    head = textured_organ(0).scan
    for frame, scan, cause in (
        (planning(), head, "is MR and the prior is for CT"),
        (planning(), Scan(head.channels), "it is MR, or CT rescaled"),
        (heads(), TODAY.scan, "is CT and the prior is for MR"),
        (heads(), Scan(TODAY.scan.channels), "it is CT in Hounsfield units"),
    ):
        with pytest.raises(InputError, match=cause):
            frame.place(scan)


@pytest.mark.parametrize("align", ["auto", "centre"])
def test_another_body_part_is_refused(align):
    head = with_values(
        textured_organ(0).scan, lambda v: np.interp(v, [150, 350, 500, 700], [-1000, 30, 50, 900])
    )
    with pytest.raises(InputError, match="does not align.*same body part"):
        planning(align).place(head.transformed(affine(3 * np.eye(3))), other_patient=True)


@pytest.mark.parametrize(("patients", "align"), [([0], "auto"), ([0], "bones"), ([1, 2, 3], "image")])
def test_a_scan_that_misses_the_organs_is_refused_and_one_that_cuts_them_is_not(patients, align):
    cases = [day(0, patient) for patient in patients]
    frame = frame_of([Phantom(one.scan, {"prostate": one.masks["prostate"]}) for one in cases], align=align)
    cut, above = (Scan((TODAY.scan.image.cropped(np.s_[0:131, 0:91, first:63]),)) for first in (23, 36))
    assert frame.place(cut).score > 0.5
    with pytest.raises(InputError, match="outside this scan's field of view"):
        frame.place(above)


def test_a_scan_that_is_turned_over_is_refused():
    with pytest.raises(InputError, match="orientation in its header"):
        population().place(TODAY.scan.transformed(np.diag([-1.0, -1, 1, 1])))


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (TODAY.scan.image.with_array(np.zeros((20, 20, 20))), "blank"),
        (TODAY.scan.image.with_array(TODAY.scan.image.array[..., 30:31]), "does not align"),
        (TODAY.scan.image.transformed(affine(np.eye(3) / 1000)), "does not align"),
        (TODAY.scan.image.transformed(affine(np.eye(3) * 1000)), "does not align"),
    ],
)
def test_a_blank_image_one_slice_and_wrong_units_are_refused(image, cause):
    with pytest.raises(InputError, match=cause):
        planning().place(Scan((image,)))


def test_the_number_of_channels_must_be_that_of_training():
    with pytest.raises(InputError, match="takes 1 channel.*has 2"):
        heads().place(second_channel_organ(0).scan)


def test_centre_shifts_by_the_middle_of_the_image_and_refuses_an_uncropped_one():
    scan, shift = textured_organ(5).scan, affine(shift=np.array([100.0, -30, 7]))
    assert heads("centre").place(scan.transformed(shift)).prior_to_scan == pytest.approx(shift)
    padded = scan.image.with_array(np.pad(scan.image.array, ((0, 90), (0, 0), (0, 0))))
    with pytest.raises(InputError, match=r"puts the organs 4\d mm from.*Crop"):
        heads("centre").place(Scan((padded,)))


def test_centre_takes_an_unlike_training_scan_with_a_note():
    noise = with_values(textured_organ(0).scan, lambda values: np.random.default_rng(0).random(values.shape))
    assert "does not resemble" in heads("centre").place(noise, training=True).notes[0]


def test_cropped_images_with_nothing_to_align_by_can_be_placed_by_their_centres():
    rng, organ = np.random.default_rng(0), textured_organ(0).masks
    cases = [
        Phantom(Scan((Volume(rng.random((73, 61, 53)), organ["organ"].index_to_world),)), organ)
        for _ in range(3)
    ]
    assert frame_of(cases[:2], align="centre").place(cases[2].scan).prior_to_scan == pytest.approx(np.eye(4))
    with pytest.raises(InputError, match="too little structure"):
        frame_of(cases, align="image")


@pytest.mark.parametrize("change", [lambda hu: hu + 1024, lambda hu: hu[:, ::-1, ::-1]])
def test_one_bad_training_scan_costs_only_itself(change):
    bad = Phantom(with_values(day(0).scan, change), day(0).masks)
    frame = frame_of([bad, day(0), day(0), day(1)])
    assert frame.one_patient and frame.place(day(2).scan).same_patient
    with pytest.raises(InputError):
        frame.place(bad.scan, training=True)


def test_bad_options_are_named():
    for options, cause in (
        ({"align": "bone"}, "no alignment"),
        ({"modality": "pet"}, "no modality"),
        ({"align": "bones"}, "no bones"),
        ({"align": "landmarks"}, "three or more"),
    ):
        with pytest.raises(InputError, match=cause):
            frame_of([textured_organ(0)], **options)


def test_a_stored_frame_places_as_the_original():
    stored = stored_again(planning("auto"))
    assert np.array_equal(
        stored.place(TODAY.scan).prior_to_scan, planning("auto").place(TODAY.scan).prior_to_scan
    )


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_cone_beam_day_aligns_to_2_mm_from_any_origin(number):
    motion = affine(shift=np.array([40.0, -300, 500]))
    placement = planning().place(cone_beam(day(number).scan, seed=number).transformed(motion))
    truth = motion @ day(number).pose @ np.linalg.inv(day(0).pose)
    assert placement.same_patient and apart_mm(placement.prior_to_scan, truth, ORGANS) < 2


def boneless(frame):
    """Return today's soft tissue round the prostate, turned too far for the search, and its true pose."""
    motion = affine(Rotation.from_rotvec([0, 0, 70], degrees=True).as_matrix(), np.array([30.0, 0, 200]))
    near = with_values(TODAY.scan, lambda hu: hu.clip(None, 100)).around(
        points_in(TODAY.masks["prostate"]), 25
    )
    return replace(near.transformed(motion), frame=frame), motion @ TRUTH


def test_a_shared_frame_of_reference_starts_an_alignment_that_the_search_would_miss():
    scan, truth = boneless("plan")
    with pytest.raises(InputError):
        planning().place(scan)
    placement = replace(planning(), references={"plan": truth}).place(scan)
    assert placement.same_patient and apart_mm(placement.prior_to_scan, truth, ORGANS.mean(axis=0)) < 5


def test_a_registration_starts_it_too_and_must_link_the_two_frames():
    (scan, truth), frame = boneless("today"), replace(planning(), references={"plan": np.eye(4)})
    registration = Registration(("plan", "today"), np.array([np.eye(4), np.linalg.inv(truth)]))
    assert (
        apart_mm(frame.place(scan, registration=registration).prior_to_scan, truth, ORGANS.mean(axis=0)) < 5
    )
    with pytest.raises(InputError, match="does not link"):
        frame.place(replace(scan, frame="another"), registration=registration)
