import numpy as np
import pytest
from support.results import GRID, heights, is_sound, organ_of, slab, tube

from mreps.imaging.sections import cut
from mreps.segmentation.result import Result
from mreps.segmentation.separation import separated


def depth(first, second):
    return -min(heights(a, b.surface.vertices).min() for a, b in ((first, second), (second, first)))


@pytest.mark.parametrize(
    ("model", "shift"), [(slab, (0, 0, 16)), (slab, (4, 3, 12)), (slab, (38, 2, 1)), (tube, (0, 17, 0))]
)
def test_neighbours_end_within_half_a_voxel_and_still_touch(model, shift):
    organs = {"a": organ_of(slab()), "b": organ_of(model(), shift=shift)}
    assert depth(*organs.values()) > 0.8
    a, b = separated(Result(organs)).organs.values()
    assert -0.5 < depth(a, b) < 0.5
    assert is_sound(a) and is_sound(b)


def test_a_slight_overlap_leaves_the_m_reps_alone():
    organs = {"a": organ_of(slab()), "b": organ_of(slab(), shift=(0, 0, 16))}
    assert all(organ.model is organs[name].model for name, organ in separated(Result(organs)).organs.items())


def test_the_less_sure_side_gives_way():
    organs = {"a": organ_of(slab(), error_mm=0.3), "b": organ_of(slab(), shift=(0, 0, 14), error_mm=3)}
    a, b = separated(Result(organs)).organs.values()
    assert np.abs(heights(a, slab().surface.vertices)).max() < 0.2 and depth(a, b) < 0.5


def test_fixed_organs_and_drawn_places_do_not_give_way():
    drawn = cut(slab().surface, np.zeros(3), np.eye(3)[0])
    organs = {"a": organ_of(slab(), error_mm=3, contours=drawn), "b": organ_of(slab(), shift=(0, 0, 15))}
    a, b = separated(Result(organs)).organs.values()
    assert np.abs(heights(a, drawn[0].points)).max() < 0.25 and depth(a, b) < 0.5
    assert separated(Result(organs), fixed=["a"]).organs["a"] is organs["a"]


@pytest.mark.parametrize("other", [{"scale": 0.5, "shift": (0, 0, 6)}, {"shift": (0, 0, 19)}])
def test_nested_and_distant_organs_are_left_alone(other):
    organs = {"a": organ_of(slab()), "b": organ_of(slab(), **other)}
    assert separated(Result(organs)).organs == organs


def test_a_planned_overlap_stays_in_the_boundaries_and_the_masks():
    organs = {"a": organ_of(slab()), "b": organ_of(slab(), shift=(0, 0, 12))}
    planned = separated(Result(organs, overlapping=(("b", "a"),)))
    assert planned.organs == organs
    for result, shared in ((planned, True), (Result(organs), False)):
        a, b = result.masks(GRID).values()
        assert (a.array & b.array).any() == shared
        assert np.array_equal(
            a.array | b.array, organs["a"].surface.fill(GRID).array | organs["b"].surface.fill(GRID).array
        )
