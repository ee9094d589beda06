from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.align import reordered
from support.days import case, day, dice, sources

from mreps.base.errors import InputError
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.options import Options
from mreps.segmentation.segment import segment_scan
from mreps.training.build import build_prior
from mreps.training.cohort import gather
from mreps.training.framing import without_cases
from mreps.training.update import add_cases, remove_case

pytestmark = pytest.mark.usefixtures("brief_training")


def cohort(numbers, patient=0):
    return gather(sources(numbers, patient=patient), [Organ("prostate")]).cohort


@cache
def planning_prior():
    return build_prior(cohort([1]))


def score(prior):
    days = [day(number) for number in (7, 8, 9)]
    return np.mean(
        [
            dice(segment_scan(one.scan, prior).organs["prostate"].surface, one.masks["prostate"])
            for one in days
        ]
    )


def test_a_prior_grown_from_a_planning_scan_is_as_good_as_one_trained_at_once():
    planning = planning_prior()
    assert score(planning) > 0.88
    grown = add_cases(add_cases(planning, sources([2])), sources([3]))
    assert len(grown.organs["prostate"].trials) == 2
    assert score(grown) > score(build_prior(cohort([1, 2, 3]))) - 0.01
    assert add_cases(grown, sources([2])) is grown
    left = remove_case(grown, day(2).scan).cohort.samples
    assert [sample.digest for sample in left] == [scan_digest(day(number).scan) for number in (1, 3)]


def test_another_patient_is_refused_unless_asked_for_and_lends_only_variation(phantom_prior):
    own = build_prior(cohort([1], patient=1), pool=[phantom_prior])
    assert len(own.organs["prostate"].shape.variances) == 3
    assert np.allclose(own.organs["prostate"].shape.mean.tips, own.cohort.samples[0].model("prostate").tips)
    assert add_cases(own, sources([2], patient=1)).organs["prostate"].pool
    with pytest.raises(InputError, match="one patient's"):
        segment_scan(day(5).scan, own)
    with pytest.raises(InputError, match="one patient's"):
        add_cases(own, sources([5]))
    assert "prostate" in segment_scan(day(5).scan, own, options=Options(other_patient=True)).organs


def test_a_single_day_has_no_variation_to_lend(phantom_prior):
    single = replace(
        phantom_prior, cohort=replace(phantom_prior.cohort, samples=phantom_prior.cohort.samples[:1])
    )
    with pytest.raises(InputError, match="two or more days"):
        build_prior(phantom_prior.cohort, pool=[single])


def test_a_scan_is_known_again_in_another_axis_order_and_number_type():
    scan = day(1).scan
    image = reordered(scan.image, (2, 0, 1), (True, False, True))
    assert scan_digest(replace(scan, channels=(image.with_array(image.array.astype(float)),))) == scan_digest(
        scan
    )
    assert scan_digest(day(2).scan) != scan_digest(scan)


def test_a_scan_that_is_taken_out_leaves_no_trace_in_the_alignment():
    clean = case(1, ["prostate"])
    marked = np.array(clean.scan.image.array)
    marked[clean.scan.grid.box(np.array([[-45.0, -70, -20], [45, -55, 20]]))] = (
        900  # in the fat, at the front
    )
    first = replace(clean, scan=replace(clean.scan, channels=(clean.scan.image.with_array(marked),)))
    both = add_cases(build_prior(gather([lambda: first], [Organ("prostate")]).cohort), sources([2]))

    def mark_in(prior):
        overview = prior.frame.atlas.anatomy.overview
        return overview.sample(np.array([[0.0, -62, 0]]), order=0)[0] > 0.4

    assert remove_case(both, 1).frame.atlas is both.frame.atlas
    left = remove_case(both, 0)
    assert (mark_in(both), mark_in(left)) == (True, False)
    assert score(left) > 0.88
    with pytest.raises(InputError):
        segment_scan(day(5, patient=1).scan, left)


def test_a_scan_that_is_taken_out_leaves_no_score_and_no_frame_of_reference():
    cases = [
        replace(one := case(n, ["prostate"]), scan=replace(one.scan, frame=f"day {n}")) for n in (1, 2, 3)
    ]
    whole = gather([lambda one=one: one for one in cases], [Organ("prostate")]).cohort
    left, digests = without_cases(whole, [1]).frame, [sample.digest for sample in whole.samples]
    assert (set(whole.frame.scores), len(whole.frame.references)) == (set(digests), 3)
    assert set(left.scores) == set(left.pictured) == {digests[0], digests[2]}
    assert set(left.references) == {"day 1", "day 3"}


def test_a_scan_that_is_given_twice_is_learned_once():
    gathered = gather(sources([1, 2, 1]), [Organ("prostate")])
    assert gathered.kept == (0, 1) and "learned once" in gathered.notes[2][0]


def test_taking_out_another_patients_scan_makes_the_prior_one_patients_again():
    mixed = add_cases(planning_prior(), sources([2], patient=1), other_patient=True)
    assert not mixed.frame.one_patient
    assert not without_cases(mixed.cohort, [0]).frame.one_patient
    with pytest.raises(InputError, match="one patient's"):
        segment_scan(day(5, patient=1).scan, remove_case(mixed, 1))
