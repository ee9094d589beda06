from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.results import (
    GRID,
    SCAN,
    X,
    Z,
    ball,
    heights,
    is_sound,
    mask,
    organ_of,
    result_of,
    ring,
    slab,
    tube,
)

from mreps.base.errors import InputError
from mreps.editing.edit import edit_organ, mark_fine, with_tolerance
from mreps.imaging.marks import Contour
from mreps.imaging.measures import compare_masks
from mreps.segmentation.result import Result


def edited(result, **edit):
    return edit_organ(result, SCAN, None, "organ", **edit)


def doubtful_about(*centres):
    def errors(vertices):
        return np.where(np.linalg.norm(vertices[:, None] - centres, axis=2).min(axis=1) < 5, 3, 0.5)

    return result_of(slab(), error_mm=errors)


@given(st.sampled_from([slab, tube]), st.integers(0, 4000), st.floats(-3, 7))
def test_a_point_gives_a_sound_boundary_through_it_and_leaves_the_far_side(model, vertex, height):
    before = organ_of(model()).surface
    vertex %= len(before.vertices)
    point = before.vertices[vertex] + height * before.normals[vertex]
    after = edited(result_of(model()), points=point).organs["organ"]
    far = np.linalg.norm(before.vertices - point, axis=1) > 24
    assert abs(heights(after, point)) < 0.5
    assert is_sound(after) and not after.notes
    assert np.abs(heights(after, before.vertices[far][::5])).max(initial=0) < 0.02


def test_the_opposite_wall_stays():
    under = organ_of(slab()).surface.vertices[organ_of(slab()).surface.normals[:, 2] < -0.7]
    after = edited(result_of(slab()), points=[0, 0, 15]).organs["organ"]
    assert np.abs(heights(after, under)).max() < 0.05


@pytest.mark.parametrize("contour", [ring(0, 26, 17), ring(3, 17, 10), ring(11, 7, 5)])
def test_a_redrawn_contour_becomes_the_section(contour):
    after = edited(result_of(slab()), contours=[contour]).organs["organ"]
    assert np.abs(heights(after, contour.points)).max() < 0.5
    assert is_sound(after)


def test_part_of_a_contour_moves_only_that_part():
    part = Contour(ring(0, 22, 17).points[14:27], closed=False)
    after = edited(result_of(slab()), contours=[part]).organs["organ"]
    assert np.abs(heights(after, part.points)).max() < 0.5
    assert heights(after, [0, -14, 0]) == pytest.approx(heights(organ_of(slab()), [0, -14, 0]), abs=0.01)


def test_earlier_contours_and_points_still_hold():
    drawn, points = ring(0, 22, 14), np.array([[0, 9, 10], [7, 8, 6], [-6, 10, 5.5]])
    result = result_of(slab(), contours=(drawn,))
    for point in points:
        result = edited(result, points=point)
    after = result.organs["organ"]
    assert np.abs(heights(after, np.vstack([points, drawn.points]))).max() < 0.5
    assert after.contours == (drawn,) and len(after.edits) == 3


def test_a_point_supersedes_only_the_piece_of_a_contour_that_it_contradicts():
    after = edited(result_of(slab(), contours=(ring(0, 22, 14),)), points=[0, 18, 0]).organs["organ"]
    (left,) = after.contours
    assert not left.closed and 3 < np.linalg.norm(left.points - [0, 14, 0], axis=1).min() < 7
    assert np.abs(heights(after, np.vstack([[0, 18, 0], left.points]))).max() < 0.5


def test_a_contour_replaces_the_earlier_one_of_its_slice_and_a_point_an_earlier_point():
    result = edited(result_of(slab(), contours=(ring(0, 22, 14),)), contours=[ring(0, 22, 16)])
    result = edited(edited(result, points=[0, 0, 13]), points=[0, 0, 10])
    assert [len(mark.points) for mark in result.organs["organ"].marks] == [80, 1]
    assert abs(heights(result.organs["organ"], [0, 0, 10])) < 0.5


def test_a_point_inside_a_doubtful_tip_cuts_the_tip_back():
    result = result_of(slab(), error_mm=lambda vertices: np.interp(vertices[:, 0], (12, 16), (0.7, 3)))
    after = edited(result, points=[14, 0, 0]).organs["organ"]
    assert after.surface.vertices[:, 0].max() < 15.5 and is_sound(after)


def test_a_point_on_a_sure_boundary_changes_nothing():
    vertices = organ_of(slab()).surface.vertices
    point = vertices[np.linalg.norm(vertices - [20, 0, 4], axis=1).argmin()]
    assert (
        np.abs(edited(result_of(slab()), points=point).organs["organ"].surface.vertices - vertices).max()
        < 0.01
    )


def test_a_mended_patch_clears_and_another_stays():
    result = doubtful_about([0, 0, 9], [0, 0, -9])
    assert len(result.organs["organ"].patches) == 2
    (left,) = edited(result, points=[1, 1, 11.5]).organs["organ"].patches
    assert left.place == "inferior"


