"""One click on an ellipsoid that has one mistake, in an image that shows the truth faintly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from support.results import GRID, RADII, X, Z, ball, heights, is_sound, mask, organ_of, slab

from mreps.editing.edit import edit_organ
from mreps.imaging.depths import depth_of
from mreps.imaging.measures import compare_masks
from mreps.imaging.volume import Scan
from mreps.segmentation.result import Result

TRUE = ball((0, 0, 0), RADII)
SCAN = Scan((mask(30.0 * TRUE + np.random.default_rng(0).normal(0, 15, GRID.shape)),))


def mistaken(inside, doubt_mm):
    """Return a result of this solid, whose likely error is `doubt_mm` where it is wrong."""
    true = organ_of(slab())
    organ = true.reshaped(depth_of(mask(ndimage.gaussian_filter(inside - 0.5, 0.7, mode="nearest")), 4.0))
    errors = np.interp(np.abs(true.surface.heights(organ.surface.vertices)[0]), (0.5, 2), (0.5, doubt_mm))
    return Result({"organ": replace(organ, risk=replace(organ.risk, median_mm=errors))})


@pytest.mark.parametrize(
    ("inside", "click"),
    [
        (TRUE | ball((0, 0, 11), 6), (0, 0, 9)),
        (TRUE | ball((0, 18, 0), (3, 7, 3)), (0, 14, 0)),
        (TRUE & (X < 14), (22, 0, 0)),
    ],
    ids=["a round leak", "a narrow leak", "a missed end"],
)
def test_one_click_mends_most_of_a_mistake_and_leaves_the_rest(inside, click):
    before = mistaken(inside, 1.5)
    after = edit_organ(before, SCAN, None, "organ", points=click).organs["organ"]
    was, now = (compare_masks(one.surface.fill(GRID), mask(TRUE)) for one in (before.organs["organ"], after))
    assert now.hausdorff_mm <= 0.6 * was.hausdorff_mm and 1 - now.dice < 0.7 * (1 - was.dice)
    vertices = before.organs["organ"].surface.vertices
    assert np.abs(heights(after, vertices[vertices @ click < 0][::5])).max() < 0.1
    assert abs(heights(after, click)) < 0.5 and is_sound(after)


def test_the_more_a_wall_is_doubted_the_more_of_it_follows():
    def gained(error_mm):
        result = Result({"organ": organ_of(slab(), error_mm=error_mm)})
        after = edit_organ(result, SCAN, None, "organ", points=[0, 0, 13]).organs["organ"]
        return after.surface.volume_mm3 - result.organs["organ"].surface.volume_mm3

    assert gained(2.0) > 2 * gained(0.3) > 0


def test_a_side_that_is_missed_all_over_gains_a_fifth_from_one_click():
    before = mistaken(TRUE & (Z < 5), 1.5)
    after = edit_organ(before, SCAN, None, "organ", points=(0, 0, 9))
    was, now = (compare_masks(one.masks(GRID)["organ"], mask(TRUE)).dice for one in (before, after))
    assert 1 - now < 0.8 * (1 - was)


def test_a_missed_lobe_is_followed_further_where_the_image_shows_it():
    lobe = ball((0, 0, 12), 7) & ~TRUE

    def gained(image):
        after = edit_organ(mistaken(TRUE, 1.5), Scan((mask(image),)), None, "organ", points=(0, 0, 19))
        return after.masks(GRID)["organ"].array[lobe].mean()

    assert gained(SCAN.image.array + 60 * lobe) > 1.3 * gained(SCAN.image.array)


def test_a_second_click_in_one_place_takes_away_a_leak_that_the_first_left():
    result, leak = mistaken(TRUE | ball((0, 5, 12), 6), 0.5), ball((0, 5, 12), 6) & ~TRUE
    left = []
    for _ in range(2):
        result = edit_organ(result, SCAN, None, "organ", points=(0, -1.5, 9))
        left.append(result.masks(GRID)["organ"].array[leak].mean())
    assert left[1] < 0.5 * left[0]


def test_a_click_in_a_thin_neck_does_not_cut_off_what_lies_beyond():
    before = mistaken(TRUE | ball((0, 14, 0), (1.9, 22, 1.9)) | ball((0, 32, 0), 5), 0.5)
    after = edit_organ(before, SCAN, None, "organ", points=(0.3, 22, -0.6))
    assert after.masks(GRID)["organ"].array[ball((0, 32, 0), 4)].all()
