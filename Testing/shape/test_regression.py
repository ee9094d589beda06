import numpy as np
import pytest
from scipy import stats

from mreps.base.errors import InputError
from mreps.shape.regression import Design, p_values


def p_of(design, term, measures):
    explained = np.concatenate(list(design.explained(term, measures, np.random.default_rng(0))))
    return [p_values(column[0], column) for column in explained.T]


def test_on_normal_data_permutations_agree_with_the_t_test_and_anova():
    measures = np.random.default_rng(0).normal(size=(30, 5)) + np.repeat([0, 0.2, 0.6], 10)[:, None]
    two, three = Design.of({"group": ["b"] * 20 + ["a"] * 10}), Design.of({"site": list("xyz" * 10)})
    assert p_of(two, two.terms[0], measures) == pytest.approx(
        stats.ttest_ind(measures[:20], measures[20:]).pvalue, abs=0.025
    )
    assert p_of(three, three.terms[0], measures) == pytest.approx(
        stats.f_oneway(*(measures[k::3] for k in range(3))).pvalue, abs=0.025
    )
    assert two.terms[0].contrast == "b minus a"
    assert two.effects(two.terms[0], measures) == pytest.approx(measures[:20].mean(0) - measures[20:].mean(0))
    means = [measures[k::3].mean(axis=0) for k in range(3)]
    assert three.effects(three.terms[0], measures) == pytest.approx(np.ptp(means, axis=0))


def test_what_age_explains_is_not_laid_on_an_older_group():
    rng, groups = np.random.default_rng(1), ["old"] * 15 + ["young"] * 15
    ages = np.repeat([70, 55], 15) + rng.normal(0, 8, 30)
    measures = 0.5 * ages[:, None] + rng.normal(size=(30, 400))
    alone, both = Design.of({"group": groups}), Design.of({"group": groups, "age": ages.tolist()})
    assert max(p_of(alone, alone.terms[0], measures)) < 0.01
    assert np.mean(np.array(p_of(both, both.terms[0], measures)) <= 0.05) == pytest.approx(0.05, abs=0.025)
    assert both.effects(both.terms[1], measures).mean() == pytest.approx(0.5, abs=0.01)


def test_a_measure_that_never_changes_shows_nothing():
    design = Design.of({"group": list("ab" * 4)})
    assert p_of(design, design.terms[0], np.tile([0.0, 7.3], (8, 1)))[0] == 1


@pytest.mark.parametrize(
    ("covariates", "words"),
    [
        ({"group": ["a"] * 8}, "same group"),
        ({"group": [*"aaaabbb", "B."]}, "Only one case has the group B."),
        ({"group": list("aabb")}, "needs 5 cases"),
        (
            {"sex": list("fm" * 4), "group": list("aaaabbbb"), "dose": [0.0] * 4 + [2.0] * 4},
            "s group, dose are",
        ),
    ],
)
def test_a_design_that_cannot_be_tested_is_refused(covariates, words):
    with pytest.raises(InputError, match=words):
        Design.of(covariates)
