import numpy as np
import pytest
from support.results import GRID, organ_of, slab

from mreps.appearance.surround import HEIGHTS, SIDES, Surround
from mreps.imaging.measures import compare_masks
from mreps.uncertainty.norms import Findings, Norms, alarm_for
from mreps.uncertainty.verdict import Alarm, Verdict, dice_lost, error_share

EDGE = np.tile(-np.sign(HEIGHTS), (len(SIDES), 1))


def findings(volume=1.0, seen=1.0, profiles=EDGE, inside=1.0):
    return Findings(3e4 * volume, seen, Surround(profiles, inside))


@pytest.mark.parametrize(
    ("verdict", "grade"),
    [
        (Verdict(0.9), "good"),
        (Verdict(0.7), "doubtful"),
        (Verdict(0.85, good_from=0.9), "doubtful"),
        (Verdict(0.95, alarm=Alarm("doubtful", "odd")), "doubtful"),
        (Verdict(0.5), "failed"),
        (Verdict(0.95, alarm=Alarm("failed", "gone")), "failed"),
    ],
)
def test_the_grade_is_the_worse_of_the_expected_dice_and_the_alarm(verdict, grade):
    assert (verdict.grade, verdict.usable) == (grade, grade != "failed")


def test_the_expected_dice_is_that_of_a_boundary_off_by_the_likely_errors():
    surface = organ_of(slab()).surface
    errors = np.ones(len(surface.vertices))
    true = compare_masks(surface.offset(errors).fill(GRID), surface.fill(GRID)).dice
    assert 1 - dice_lost(error_share(surface, errors)) == pytest.approx(true, abs=0.04)


@pytest.mark.parametrize(
    ("found", "grade", "reason"),
    [
        (findings(), None, ""),
        (findings(volume=1.4), None, ""),
        (findings(volume=0.3, seen=0.6), None, ""),
        (findings(volume=2.3), "doubtful", "2.3 times"),
        (findings(volume=0.1), "failed", "0.1 times"),
        (findings(seen=0.3), "doubtful", "field of view"),
        (findings(profiles=-EDGE), "failed", "across its boundary"),
        (findings(inside=2.5), "doubtful", "contrast agent"),
        (findings(inside=0.0), "failed", "like that of the neighbour"),
    ],
)
def test_size_place_and_inside_are_weighed_against_training(found, grade, reason):
    norms = {
        name: Norms.learn([findings(volume, inside=inside) for volume in (0.9, 0.95, 1, 1, 1.05, 1.1)])
        for name, inside in (("organ", 1.0), ("neighbour", 0.0))
    }
    alarm = alarm_for(
        "organ", {"organ": found, "neighbour": findings(inside=0.0)}, norms, ["neighbour"], 0.0, True
    )
    assert (alarm and alarm.grade) == grade
    assert not alarm or reason in alarm.reason


def test_unlike_grey_values_fail_an_organ_only_if_the_whole_scan_is_strange():
    found, norms = {"organ": findings(profiles=-EDGE)}, {"organ": Norms.learn([findings()] * 4)}
    grades = [alarm_for("organ", found, norms, [], 0.0, strange).grade for strange in (False, True)]
    assert grades == ["doubtful", "failed"]
