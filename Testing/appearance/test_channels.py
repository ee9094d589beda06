"""Both matches gain from texture and from a second channel. Run with -s for the figures."""

from functools import partial

import numpy as np
import pytest

from mreps.imaging.measures import compare_masks
from mreps.imaging.volume import Scan
from mreps.phantoms.subtle import second_channel_organ, textured_organ
from mreps.segmentation.cohort import Organ
from mreps.segmentation.options import Options
from mreps.segmentation.segment import segment_scan
from mreps.training.build import build_prior
from mreps.training.cases import Case
from mreps.training.cohort import gather


def case(phantom, channels, number):
    made = phantom(number)
    return Case(Scan(made.scan.channels[:channels], "mr"), made.masks)


def overlaps(phantom, channels):
    """Return the mean Dice of three new cases, by match, after training on five."""
    prior = build_prior(
        gather([partial(case, phantom, channels, n) for n in range(5)], [Organ("organ")]).cohort
    )
    found = {"quantiles": [], "learned": []}
    for new in (case(phantom, channels, number) for number in range(5, 8)):
        for match, scores in found.items():
            result = segment_scan(new.scan, prior, options=Options(match=match))
            scores.append(compare_masks(result.masks(new.scan.grid)["organ"], new.masks["organ"]).dice)
    means = {match: float(np.mean(scores)) for match, scores in found.items()}
    print(phantom.__name__, channels, means)
    return means


@pytest.fixture
def short_training(brief_training, monkeypatch):
    monkeypatch.setattr("mreps.training.networks.STEPS", 500)


def test_both_matches_find_an_organ_by_its_texture_or_in_a_second_channel(short_training):
    unseen = overlaps(second_channel_organ, 1)  # the same head and kind of organ, which leaves no trace
    second, texture = overlaps(second_channel_organ, 2), overlaps(textured_organ, 1)
    for match in unseen:
        assert second[match] > max(unseen[match] + 0.1, 0.9)
        assert texture[match] > max(unseen[match] + 0.05, 0.85)
