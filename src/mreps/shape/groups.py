"""Telling whether a population falls into two groups (Pizer et al., 5.2).

The best split along a leading mode is compared with the best splits of evenly spread numbers. No other
spread with one peak looks more divided than those, so a wide or skewed population raises no alarm.
"""

from dataclasses import dataclass

import numpy as np

from mreps.base.arrays import Array

LEAST_CASES = 8
LEAST_SHARE = 0.15  # a smaller group, or one of under three cases, is only outliers
MODES = 3
FALSE_ALARMS = 0.005
TRIALS = 5000


@dataclass(frozen=True, eq=False)
class Groups:
    smaller: Array  # for each case, whether it is in the smaller group
    gap_sd: float  # between the groups' means, in standard deviations within them


def two_groups(places: Array) -> Groups | None:
    """Split cases given by their places along principal axes, (cases, axes), unless chance explains it."""
    count, places = len(places), places[:, :MODES]
    if count < LEAST_CASES or not places.shape[1]:
        return None
    shares, cuts = _best_splits(places.T)
    best = int(shares.argmax())
    chance = _best_splits(np.random.default_rng(0).random((TRIALS, count)))[0]
    if shares[best] <= np.quantile(chance, 1 - FALSE_ALARMS / MODES):
        return None
    upper = places[:, best] >= cuts[best]
    gap = np.sqrt(shares[best] / max(1 - shares[best], 1e-9) / upper.var())
    return Groups(upper ^ (upper.mean() > 0.5), float(gap))


def _best_splits(rows: Array) -> tuple[Array, Array]:
    """Return each row's greatest share of variance between two groups, and where those part."""
    ordered, count = np.sort(rows, axis=1), rows.shape[1]
    least = max(3, round(LEAST_SHARE * count))
    centred, sizes = ordered - ordered.mean(axis=1, keepdims=True), np.arange(least, count - least + 1)
    between = np.cumsum(centred, axis=1)[:, sizes - 1] ** 2 / (sizes * (count - sizes))
    return between.max(axis=1) / centred.var(axis=1), ordered[
        np.arange(len(rows)), sizes[between.argmax(axis=1)]
    ]
