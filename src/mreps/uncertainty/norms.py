"""What training shows of an organ as a whole: its size, its grey values, and how well it is found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from mreps.appearance.surround import Surround, usual_profiles
from mreps.base.arrays import Array, freeze
from mreps.uncertainty.model import DoubtModel, Trial
from mreps.uncertainty.verdict import GOOD_FROM, Alarm, Verdict, dice_lost

FIRST_SIZE_SD = 0.4  # of the log volume: what is assumed before cases show it, and counts as two of them
FIRST_INSIDE_SD = 0.12  # likewise, on the networks' scale
SIZE_SDS = (2.5, 5.0)  # from which a size is doubtful, and fails
INSIDE_SDS = 3.0
# From one regression over all the real sets. Errors are long-tailed, so their mean is twice their median.
USUAL_BIAS, UNTRIED_BIAS, SECTIONS_BIAS = 0.7, 0.85, 0.45
SURPRISE, USUAL_OVERLAP = (1.3, 0.2), 0.75
DROP = (0.03, 0.05)  # the least and the most by which a good result may fall short of the usual Dice
LEAST_SEEN = 0.5  # of the boundary


@dataclass(frozen=True, eq=False)
class Findings:
    """An organ in one scan, in the prior's frame."""

    volume_mm3: float
    seen: float  # the share of its boundary that the scan shows
    surround: Surround


@dataclass(frozen=True, eq=False)
class Norms:
    log_volume: tuple[float, float]  # the mean and the SD
    inside: tuple[float, float]  # likewise
    profiles: Array  # the median of `Surround.profiles`
    resemblance: float  # of a usual case's profiles to those of the others
    bias: float = UNTRIED_BIAS  # in the log odds of lost Dice, as the trials show it
    usual_dice: float | None = None  # the median that was expected of the trials

    def __post_init__(self) -> None:
        freeze(self, "profiles", dtype=np.float32)

    @classmethod
    def learn(
        cls, cases: Sequence[Findings], trials: Sequence[Trial] = (), doubt: DoubtModel | None = None
    ) -> "Norms":
        surrounds = [case.surround for case in cases]
        sizes = _spread(np.log([case.volume_mm3 for case in cases]), FIRST_SIZE_SD)
        inside = _spread(np.array([one.inside for one in surrounds]), FIRST_INSIDE_SD)
        resemblance = float(np.median(resemblances(surrounds))) if len(cases) > 1 else 0.9
        norms = cls(sizes, inside, usual_profiles(surrounds), resemblance)
        if not (trials and doubt):
            return norms
        shares = [trial.flatness * doubt.medians(trial.features).mean() for trial in trials]
        said = np.log(shares) + [trial.surprise for trial in trials]
        true = special.logit(np.clip([1 - trial.dice for trial in trials], 0.005, 0.9))
        bias = USUAL_BIAS + float(np.median(true - said - USUAL_BIAS)) * len(trials) / (len(trials) + 1)
        return replace(norms, bias=bias, usual_dice=1 - float(special.expit(np.median(said) + bias)))

    @classmethod
    def of_sections(cls) -> "Norms":
        """For an organ that is known by a few contours alone: no size or grey value is unusual."""
        return cls((0.0, np.inf), (0.0, np.inf), np.full((1, 1), np.nan), 1.0, SECTIONS_BIAS)

    def surprise(self, found: Findings, overlap: float) -> float:
        """Return what the organ as a whole adds to the log odds of lost Dice; `overlap` is with its start."""
        unlike = np.log((1.03 - found.surround.resemblance(self.profiles)) / (1.03 - self.resemblance))
        return float(SURPRISE[0] * (USUAL_OVERLAP - overlap) + SURPRISE[1] * unlike)

    def verdict(self, error_share: float, surprise: float, alarm: Alarm | None) -> Verdict:
        usual = self.usual_dice or 0
        good_from = max(GOOD_FROM, usual - float(np.clip(0.9 * (1 - usual), *DROP)))
        return Verdict(1 - dice_lost(error_share, self.bias + surprise), good_from, alarm)

    def inside_sds(self, found: Findings, noise: float) -> float:
        return abs(found.surround.inside - self.inside[0]) / float(np.hypot(self.inside[1], noise))

    def is_unlike(self, surround: Surround) -> bool:
        """Whether the grey values across a boundary have lost half of their usual resemblance."""
        return surround.resemblance(self.profiles) < 0.55 * self.resemblance


def alarm_for(
    name: str,
    found: Mapping[str, Findings],
    norms: Mapping[str, Norms],
    touching: Sequence[str],
    noise: float,
    strange: bool,
) -> Alarm | None:
    """Return the gravest way in which an organ is unlike training.

    `noise` widens the norms of grey values. A `strange` scan is one whose alignment is unsure.
    """
    own, usual = found[name], norms[name]
    if own.seen < LEAST_SEEN:
        return Alarm("doubtful", "most of it lies outside the field of view")
    change = np.log(max(own.volume_mm3, 1e-9)) - usual.log_volume[0]
    size = abs(change) / usual.log_volume[1] * (own.seen > 0.9 or change > 0)
    sized = f"it is {np.exp(change):.2g} times its usual volume"
    if size > SIZE_SDS[1]:
        return Alarm("failed", sized)
    altered = usual.inside_sds(own, noise) > INSIDE_SDS * 0.7
    for other in touching if altered else ():
        apart = abs(usual.inside[0] - norms[other].inside[0])
        if (
            apart > 2 * usual.inside[1]
            and abs(own.surround.inside - found[other].surround.inside) < apart / 3
        ):
            return Alarm("failed", f"its inside is now like that of the {other}, so it may not be there")
    unlike, apart = usual.is_unlike(own.surround), abs(own.surround.inside - usual.inside[0])
    if unlike and usual.inside_sds(own, noise) > 1.5 * INSIDE_SDS and own.surround.edge < apart / 4:
        return Alarm("failed", "its inside is now like the tissue round it, so it may not be there")
    if unlike and usual.inside_sds(own, noise) < 2 * INSIDE_SDS:
        return Alarm(
            "failed" if strange else "doubtful",
            "the grey values across its boundary are unlike those in training",
        )
    if size > SIZE_SDS[0]:
        return Alarm("doubtful", sized)
    if usual.inside_sds(own, noise) > 1.5 * INSIDE_SDS:
        return Alarm("doubtful", "its inside is unlike that in training, as with contrast agent or metal")
    return None


def resemblances(surrounds: Sequence[Surround]) -> Array:
    """Return each case's resemblance to the others or, among many, to all."""
    whole = usual_profiles(list(surrounds))
    return np.array(
        [
            one.resemblance(
                whole if len(surrounds) > 20 else usual_profiles([*surrounds[:at], *surrounds[at + 1 :]])
            )
            for at, one in enumerate(surrounds)
        ]
    )


def _spread(values: Array, first: float) -> tuple[float, float]:
    middle = float(np.median(values))
    return middle, float(np.sqrt((np.sum((values - middle) ** 2) + 2 * first**2) / (len(values) + 1)))
