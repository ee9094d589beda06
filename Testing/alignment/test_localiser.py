"""The learned localiser and the poses that it is trained on, on moved and turned phantom patients."""

from dataclasses import replace

import numpy as np
import pytest
from support.align import apart_mm, points_in
from support.days import day

from mreps.alignment.frame import overview_of
from mreps.alignment.localiser import Localiser, turn
from mreps.alignment.poses import Outline, are_turned, poses_of
from mreps.imaging.transforms import affine, apply
from mreps.imaging.volume import Scan


def outline(patient, motion):
    phantom = day(0, patient=patient)
    masks = {name: mask.transformed(motion) for name, mask in phantom.masks.items()}
    return Outline(overview_of(phantom.scan).image.transformed(motion), masks)


def moved(degrees, shift=(120.0, -40, 300)):
    return affine(shift=np.array(shift)) @ turn(np.radians(degrees))


def degrees_between(first, second):
    linear = (first @ np.linalg.inv(second))[:3, :3]
    return abs(np.degrees(np.arctan2(linear[1, 0], linear[0, 0])))


@pytest.mark.parametrize("angles", [(0, 0, 0, 0), (0, 90, 200, -50)])
def test_labelled_scans_are_brought_to_one_place_and_turn(angles):
    motions = [moved(angle, 100.0 * number * np.ones(3)) for number, angle in enumerate(angles)]
    poses = poses_of([outline(*each) for each in enumerate(motions)], [np.eye(4), None, None, None])
    centre = points_in(day(0, patient=0).masks["prostate"]).mean(axis=0)
    for patient, (pose, motion) in enumerate(zip(poses, motions, strict=True)):
        own = apply(motion, points_in(day(0, patient=patient).masks["prostate"]).mean(axis=0))
        assert degrees_between(pose, motion) < 10
        assert np.linalg.norm(apply(pose, centre) - own) < 10
    assert are_turned(poses) == any(angles)


@pytest.fixture(scope="module")
def localiser():
    overviews = [overview_of(day(0, patient=patient).scan) for patient in range(4)]
    organs = [{name: points_in(mask) for name, mask in day(0, patient=k).masks.items()} for k in range(4)]
    untrained = Localiser.untrained(overviews, organs[0], 22.0, hounsfield=True)
    return untrained.trained(overviews, organs, 600, (1, 0))


@pytest.mark.parametrize("degrees", [0, 90, 180, -135])
def test_a_new_patient_is_found_wherever_and_however_turned(localiser, degrees):
    found = localiser.find(overview_of(day(0, patient=5).scan).transformed(moved(degrees)))
    assert degrees_between(found.prior_to_scan, moved(degrees)) < 12
    assert apart_mm(found.prior_to_scan, moved(degrees), localiser.centre) < 12
    assert found.support > 0.4


def test_noise_has_little_support(localiser):
    image = overview_of(day(0, patient=5).scan).image
    noise = image.with_array(np.random.default_rng(0).normal(0, 200, image.grid.shape))
    assert replace(localiser, turned=True).find(Scan((noise,))).support < 0.15
