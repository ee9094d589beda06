"""The quantile match, on ellipsoids in scans whose every value is known."""

import numpy as np
import pytest
from scipy import ndimage
from support.stored import stored_again

from mreps.appearance.example import Example
from mreps.appearance.quantiles.density import Density
from mreps.appearance.quantiles.features import all_features, channel_features
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.appearance.quantiles.regions import BINS, QUANTILES, Rays, described
from mreps.appearance.quantiles.side import CLUSTERS
from mreps.appearance.view import Source
from mreps.fitting.seed import ellipsoid
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.medial.figure import Figure

GRID = Grid.spanning(np.array([-34.0, -28, -24]), np.array([34.0, 28, 24]), 1.0)
X, Y, Z = np.moveaxis(GRID.world(np.moveaxis(np.indices(GRID.shape), 0, -1)), -1, 0)
AXES = np.array([20.0, 14, 10])
SLAB = ellipsoid(Figure("slab", 6, 4), AXES)
TUBE = ellipsoid(Figure("tube", 7, 8), np.array([20.0, 10, 10]))


def example(seed=0, *, model=SLAB, inside=40.0, outside=-60.0, grid=GRID):
    mask = model.surface.fill(GRID)
    values = ndimage.gaussian_filter(np.where(mask.array, inside, outside), 0.5)
    image = Volume(values + np.random.default_rng(seed).normal(0, 10, GRID.shape), GRID.index_to_world)
    source = Source(Scan((image.resampled(grid),)), True)
    return Example(source, mask, model)


def view_of(case):
    return case.source.view(case.model.tips, 12, 1.0)


def seen_from(match, case, model):
    """Return how far the evidence lies outside the case's true boundary, and its trust."""
    found = match.boundary(view_of(case), model, 2.5)
    return case.model.surface.heights(found.points)[0], found.trust


@pytest.fixture(scope="module")
def match():
    return QuantileMatch.learn([example(seed) for seed in range(5)], 1.0)


def test_quantiles_are_the_means_of_equal_shares_of_the_sorted_values():
    rng = np.random.default_rng(0)
    levels = np.sort(rng.normal(0, 50, BINS))
    counts = rng.multinomial(10 * QUANTILES, np.r_[0, np.ones(BINS - 2), 0] / (BINS - 2))
    found = described(np.stack([counts, counts * levels])[:, None].astype(float))[0]
    assert found[:-2] == pytest.approx(levels.repeat(counts).reshape(QUANTILES, -1).mean(axis=1))


def test_gas_and_bone_are_counted_apart_from_the_quantiles():
    case = example(outside=np.where(X > 8, -1000, np.where(X < -8, 900, -60.0)))
    rays = Rays(view_of(case), SLAB)
    outside = described(*rays.histograms(channel_features(rays.view)[0], rays.weights))[1, :, 0]
    x = SLAB.tips[:, 0]
    assert outside[x > 14, -2].min() > 0.7 > 0.01 > outside[x < 0, -2].max()
    assert outside[x < -14, -1].min() > 0.7 > 0.01 > outside[x > 0, -1].max()
    assert -224.01 < outside[:, :-2].min() < outside[:, :-2].max() < 176.01


def test_samples_near_the_boundary_weigh_most():
    rays = Rays(view_of(example()), SLAB)
    heights = SLAB.surface.heights(rays.view.grid.world(np.argwhere(rays.view.values[0] < np.inf)))[0]
    feature = all_features(rays.view)[1]
    feature = type(feature)(feature.image.with_array(heights.reshape(rays.view.grid.shape)))
    outside = described(*rays.histograms(feature, rays.weights))[1, :, 0, :-2]
    assert np.median(outside.mean(axis=1)) == pytest.approx(
        0.87, abs=0.08
    )  # a half-normal of 1.2, cut at 2.4


def test_the_distance_to_bone_is_a_feature_of_ct():
    view = view_of(example(outside=np.where(X > 24, 900, -60.0)))
    found = all_features(view)[-1].image.sample(np.array([[21.0, 0, 0], [27, 0, 0], [0, 0, 0]]))
    assert found == pytest.approx([3.5, 0, 6], abs=2)  # it is found on every second voxel


def test_terms_are_standard_on_the_regions_as_fitted_though_the_modes_are_label_corrected():
    rng = np.random.default_rng(0)
    corrected = rng.normal(0, [9, 5, 3, *[1] * 9, 0.1, 0.2], (4000, 14))
    actual = corrected + rng.normal(0, [*[2] * 12, 0, 0], corrected.shape)
    density = Density.of(np.zeros((1, 14)), np.cov(corrected.T)[None], np.cov(actual.T)[None], 3)
    scores = density.products(actual[None], actual[None])[0] - np.sqrt(density.freedom / 2)
    assert np.abs(density.modes[0, :3]) == pytest.approx(np.eye(3), abs=0.05)
    assert scores.mean(axis=0) == pytest.approx(0, abs=0.01)
    assert scores.std(axis=0) == pytest.approx(1, abs=0.15)


def test_a_change_along_the_modes_has_no_residual_however_small_its_variance():
    modes = np.linalg.qr(np.random.default_rng(0).standard_normal((20, QUANTILES, 3)))[0]
    density = Density(np.zeros((20, QUANTILES + 2)), modes, np.tile([900, 1, 1, 1e-6, 1, 1], (20, 1)))
    change = np.pad(30 * modes[:, None, :, 0], ((0, 0), (0, 0), (0, 2)))
    assert density.products(change, change)[:, 0, 0] == pytest.approx(1 / np.sqrt(8), abs=1e-3)


