"""Labels that are not on their organs are named and left out."""

from dataclasses import replace

import numpy as np
import pytest
from support.days import case, sources

from mreps.imaging.transforms import affine
from mreps.segmentation.cohort import Organ
from mreps.training.build import build_prior
from mreps.training.cohort import gather
from mreps.training.update import RejectedCase, add_cases

pytestmark = pytest.mark.usefixtures("brief_training")


def shifted(number, organs):
    true = case(number, organs)
    aside = true.masks["prostate"].transformed(affine(shift=np.array([27.0, 0, 0])))
    return replace(true, masks=true.masks | {"prostate": aside})


def swapped(number, organs):
    true = case(number, organs)
    return replace(
        true, masks=true.masks | {"prostate": true.masks["bladder"], "bladder": true.masks["prostate"]}
    )


@pytest.mark.parametrize("spoilt", [shifted, swapped])
def test_a_new_case_with_wrong_labels_is_refused(phantom_prior, spoilt):
    with pytest.raises(RejectedCase, match=f"label is {spoilt.__name__}") as refusal:
        add_cases(phantom_prior, [lambda: spoilt(5, list(phantom_prior.organs))])
    assert refusal.value.place == 0


def test_training_leaves_out_a_shifted_label_and_no_other():
    given = [*sources([1, 2]), lambda: shifted(3, ["prostate"]), *sources([4, 5, 6])]
    cohort, heard = gather(given, [Organ("prostate")]).cohort, {}
    prior = build_prior(cohort, rejected=heard.__setitem__)
    assert list(heard) == [2] and "prostate label" in heard[2]
    assert len(prior.cohort.samples) == 5 and cohort.samples[2].digest not in prior.frame.scores
