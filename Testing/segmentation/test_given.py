"""Labels from elsewhere, against a result that is a little off the true ellipsoid."""

import numpy as np
import pytest
from scipy import ndimage
from support.clinic import dice
from support.results import GRID, RADII, X, ball, is_sound, mask, result_of, slab

from mreps.segmentation.given import checked, mended
from mreps.uncertainty.verdict import Alarm, Verdict

TRUE = ball((0, 0, 0), RADII)
SPOILT = {
    "shifted": ball((0, 3, 4), RADII),
    "swollen": ndimage.distance_transform_edt(~TRUE) < 3,
    "leak": TRUE | ball((0, 0, 15), 11),
    "island": TRUE | ball((0, 30, 0), 4),
    "short": TRUE & (X < 4),
}


def own(**fields):
    return result_of(slab(), shift=(0.6, -0.5, 0.3), error_mm=0.6, **fields)


def organ(work, label, result):
    return work({"organ": mask(label)}, result, GRID, 2.0).organs["organ"]


@pytest.mark.parametrize("work", [checked, mended])
def test_a_true_label_is_good_and_is_kept_voxel_for_voxel(work):
    found = organ(work, TRUE, own())
    assert found.verdict.grade == "good" and not found.patches and is_sound(found)
    assert np.array_equal(found.surface.fill(GRID).array, TRUE)


@pytest.mark.parametrize("kind", SPOILT)
def test_a_spoilt_label_is_caught_and_left_as_it_is(kind):
    found = organ(checked, SPOILT[kind], own())
    assert found.verdict.grade != "good"
    assert found.verdict.expected_dice == pytest.approx(dice(SPOILT[kind], TRUE), abs=0.06)
    assert np.array_equal(found.surface.fill(GRID).array, SPOILT[kind])


def test_a_narrow_leak_is_caught_though_it_costs_little_dice():
    leaking = TRUE | ball((0, 0, 14), (2.5, 2.5, 12))
    assert dice(leaking, TRUE) > 0.98 and organ(checked, leaking, own()).verdict.grade == "doubtful"


def test_the_first_patch_lies_on_the_leak():
    assert organ(checked, SPOILT["leak"], own()).patches[0].centre[2] > 15


@pytest.mark.parametrize("kind", SPOILT)
def test_mending_keeps_what_is_right_of_a_label_and_is_no_worse_than_the_result(kind):
    found, alone = organ(mended, SPOILT[kind], own()), dice(own().masks(GRID)["organ"].array, TRUE)
    gain = 0 if kind in ("shifted", "swollen") else 0.007
    assert dice(found.surface.fill(GRID).array, TRUE) >= alone + gain
    assert is_sound(found) and bool(found.notes) == (kind != "island")


@pytest.mark.parametrize("work", [checked, mended])
def test_a_label_that_the_image_round_it_bears_out_is_good_though_the_result_is_wrong(work):
    astray, true = result_of(slab(), shift=(0, 6, 5), error_mm=0.6), own().organs["organ"].depth
    assert organ(checked, TRUE, astray).verdict.grade != "good"
    found = work({"organ": mask(TRUE)}, astray, GRID, 2.0, lambda *_: true).organs["organ"]
    assert found.verdict.grade == "good" and np.array_equal(found.surface.fill(GRID).array, TRUE)
    leaking = checked({"organ": mask(SPOILT["leak"])}, astray, GRID, 2.0, lambda *_: true)
    assert leaking.organs["organ"].verdict.grade != "good"


def test_a_failed_result_neither_passes_nor_overrules_a_label():
    failed = own(verdict=Verdict(0.9, alarm=Alarm("failed", "it is not there")))
    assert "cannot confirm" in organ(checked, TRUE, failed).verdict.reason
    assert np.array_equal(organ(mended, SPOILT["short"], failed).surface.fill(GRID).array, SPOILT["short"])
