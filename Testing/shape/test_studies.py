import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support.results import RADII, slab, tube

from mreps.base.errors import InputError
from mreps.fitting.population import fit_population
from mreps.imaging.transforms import affine
from mreps.medial.legality import is_legal
from mreps.phantoms.ellipsoids import Ellipsoid
from mreps.shape.groups import two_groups
from mreps.shape.studies import Study, groups_note, measures


def stretched(lengths, widths):
    """Slabs that vary in two ways, each in a pose of its own."""
    turns = Rotation.random(len(lengths), random_state=0).as_matrix()
    return [
        slab().transformed(affine(turn @ np.diag([1 + length, 1 + width, 1]), 50 * turn[0]))
        for length, width, turn in zip(lengths, widths, turns, strict=True)
    ]


def test_volume_and_thickness_of_plain_shapes():
    assert measures(slab())["volume_ml"] == pytest.approx(4 / 3 * np.pi * np.prod(RADII) / 1000, rel=0.02)
    assert measures(slab())["greatest_thickness_mm"] == pytest.approx(18, abs=1)
    assert measures(tube())["thickness_mm"] == pytest.approx(14, abs=1)


def test_a_population_with_two_modes_needs_two():
    rng = np.random.default_rng(0)
    lengths = rng.normal(0, 0.12, 14)
    study = Study.of(stretched(lengths, rng.normal(0, 0.06, 14)))
    one, two = study.mode_rows()[:2]
    assert one["compactness"] < 0.97 < two["compactness"]
    assert two["generalisation_mm"] < 0.25 * one["generalisation_mm"]
    assert 0 < one["specificity_mm"] < two["specificity_mm"] < 1
    scores = [row["mode_1"] for row in study.case_rows()]
    assert abs(np.corrcoef(scores, lengths)[0, 1]) > 0.98 and np.std(scores, ddof=1) == pytest.approx(
        1, abs=0.01
    )
    assert all(is_legal(study.shape.sample(rng)) for _ in range(5))
    assert study.groups() is None


def test_generalisation_leaves_the_case_out():
    first, second = stretched([0, 0.2], [0, 0])
    study = Study.of([first, second])
    apart = np.linalg.norm(study.models[0].tips - study.models[1].tips, axis=1).mean()
    assert study.generalisation_mm() == pytest.approx([apart], rel=0.01)


def test_one_case_has_measures_and_no_modes():
    study = Study.of([slab()])
    assert study.case_rows() == [pytest.approx(measures(slab()))] and study.mode_rows() == []
    with pytest.raises(InputError, match="one figure"):
        Study.of([slab(), tube()])


@pytest.mark.parametrize("draw", ["standard_normal", "random", "standard_exponential"])
@pytest.mark.parametrize("count", [10, 40])
def test_one_peak_raises_hardly_any_alarm(draw, count):
    samples = getattr(np.random.default_rng(1), draw)((60, count, 3))
    assert sum(two_groups(places) is not None for places in samples) <= 1


def test_two_outliers_are_no_group_but_a_fifth_of_the_cases_is():
    noise, cases = np.random.default_rng(0).standard_normal((40, 3)), np.arange(40)[:, None]
    assert two_groups(noise + (cases < 2) * [12, 0, 0]) is None
    found = two_groups(noise + (cases < 8) * [0, 12, 0])
    assert np.array_equal(np.flatnonzero(found.smaller), np.arange(8))
    assert found.gap_sd == pytest.approx(12, rel=0.25)


def test_two_groups_of_fitted_ellipsoids_are_found():
    rng = np.random.default_rng(0)
    shapes = [Ellipsoid(bend + rng.normal(0, 5), rng.normal(0, 5)) for bend in [0] * 7 + [70] * 5]
    models = [fit.model for fit in fit_population([shape.mask(0.5) for shape in shapes])]
    assert np.array_equal(np.flatnonzero(Study.of(models).groups().smaller), np.arange(7, 12))
    assert "two groups, of 7 and 5 cases" in groups_note(models, "ellipsoid")
