from dataclasses import replace

import numpy as np
from support.results import organ_of, slab

from mreps.uncertainty.model import DoubtModel, Signs, Trial
from mreps.uncertainty.risk import REASONS, UNLIKE, Risk


def trial(seed):
    """A case whose errors are log-logistic, and grow with the blur by another law than the usual one."""
    rng, model = np.random.default_rng(seed), slab()
    blur = np.sin(model.surface.vertices @ rng.normal(0, 0.15, 3) + rng.uniform(0, 6))
    zeros = np.zeros_like(blur)
    errors = np.exp(0.8 * blur - 0.3 + rng.logistic(0, 1 / 3, len(blur)))
    return Trial(Signs(blur, zeros, zeros, zeros, zeros, 0.0, 1.0, zeros == 0), errors)


def risk(signs):
    mesh = slab().mesh
    return DoubtModel.calibrated([trial(seed) for seed in range(8)], mesh, 2.0).risk(signs, mesh, 1.0, 1.0)


def test_calibrated_doubt_is_the_share_of_wrong_points_at_any_tolerance():
    cases = [trial(seed) for seed in range(20, 25)]
    errors, risks = np.concatenate([case.errors for case in cases]), [risk(case.signs) for case in cases]
    for tolerance in (1.5, 2.0, 3.0):
        doubt = np.concatenate([each.beyond(tolerance) for each in risks])
        for fifth in np.array_split(np.argsort(doubt), 5):
            assert abs(doubt[fifth].mean() - np.mean(errors[fifth] > tolerance)) < 0.05


def test_what_training_never_saw_is_doubted_everywhere():
    signs = trial(0).signs
    for strange in (replace(signs, interior=500.0), replace(signs, clarity=0.2)):
        assert risk(strange).beyond(2.0).min() >= 0.5
        assert UNLIKE in risk(strange).reasons


def test_a_good_result_has_no_patch():
    organ = organ_of(slab(), error_mm=0.4)
    assert organ.patches == ()
    assert not organ.flagged.any()


def test_patches_come_worst_first_with_their_place_area_and_reason():
    organ = organ_of(slab())
    x, _, z = organ.surface.vertices.T
    left, top = x > 19, z > 7.5
    organ = replace(organ, risk=Risk(np.select([left, top], [2.5, 4.0], 0.3), 4.0, np.where(left, 1, 0)))
    assert [(patch.place, patch.reason) for patch in organ.patches] == [
        ("superior", REASONS[0]),
        ("left", REASONS[1]),
    ]
    assert np.array_equal(organ.flagged, left | top)
    assert np.isclose(organ.patches[1].area_mm2, organ.surface.areas[left].sum())
    assert replace(organ, tolerance_mm=10).patches == ()
