import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support.align import apart_mm

from mreps.imaging.registration.images import blurred, thinned, values_at
from mreps.imaging.registration.probes import agreement, choose_probes, register
from mreps.imaging.registration.search import best_shifts
from mreps.imaging.transforms import about, affine, scale_of
from mreps.imaging.volume import Volume


def clouds(seed, shape=(48, 44, 40)):
    noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return Volume(ndimage.gaussian_filter(noise, 2.5), np.eye(4))


IMAGE = clouds(0)
PROBES = choose_probes(IMAGE, 2000)
CENTRE = IMAGE.grid.centre


def triples(limit):
    return st.tuples(*[st.floats(-limit, limit)] * 3).map(np.array)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(turn=triples(6), shift=triples(2.5), size=st.floats(0.92, 1.08), gain=st.floats(0.01, 100))
def test_a_similarity_is_recovered_under_any_gain_and_shading(turn, shift, size, gain):
    truth = about(size * Rotation.from_rotvec(turn, degrees=True).as_matrix(), CENTRE, CENTRE + shift)
    image = Volume(gain * (IMAGE.array + np.linspace(1, 1.1, 40)), truth)
    assert apart_mm(register(PROBES, image, np.eye(4), scale=True), truth, IMAGE.grid.corners) < 0.1


def test_a_rigid_registration_does_not_scale():
    found = register(
        PROBES, IMAGE.transformed(about(1.05 * np.eye(3), CENTRE, CENTRE)), np.eye(4), scale=False
    )
    assert scale_of(found) == pytest.approx(1)


def test_what_only_one_image_shows_does_not_steer():
    truth, array = affine(shift=np.array([1.5, -1, 1])), IMAGE.array.copy()
    array[:10] = 3 * clouds(1).array[:10]
    array[-8:] = np.nan
    assert apart_mm(register(PROBES, Volume(array, truth), np.eye(4), scale=False), truth, CENTRE) < 0.1


def test_agreement_tells_like_from_unlike_and_counts_what_is_in_view():
    assert agreement(PROBES, IMAGE, np.eye(4)).correlation == pytest.approx(1)
    assert abs(agreement(PROBES, clouds(1), np.eye(4)).correlation) < 0.15
    half = IMAGE.cropped((slice(0, 25), slice(0, 44), slice(0, 40)))
    assert agreement(PROBES, half, np.eye(4)).seen == pytest.approx(0.5, abs=0.06)
    assert agreement(PROBES, IMAGE, affine(shift=np.full(3, 500))).score == 0


def test_a_flat_image_has_no_probes():
    assert choose_probes(IMAGE.with_array(np.ones((20, 20, 20), np.float32)), 500) is None


@pytest.mark.parametrize("corner", [(0, 0, 0), (25, 3, 18), (12, 24, 9)])
def test_the_search_finds_a_part_in_the_whole_and_the_whole_on_a_part(corner):
    shift = np.array([300.0, -70, 11])
    part = IMAGE.cropped(tuple(slice(at, at + 20) for at in corner)).transformed(affine(shift=shift))
    assert best_shifts(part, IMAGE, 3)[0] == pytest.approx(-shift, abs=0.6)
    assert best_shifts(IMAGE, part, 3)[0] == pytest.approx(shift, abs=0.6)


def test_a_search_in_a_huge_extent_stays_small():
    assert best_shifts(IMAGE, IMAGE.transformed(affine(1000 * np.eye(3))), 3).shape[1] == 3


def test_small_copies_stay_in_place_and_keep_unknown_voxels_out():
    matrix = affine(Rotation.from_rotvec([0.3, 0.2, 0.1]).as_matrix() * [0.5, -0.7, 2], np.array([5.0, 6, 7]))
    ramp = Volume(np.zeros((120, 90, 30)), matrix)
    ramp = ramp.with_array(ramp.grid.world(np.moveaxis(np.indices(ramp.grid.shape), 0, -1)) @ [1, 2, 3])
    copy = blurred(thinned(ramp, 2, (slice(7, 120), slice(3, 90), slice(1, 30))), 4)
    centre = ramp.grid.centre
    assert values_at(copy, np.eye(4), centre[None]) == pytest.approx(centre @ [1, 2, 3], abs=0.01)
    holed = np.where(np.indices((24, 24, 24))[0] < 12, np.float32(7), np.nan)
    copy = blurred(Volume(holed, np.eye(4)), 3).array
    assert copy[:4] == pytest.approx(7) and np.isnan(copy[4:]).all()
