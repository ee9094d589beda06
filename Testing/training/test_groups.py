"""A gland that is in two pieces in half of its cases."""

import numpy as np
import pytest
from scipy import ndimage
from support.shapes import ball, mask_where

import mreps
from mreps.io.images.scans import write_volume


def gland(case, folder):
    rng = np.random.default_rng(case)
    host, other = rng.uniform(0.95, 1.05, (2, 3)) * [(12, 9, 7), (9, 8, 6)]
    mask = mask_where(
        lambda *p: ball(*p, host, (-10, 0, 0)) | (ball(*p, other, (18, 0, 0)) & bool(case % 2)),
        (36, 18, 15),
        1.5,
    )
    image = ndimage.gaussian_filter(100.0 * mask.array, 0.6) + rng.normal(200, 10, mask.array.shape)
    write_volume(folder / "images" / f"{case:02}.nrrd", mask.with_array(image.astype(np.int16)))
    write_volume(folder / "labels" / f"{case:02}.nrrd", mask.with_array(mask.array.astype(np.uint8)))
    return mask


def dice(inside, mask):
    return 2 * np.sum(inside & mask.array) / (inside.sum() + mask.array.sum())


def test_the_prior_is_a_mixture_and_segmenting_picks_the_group(brief_training, tmp_path):
    for case in range(10):
        gland(case, tmp_path)
    mreps.train(tmp_path / "images", tmp_path / "labels", "gland=1", out=tmp_path / "p.mprior")
    prior = mreps.load_prior(tmp_path / "p.mprior")
    shape, rng = prior.organs["gland"].shape, np.random.default_rng(0)
    assert len(shape.mean.parts) == 2 and shape.shares.tolist() == [0.5, 0.5]
    one, two = sorted(mean.volume_mm3 for mean in shape.group_means)
    assert (one, two) == pytest.approx(4 / 3 * np.pi * np.array([756, 756 + 432]), rel=0.1)
    places = [(shape.sample(rng).volume_mm3 - one) / (two - one) for _ in range(12)]
    assert set(np.round(places)) == {0, 1} and np.abs(places - np.round(places)).max() < 0.35
    for case in 20, 21:
        truth = gland(case, tmp_path / "new")
        done = mreps.segment(tmp_path / "new" / "images" / f"{case}.nrrd", prior).only.organs["gland"]
        assert dice(done.surface.fill(truth.grid).array, truth) > 0.93
        assert dice(done.stages["object"].inside(truth.grid), truth) > 0.88
