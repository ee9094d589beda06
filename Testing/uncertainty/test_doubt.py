from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support.results import organ_of, slab

from mreps.uncertainty.model import USUAL_WEIGHTS, DoubtModel, Trial
from mreps.uncertainty.risk import REASONS, Risk
from mreps.uncertainty.verdict import Verdict


def trial(seed):
    """A case whose errors are log-logistic, and grow with the first feature by another law than the usual."""
    rng, features = np.random.default_rng(seed), np.zeros((1500, len(USUAL_WEIGHTS)))
    features[:, 0], features[:, -1] = np.sin(rng.uniform(0, 7, len(features))), 1
    errors = np.exp(0.8 * features[:, 0] - 0.3 + rng.logistic(0, 1 / 3, len(features)))
    return Trial(str(seed), features, errors, 0.1, 0.9)


def test_calibrated_doubt_is_the_share_of_wrong_points_at_any_tolerance():
    model, cases = DoubtModel.calibrated([trial(seed) for seed in range(8)], 2.0), [trial(20), trial(21)]
    errors, risks = (
        np.concatenate([case.errors for case in cases]),
        [model.risk(case.features, 1.0) for case in cases],
    )
    for tolerance in (1.5, 2.0, 3.0):
        doubt = np.concatenate([each.beyond(tolerance) for each in risks])
        for fifth in np.array_split(np.argsort(doubt), 5):
            assert abs(doubt[fifth].mean() - np.mean(errors[fifth] > tolerance)) < 0.05


def test_a_good_result_has_no_patch():
    organ = organ_of(slab(), error_mm=0.4)
    assert organ.patches == ()
    assert not organ.flagged.any()


def test_patches_come_worst_first_with_their_place_area_and_reason():
    organ = organ_of(slab())
    x, _, z = organ.surface.vertices.T
    left, top = x > 20, z > 8.5
    organ = replace(organ, risk=Risk(np.select([left, top], [2.5, 4.0], 0.3), 4.0, np.where(left, 1, 0), 1.5))
    assert [(patch.place, patch.reason) for patch in organ.patches] == [
        ("superior", REASONS[0]),
        ("left", REASONS[1]),
    ]
    assert np.array_equal(organ.flagged, left | top)
    assert np.isclose(organ.patches[1].area_mm2, organ.surface.areas[left].sum())
    assert replace(organ, tolerance_mm=20).patches == ()


@given(st.integers(0, 999), st.floats(1, 20))
def test_patches_are_few_small_and_apart_however_much_is_in_doubt(seed, size_mm):
    wave = np.random.default_rng(seed).normal(0, 0.2, 3)
    organ = organ_of(slab(), error_mm=lambda vertices: size_mm * np.exp(np.sin(vertices @ wave)))
    assert 1 <= len(organ.patches) <= 8
    assert max(patch.area_mm2 for patch in organ.patches) <= organ.surface.areas.sum() / 20
    assert sum(len(patch.vertices) for patch in organ.patches) == organ.flagged.sum()


def test_a_doubtful_organ_has_its_worst_places_listed_though_none_stands_out():
    organ = organ_of(slab(), error_mm=lambda vertices: 1 + vertices[:, 0] / 60)
    assert not organ.patches
    assert replace(organ, verdict=Verdict(0.7)).patches[0].centre[0] > 15
