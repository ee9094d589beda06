"""Standardising MR by tissue class, and taking the shading out of cone-beam CT."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clinic import centres
from support.stored import stored_again

from mreps.appearance.tissues.correction import Tissues
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.phantoms.degradations import cone_beam, with_contrast, with_implant
from mreps.phantoms.pelvis import COARSE, pelvis_day
from mreps.phantoms.pelvis_body import FEMORAL_HEAD

HEAD = Grid.spanning(np.full(3, -20.0), np.full(3, 20.0), 1.0)
RADIUS = np.linalg.norm(HEAD.world(np.moveaxis(np.indices(HEAD.shape), 0, -1)), axis=-1)
PELVIS = Grid.spanning(np.array([-60.0, -65, -35]), np.array([60.0, 60, 85]), 5.0)


def brain(seed=0, *, fluid=8, stripped=99, gain=500.0, offset=0.0):
    """Shells of fluid (0.2), grey matter (0.7) and white matter (1)."""
    values = np.select([fluid > RADIUS, max(fluid + 2, 18) > RADIUS], [0.2, 0.7], 1.0)
    values = gain * (values + np.random.default_rng(seed).normal(0, 0.03, HEAD.shape)) + offset
    return Volume(np.where(stripped > RADIUS, values, 0), HEAD.index_to_world)


def levels(tissues, image):
    """Return the standardised fluid and white matter."""
    values = tissues.standardised(Scan((image,)), 0, 1).scan.image.array
    return np.median(values[RADIUS < 5]), np.median(values[(RADIUS > 23) & (RADIUS < 24)])


@pytest.fixture(scope="module")
def mr():
    return Tissues.learn(
        [Scan((brain(seed),)) for seed in range(3)], HEAD, hounsfield=False, one_patient=False
    )


@given(st.floats(-3, 4), st.sampled_from([-2, -0.6, 0, 0.5, 10]))
def test_mr_comes_to_one_scale_from_any_gain_and_offset(mr, power, offset):
    assert levels(mr, brain(9, gain=10**power, offset=offset * 10**power)) == pytest.approx(
        (0.2, 1), abs=0.04
    )


@pytest.mark.parametrize("change", [{"fluid": 20}, {"stripped": 25}], ids=["large ventricles", "stripped"])
def test_the_shares_of_the_classes_do_not_matter(mr, change):
    assert levels(mr, brain(9, **change)) == pytest.approx((0.2, 1), abs=0.04)


def test_training_scans_need_no_true_zero():
    tissues = Tissues.learn([Scan((brain(gain=3, offset=-2),))], HEAD, hounsfield=False, one_patient=False)
    assert levels(tissues, brain(1, offset=4000)) == pytest.approx((0.2, 1), abs=0.05)


def test_a_blank_channel_stays_finite_and_costs_the_others_nothing():
    scan = Scan((brain(), brain(gain=0)))
    tissues = Tissues.learn([scan], HEAD, hounsfield=False, one_patient=False)
    first, second = tissues.standardised(scan, 0, 1).scan.channels
    assert np.median(first.array[RADIUS > 20]) == pytest.approx(1, rel=0.02)
    assert np.ptp(second.array) == 0


@pytest.fixture(scope="module")
def days():
    return [pelvis_day(day, spacing=COARSE) for day in range(2)]


def aligned(day, scan=None):
    return (scan or day.scan).transformed(np.linalg.inv(day.pose))


@pytest.fixture(scope="module")
def ct(days):
    return Tissues.learn([aligned(days[0])], PELVIS, hounsfield=True, one_patient=True)


def removed(tissues, scan):
    return (
        scan.image.resampled(PELVIS).array
        - tissues.standardised(scan, 0, 1).scan.image.resampled(PELVIS).array
    )


@pytest.mark.parametrize(
    "shading",
    [
        lambda x, y, z: 100 + 0 * x,
        lambda x, y, z: -100 + 0.008 * (x * x + y * y),
        lambda x, y, z: 0.8 * x - 0.4 * z,
    ],
    ids=["offset", "cupping", "ramp"],
)
def test_shading_is_found_under_double_noise(ct, days, shading):
    def on(grid):
        return shading(*np.moveaxis(grid.world(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0))

    image = aligned(days[1]).image
    spoilt = image.array + on(image.grid) + np.random.default_rng(0).normal(0, 20, image.grid.shape)
    assert np.abs(removed(ct, Scan((image.with_array(spoilt),))) - on(PELVIS)).mean() < 5


def test_a_cone_beams_shading_goes_and_what_it_does_not_show_is_marked(ct, days):
    plain, spoilt = (
        aligned(days[1]),
        aligned(days[1], cone_beam(days[1].scan, centre=np.zeros(3), field_mm=130)),
    )
    source, points = ct.standardised(spoilt, 0, 1), centres(PELVIS)
    radial = np.hypot(points[..., 0], points[..., 1])
    before, after = (
        np.median(np.abs(one.image.sample(points) - plain.image.sample(points))[radial < 45])
        for one in (spoilt, source.scan)
    )
    assert before > 150 and after < 30
    assert source.shows(points[(radial < 45) & (points[..., 2] < 65)]).all()
    assert not source.shows(points[radial > 75]).any()


def test_the_edge_of_the_field_of_view_is_no_shading(ct, days):
    image = aligned(days[1]).image
    radial = np.linalg.norm(centres(image.grid)[..., :2], axis=-1)
    narrow = Scan((image.with_array(np.where(radial < 65, image.array + 100, -1000)),))
    assert removed(ct, narrow)[8:17, 8:17].mean() == pytest.approx(100, abs=10)


def test_ordinary_ct_contrast_and_implants_are_left_alone(ct, days):
    day = days[1]
    for scan in day.scan, with_contrast(day.scan, day.masks["bladder"]):
        assert ct.standardised(aligned(day, scan), 0, 1).shading_hu == 0
    implant = with_implant(day.scan, apply(day.pose, np.array(FEMORAL_HEAD[:3])))
    assert np.abs(removed(ct, aligned(day, implant))).mean() < 5


@pytest.mark.parametrize("planning", [0, 1])
def test_training_days_come_to_the_scale_of_the_one_nearest_to_hounsfield_units(days, planning):
    image = aligned(days[0]).image
    scans = [Scan((image.with_array(image.array + 90),))] * 2 + [aligned(days[0])] * planning
    tissues = Tissues.learn(scans, PELVIS, hounsfield=True, one_patient=True)
    assert removed(tissues, scans[0]).mean() == pytest.approx(90 * planning, abs=15)


def test_stored_tissues_give_the_same_correction(ct, days):
    scan = aligned(days[1], cone_beam(days[1].scan))
    assert np.array_equal(removed(stored_again(ct), scan), removed(ct, scan))
