from dataclasses import replace

import numpy as np
import pytest
from support.align import reordered
from support.days import day, dice, sources

from mreps.base.errors import InputError
from mreps.segmentation.cohort import Organ, scan_digest
from mreps.segmentation.options import Options
from mreps.segmentation.segment import segment_scan
from mreps.training.build import build_prior
from mreps.training.cohort import gather
from mreps.training.update import add_cases, remove_case

pytestmark = pytest.mark.usefixtures("brief_training")


def cohort(numbers, patient=0):
    return gather(sources(numbers, patient=patient), [Organ("prostate")]).cohort


def score(prior):
    days = [day(number) for number in (7, 8, 9)]
    return np.mean(
        [
            dice(segment_scan(one.scan, prior).organs["prostate"].surface, one.masks["prostate"])
            for one in days
        ]
    )


def test_a_prior_grown_from_a_planning_scan_is_as_good_as_one_trained_at_once():
    planning = build_prior(cohort([1]))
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