@pytest.mark.parametrize("model", [SLAB, TUBE], ids=["slab", "tube"])
@pytest.mark.parametrize("regions", ["global", "clustered", "local"])
def test_one_case_is_enough_to_find_a_shifted_boundary(model, regions):
    match = QuantileMatch.learn([example(model=model)], 1.0, regions=regions)
    start = model.transformed(affine(shift=np.array([1.5, -2, 1])))
    errors, trust = seen_from(match, example(9, model=model), start)
    assert np.abs(errors).mean() < 0.4
    assert np.median(trust) > 0.15


def test_local_and_clustered_regions_beat_a_global_one_where_the_surroundings_differ():
    cases = [example(seed, outside=np.where(Y > 0, 120, -40.0)) for seed in range(4)]
    start = SLAB.transformed(affine(np.eye(3) * 0.85))
    local, clustered, whole = (
        np.abs(seen_from(QuantileMatch.learn(cases[1:], 1.0, regions=choice), cases[0], start)[0]).mean()
        for choice in ("local", "clustered", "global")
    )
    assert max(local, clustered) < 0.7 * whole


def test_patches_are_clustered_by_their_tissue_wherever_they_lie():
    cases = [example(seed, outside=np.where(np.abs(X) > 10, 120, -40.0)) for seed in range(2)]
    means, x = QuantileMatch.learn(cases, 1.0).features[0].sides[1].density.mean, SLAB.tips[:, 0]
    clusters = np.unique(means, axis=0, return_inverse=True)[1]
    assert clusters.max() < CLUSTERS and set(clusters[x > 15]) & set(clusters[x < -15])
    assert means[np.abs(x) > 15, 6] == pytest.approx(120, abs=25)
    assert means[np.abs(x) < 5, 6] == pytest.approx(-40, abs=25)


def test_regions_slide_after_a_neighbour_that_has_moved(monkeypatch):
    cases = [example(seed, outside=np.where(X > 0, 150, -60.0)) for seed in range(3)]
    moved, x = example(9, outside=np.where(X > 5, 150, -60.0)), SLAB.surface.vertices[:, 0]
    errors = []
    for sliding in True, False:
        monkeypatch.setattr(QuantileMatch, "sliding", sliding)
        errors.append(np.abs(seen_from(QuantileMatch.learn(cases, 1.0), moved, SLAB)[0])[np.abs(x - 2) < 4])
    assert errors[0].mean() < 0.7 * errors[1].mean()


def test_a_side_without_contrast_has_little_trust():
    cases = [example(seed, outside=np.where(Y > 0, 40, -60.0)) for seed in range(6)]
    trust, y = seen_from(QuantileMatch.learn(cases[1:], 1.0), cases[0], SLAB)[1], SLAB.surface.vertices[:, 1]
    assert np.median(trust[y > 8]) < 0.25 * np.median(trust[y < -8])


def test_what_is_off_the_scan_has_no_say_in_training_or_in_use():
    half = GRID.cropped((slice(0, 34), slice(0, GRID.shape[1]), slice(0, GRID.shape[2])))
    match = QuantileMatch.learn([example(0), example(1, grid=half)], 1.0)
    off, cut = SLAB.surface.vertices[:, 0] > 10, example(2, grid=half)
    assert np.abs(seen_from(match, example(2), SLAB)[0][off]).mean() < 0.3
    assert seen_from(match, cut, SLAB)[1][off].max() < 0.01
    away = SLAB.transformed(affine(shift=np.array([90.0, 0, 0])))
    assert match.evaluate(cut.source, away, 2.0) is None


def test_curves_rise_to_each_regions_own_value(match):
    curves = match.curves()
    assert list(curves) == ["interior", "exterior"]
    assert curves["interior"][0][-2] == pytest.approx(40, abs=5)
    assert curves["exterior"][0][1] == pytest.approx(-60, abs=5)
    assert all((np.diff(mean) > 0).all() and (sd > 0).all() for mean, sd in curves.values())


def test_variation_borrowed_from_another_grid_gives_way_to_own_cases():
    lender = QuantileMatch.learn(
        [example(n, model=TUBE, outside=-60.0 + 30 * (n - 2)) for n in range(5)], 1.0
    )
    own = [example(seed) for seed in range(8)]
    alone, first, later = (
        QuantileMatch.learn(own[:count], 1.0, pool=pool).curves()["exterior"]
        for count, pool in ((1, []), (1, [lender]), (8, [lender]))
    )
    assert first[0] == pytest.approx(alone[0])
    assert first[1].mean() > 2 * alone[1].mean()
    assert later[1].mean() < 0.5 * first[1].mean()


def test_a_flat_image_gives_finite_evidence_with_no_trust():
    flat = Source(Scan((Volume(np.zeros(GRID.shape), GRID.index_to_world),)), True)
    case = Example(flat, SLAB.surface.fill(GRID), SLAB)
    errors, trust = seen_from(QuantileMatch.learn([case], 1.0), case, SLAB)
    assert np.abs(errors).max() < 0.1
    assert trust.max() < 0.01


def test_a_stored_match_gives_the_same_boundary(match):
    view = view_of(example(9))
    restored = stored_again(match)
    assert np.array_equal(restored.boundary(view, SLAB, 2.0).points, match.boundary(view, SLAB, 2.0).points)
