"""Stored numbers go on meaning what they meant. If this fails, see `Testing/write_golden.py`."""

import json
from dataclasses import replace

import numpy as np
import pytest
from write_golden import TODAY, prior_readings, readings, result_readings

from mreps.appearance import surround, view
from mreps.appearance.learned import features
from mreps.appearance.quantiles.features import all_features
from mreps.base.arrays import perpendiculars
from mreps.io.stored.prior_file import read_prior
from mreps.io.stored.results import read_result
from mreps.learning import stencil
from mreps.uncertainty import patches

WRITTEN = json.loads((TODAY / "readings.json").read_text())
USUAL, QUANTILES = 0.05, 0.5  # mm, mostly; rounding moves the quantile match by 0.2 between platforms


def changed(said):
    """Yield the parts that no longer say what they said."""
    for part, values in said:
        if list(values) != pytest.approx(WRITTEN[part], abs=QUANTILES if "quantiles" in part else USUAL):
            yield part


def of_prior(prior):
    return changed((f"prior: {part}", said) for part, said in prior_readings(prior))


def test_each_part_says_what_it_said_when_it_was_written(monkeypatch):
    monkeypatch.delattr(features.Inputs, "usual")  # a network brings its own waves and stencil
    said = readings(TODAY)
    assert said.keys() == WRITTEN.keys() and list(changed(said.items())) == []


def altered(function, change):
    return lambda *given: change(function(*given))


@pytest.mark.parametrize(
    ("target", "meaning", "part"),
    [
        (
            "learning.stencil.Filtered.of",
            altered(stencil.Filtered.of, lambda one: replace(one, values=one.values[:, [0, 2, 1, 3]].copy())),
            "match",
        ),
        ("learning.stencil.binomial", altered(stencil.binomial, lambda one: np.roll(one, 1, 0)), "match"),
        ("appearance.view.Source.squashed", altered(view.Source.squashed, np.tanh), "match"),
        ("appearance.learned.features.STAR", stencil.STAR[::-1], "match"),
        (
            "appearance.quantiles.match.all_features",
            altered(all_features, lambda own: own[::-1]),
            "quantiles",
        ),
        ("appearance.surround.SIDES", surround.SIDES[::-1], "norms"),
        ("medial.tangent.perpendiculars", altered(perpendiculars, np.negative), "chart"),
    ],
    ids=[
        "order of filters",
        "smoothing",
        "squashing",
        "normals",
        "order of features",
        "order of sides",
        "perpendiculars",
    ],
)
def test_a_changed_meaning_is_noticed(monkeypatch, target, meaning, part):
    monkeypatch.setattr(f"mreps.{target}", meaning)
    assert any(part in name for name in of_prior(read_prior(TODAY / "prior.mprior")))


@pytest.mark.parametrize("name", ["waves", "stencil"])
def test_other_waves_or_another_stencil_are_noticed(name):
    prior = read_prior(TODAY / "prior.mprior")
    learned = prior.appearance.learned
    first, own = learned.levels[0], learned.levels[0].inputs
    other = {"waves": own.waves[::-1], "stencil": replace(own.stencil, offsets=-own.stencil.offsets)}
    levels = (replace(first, inputs=replace(own, **{name: other[name]})), *learned.levels[1:])
    prior = replace(prior, appearance=replace(prior.appearance, learned=replace(learned, levels=levels)))
    assert next(of_prior(prior)) == "prior: organ, match 0"


def test_another_order_of_reasons_is_noticed(monkeypatch):
    monkeypatch.setattr(patches, "REASONS", patches.REASONS[::-1])
    assert next(changed(result_readings(read_result(TODAY / "result")))) == "result: reason 0"