def test_a_patch_marked_fine_stays_clear_and_in_place():
    result = doubtful_about([0, 0, 9])
    (patch,) = result.organs["organ"].patches
    result = edited(mark_fine(result, "organ", patch), points=[11, 0, 12])
    assert not result.organs["organ"].patches
    assert abs(heights(result.organs["organ"], patch.centre)) < 0.3
    strict = with_tolerance(result, 0.5).organs["organ"]
    assert strict.doubt[strict.surface.tree.query(patch.centre)[1]] < 0.01


def test_a_patch_of_another_organ_is_refused():
    (patch,) = doubtful_about([0, 0, 9]).organs["organ"].patches
    with pytest.raises(InputError, match="not on the organ"):
        mark_fine(result_of(tube()), "organ", patch)


def test_the_tolerance_sets_the_flags():
    result = doubtful_about([0, 0, 9])
    assert result.organs["organ"].patches and not with_tolerance(result, 10).organs["organ"].patches
    with pytest.raises(InputError, match="positive"):
        with_tolerance(result, 0)


def test_a_neighbour_gives_way_unless_it_was_drawn_there():
    above = organ_of(slab(), shift=(0, 0, 19))
    after = edited(Result({"organ": organ_of(slab()), "above": above}), points=[0, 0, 13]).organs
    assert abs(heights(after["organ"], [0, 0, 13])) < 0.5
    assert heights(after["above"], after["organ"].surface.vertices).min() > -0.5
    assert not after["organ"].notes
    drawn = replace(above, contours=(Contour(np.array([[0, 0, 10.4]]), closed=False),))
    after = edited(Result({"organ": organ_of(slab()), "above": drawn}), points=[0, 0, 13]).organs
    assert abs(heights(after["above"], [0, 0, 10.4])) < 0.5
    assert "overlaps the above" in after["organ"].notes[0]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"points": [40, 40, 40]}, "too far"),
        ({"points": [0, 0, 90]}, "outside the image"),
        ({"points": [0, np.nan, 0]}, "finite"),
        ({"points": [[1, 2]]}, "three"),
        ({"contours": [ring(44, 5, 5)]}, "too far"),
        ({"points": np.empty((0, 3))}, "no edit"),
        ({"painted": mask(X > 99)}, "empty"),
    ],
)
def test_absurd_edits_are_refused(edit, message):
    with pytest.raises(InputError, match=message):
        edited(result_of(slab()), **edit)


def test_an_unknown_organ_is_refused():
    with pytest.raises(InputError, match="Choose from organ"):
        edit_organ(result_of(slab()), SCAN, None, "liver", points=np.zeros(3))


def shown():
    return organ_of(slab()).surface.fill(GRID).array


@pytest.mark.parametrize(
    "paint",
    [
        lambda now: now | ball((0, 0, 9), 5),
        lambda now: now & ~ball((5, 14, 0), 5),
        lambda now: now | (ball((10, 12, 0), 6) & (Z == 0)),
        lambda now: now & (X < 8),
        lambda now: now & (X < -5),
    ],
    ids=["added", "erased", "one slice", "an end erased", "most erased"],
)
def test_paint_is_followed_to_about_a_voxel(paint):
    painted = mask(paint(shown()))
    after = edited(result_of(slab()), painted=painted).organs["organ"]
    found = compare_masks(after.surface.fill(GRID), painted)
    assert found.dice > 0.98 and found.hausdorff_mm < 1.8
    assert is_sound(after)


def test_paint_leaves_the_far_side_and_holds_through_later_edits():
    result = edited(result_of(slab()), painted=mask(shown() | ball((0, 0, 9), 5)))
    vertices = organ_of(slab()).surface.vertices
    assert np.abs(heights(result.organs["organ"], vertices[vertices[:, 2] < -4][::5])).max() < 0.15
    assert abs(heights(edited(result, points=[10, 0, 4]).organs["organ"], [0, 0, 13.5])) < 0.6


def test_a_segment_without_paint_changes_nothing():
    result = result_of(slab())
    assert edited(result, painted=mask(shown())) is result


@pytest.mark.parametrize(
    ("paint", "message"),
    [
        (lambda now: now | ball((0, 0, 20), 2), "island"),
        (lambda now: now & ~ball((0, 0, 0), 3), "hole"),
        (lambda now: now & (np.abs(X) > 4), "two large parts|gap"),
    ],
)
def test_paint_that_no_mrep_can_hold_is_refused(paint, message):
    with pytest.raises(InputError, match=message):
        edited(result_of(slab()), painted=mask(paint(shown())))


def test_a_pinhole_is_filled_with_a_note():
    after = edited(result_of(slab()), painted=mask(shown() & ~ball((0, 0, 0), 0.5))).organs["organ"]
    assert "1 voxels, as at (0.0, 0.0, 0.0)" in after.notes[0]


def test_paint_one_voxel_wide_is_followed():
    hair = ball((0, 0, 9), (0.6, 0.6, 25)) & (Z > 0) | ball((0, 0, 33), (20, 0.6, 0.6))
    after = edited(result_of(slab()), painted=mask(shown() | hair)).organs["organ"]
    assert np.array_equal(after.surface.fill(GRID).array, shown() | hair) and is_sound(after)


def test_another_prior_than_the_results_is_refused(phantom_prior):
    with pytest.raises(InputError, match="not made with this prior"):
        edit_organ(result_of(slab()), SCAN, phantom_prior, "organ", points=[0, 0, 11])
