"""Cross-validation: a case that a prior has not learned meets what a new scan meets, and is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mreps.alignment.frame import Placement
from mreps.base.errors import InputError
from mreps.imaging.measures import vertex_errors
from mreps.imaging.volume import Volume
from mreps.learning.lattice import around, within
from mreps.learning.stencil import REACH
from mreps.segmentation.cohort import Sample
from mreps.segmentation.finishing import Finished
from mreps.segmentation.options import Options
from mreps.segmentation.placed import Placed
from mreps.segmentation.prior import Prior
from mreps.uncertainty.model import TRIAL_VERTICES, Trial
from mreps.uncertainty.norms import Findings

ODD, PLAIN = 0.7, 0.85  # shares of the usual resemblance
SURE = 0.85  # the expected Dice from which the prior may contradict a label
NOT_THE_ORGAN = 0.55  # Dice with what the prior finds, below which an unusual label is not believed
ELSEWHERE = 0.1  # and below which none is: a neighbour can look much like the organ


@dataclass(frozen=True, eq=False)
class Tried:
    trials: dict[str, Trial]  # by organ
    plain: tuple[str, ...] = ()  # the organs that the image showed well, and as the other scans do

    def fault(self, prior: Prior, labels: Mapping[str, Findings]) -> str | None:
        """Return why the case's labels cannot be learned, if one misses a plain organ and looks unlike it."""
        for name, trial in self.trials.items():
            if name in self.plain and (
                trial.dice < ELSEWHERE
                or (trial.dice < NOT_THE_ORGAN and _likeness(prior, name, labels[name]) < ODD)
            ):
                return (
                    f"Its {name} label does not lie on the organ that the other scans show (Dice "
                    f"{trial.dice:.2f}). Check whether it is shifted or swapped; "
                    "to learn it anyway, choose --keep-labels."
                )
        return None


def _likeness(prior: Prior, name: str, organ: Findings) -> float:
    norms = prior.organs[name].norms
    return organ.surround.resemblance(norms.profiles) / max(norms.resemblance, 0.1)


def placed_on(sample: Sample, prior: Prior, options: Options = Options()) -> Placed:  # noqa: B008 (it is frozen)
    """Place a prior on a case by the image alone. A template has done that when the case was gathered."""
    placement = Placement(sample.prior_to_scan, 1.0, prior.frame.one_patient)
    if prior.frame.method == "localiser":
        placement = prior.frame.place(replace(sample.overview, modality=None))
    margin = (REACH + 10) * prior.appearance.learned.levels[0].spacing_mm
    return Placed.of(sample.restored(margin, prior.appearance.spacing_mm), prior, placement, options)


def tried(sample: Sample, prior: Prior) -> Tried:
    names, trials = [name for name in sample.labels if name in prior.organs], {}
    try:
        placed = placed_on(sample, prior)
        found = placed.finished(names, {}, {})
    except InputError:
        return Tried({})
    for name, one in found.items():
        trials[name] = trial_of(one, sample.labels[name].mask, sample.digest, prior.appearance.spacing_mm)
    good = (
        name
        for name, organ in placed.result(found).organs.items()
        if organ.verdict.grade == "good" and organ.verdict.expected_dice > SURE
    )
    return Tried(trials, tuple(name for name in good if _likeness(prior, name, found[name].findings) > PLAIN))


def trial_of(found: Finished, truth: Volume, digest: str, spacing_mm: float) -> Trial:
    surface = found.organ.surface
    reached = np.cumsum(surface.areas)
    some = np.searchsorted(reached, (np.arange(TRIAL_VERTICES) + 0.5) / TRIAL_VERTICES * reached[-1])
    grid = around(truth.grid, np.vstack([truth.grid.corners, surface.vertices]))
    inside = surface.fill(grid).array
    shared = inside[within(grid, truth.grid, 0)] & truth.array
    dice = 2 * shared.sum() / (inside.sum() + truth.array.sum())
    flatness = reached[-1] * spacing_mm / (2 * surface.volume_mm3)
    return Trial(
        digest,
        found.features[some],
        vertex_errors(surface, truth)[some] / spacing_mm,
        float(flatness),
        float(dice),
    )
