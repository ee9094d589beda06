import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results import (
    GRID,
    SCAN,
    X,
    Y,
    Z,
    ball,
    heights,
    is_sound,
    mask,
    organ_of,
    ring,
    slab,
    tube,
)

from mreps.appearance.evidence import Estimate
from mreps.appearance.view import Source
from mreps.base.arrays import unit
from mreps.base.errors import InputError
from mreps.editing.edit import edit_organ
from mreps.imaging.measures import compare_masks
from mreps.imaging.transforms import affine
from mreps.segmentation.ends import FlatEnds, Plane, flat_ends
from mreps.segmentation.finishing import Setting
from mreps.segmentation.result import Result


def cylinder(low, high):
    return mask((np.hypot(X, Y) < 7) & (low < Z) & (high > Z))


def with_flat_ends(organ, flat, heights=()):
    setting = Setting(Source(SCAN, False), np.eye(4), GRID, 1.0, 2.0, True)
    planes, depth = setting.ended(Estimate(organ.model, organ.depth), flat, heights, ())
    return organ.reshaped(depth, planes)


def span(organ):
    return pytest.approx([organ.surface.vertices[:, 2].min(), organ.surface.vertices[:, 2].max()], abs=0.2)


def test_flat_ends_are_told_from_round_ones_and_from_the_edge_of_the_image():
    bullet = mask(ball((0, 0, 0), (9, 9, 20)) & (Z < 3))
    assert flat_ends([cylinder(-20, 20)]) == FlatEnds(True, True)
    assert flat_ends([mask(ball((0, 0, 0), 12))]) == FlatEnds()
    assert flat_ends([bullet]) == FlatEnds(superior=True)
    assert flat_ends([bullet.transformed(affine(np.diag([1, 1, -1])))]) == FlatEnds(inferior=True)
    assert flat_ends([cylinder(-99, 20)]) == FlatEnds(superior=True)


@pytest.mark.parametrize("planes", [(-24.5, 24.5), (-38.5, 35.5), (10.5, -12.5)])
def test_a_tube_is_lengthened_or_shortened_to_the_planes(planes):
    after = with_flat_ends(organ_of(tube()), FlatEnds(), planes)
    assert sorted(planes) == span(after)
    assert compare_masks(after.surface.fill(GRID), cylinder(*sorted(planes))).dice > 0.96
    assert is_sound(after) and not after.cut and not after.notes


def test_without_planes_only_the_flat_ends_are_cut_where_they_lie():
    organ = organ_of(tube())
    assert not with_flat_ends(organ, FlatEnds()).planes
    after = with_flat_ends(organ, FlatEnds(superior=True))
    assert [plane.height for plane in after.planes] == [pytest.approx(24.5, abs=0.3)]
    assert np.abs(heights(after, ring(24.5, 5, 5).points)).max() < 0.2
    assert after.surface.fill(GRID).array[Z == 24].sum() > 0.8 * cylinder(23, 25).array.sum()


@pytest.mark.parametrize("planes", [(30, 40), (3, 3.2), (0, np.inf)])
def test_absurd_planes_are_refused(planes):
    with pytest.raises(InputError, match="The ends at"):
        with_flat_ends(organ_of(tube()), FlatEnds(), planes)


@pytest.mark.parametrize(
    ("edit", "top"),
    [
        ({"points": [9, 0, 20]}, 20.5),
        ({"points": [0, 0, 26.5]}, 26.5),
        ({"points": [0, 0, 16.5]}, 16.5),
        ({"contours": [ring(25, 6, 6)]}, 25.5),
        ({"painted": cylinder(-21, 24)}, 23.5),
        ({"painted": cylinder(-21, 15)}, 14.5),
    ],
)
def test_an_edit_keeps_an_end_flat_and_can_move_it(edit, top):
    result = Result({"tube": with_flat_ends(organ_of(tube()), FlatEnds(), (-20.5, 20.5))})
    after = edit_organ(result, SCAN, None, "tube", **edit).organs["tube"]
    assert [-20.5, top] == span(after)
    assert np.abs(heights(after, ring(top, 4, 4).points)).max() < 0.2
    assert is_sound(after) and not after.notes


@given(st.sampled_from([slab, tube]), st.integers(0, 999), st.floats(0.02, 0.8))
def test_trimming_anywhere_leaves_a_closed_boundary_up_to_the_plane(model, seed, share):
    surface, normal = model().surface, unit(np.random.default_rng(seed).normal(size=3))
    plane = Plane(normal, float(np.quantile(surface.vertices @ normal, 1 - share)))
    after = organ_of(model(), planes=(plane,)).surface
    beyond, whole = plane.beyond(np.stack([X, Y, Z], axis=-1)), organ_of(model()).surface.fill(GRID).array
    assert np.array_equal(after.fill(GRID).array, whole & (beyond < 0))
    assert -0.5 < plane.beyond(after.vertices).max() < 0.5


def test_an_edit_up_to_the_edge_of_the_image_is_clipped_there():
    result = Result({"slab": organ_of(slab(), shift=(22, 0, 0))})
    after = edit_organ(
        result, SCAN, None, "slab", contours=[ring(0, 26, 15).transformed(affine(shift=np.array([22, 0, 0])))]
    ).organs["slab"]
    assert after.cut and after.surface.vertices[:, 0].max() < 45.6 and is_sound(after)
