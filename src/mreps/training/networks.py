"""Training a prior's networks: the localiser and each level of the learned match, side by side."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mreps.alignment.localiser import Localiser
from mreps.alignment.poses import are_turned
from mreps.appearance.learned.match import LearnedMatch, Level
from mreps.appearance.learned.training import Plan, train_level
from mreps.appearance.tissues.correction import Tissues
from mreps.base.arrays import Array
from mreps.base.executor import Executor
from mreps.base.progress import Progress, tracked
from mreps.imaging.depths import ball_radius
from mreps.learning.stencil import REACH
from mreps.medial.mrep import MRep
from mreps.segmentation.cohort import Cohort
from mreps.training.examples import labelled, mirror_of

STEPS = 2600  # of each level, for one organ from fifteen cases
LOCALISER_STEPS = 2400
EFFORT = (0.6, 2.0)  # the least and the most that the number of cases makes of those


@dataclass(frozen=True, eq=False)
class Networks:
    learned: LearnedMatch
    localiser: Localiser | None


@dataclass(frozen=True)
class Spell:
    """A part of the whole training."""

    share: float  # of the steps
    rates: tuple[float, float]  # the shares of the learning rate with which it begins and ends


WHOLE, FIRST, SECOND = Spell(1.0, (1, 0)), Spell(0.4, (1, 0.05)), Spell(0.6, (0.7, 0))


def trained(
    networks: Networks,
    cohort: Cohort,
    means: dict[str, MRep],
    tissues: Tissues,
    spell: Spell,
    executor: Executor,
    progress: Progress,
) -> Networks:
    """Train each network on from where it stands."""
    learned, localiser = networks.learned, networks.localiser
    effort = spell.share * np.clip(np.sqrt(len(cohort.samples) / 15), *EFFORT)
    steps = round(STEPS * effort * np.sqrt(len(means)))
    jobs: list[Plan | tuple[Localiser, int, Spell]] = [
        Plan(learned, number, means, steps, spell.rates, cohort.frame.one_patient or len(cohort.samples) == 1)
        for number in reversed(range(len(learned.levels)))
    ]
    if cohort.frame.method == "localiser" or (cohort.frame.one_patient and cohort.frame.align == "auto"):
        turned = are_turned([one.prior_to_scan for one in cohort.samples])
        localiser = replace(localiser or _localiser(cohort, means), turned=turned)
        jobs.append(
            (
                localiser,
                round(
                    LOCALISER_STEPS
                    * (0.5 * spell.share if cohort.frame.one_patient else effort)
                    * len(means) ** 0.25
                ),
                spell,
            )
        )
    work = executor.map(partial(_train, cohort=cohort, tissues=tissues), jobs)
    done = list(tracked(work, len(jobs), progress, "Learning the appearance"))
    levels = tuple(one for one in reversed(done) if isinstance(one, Level))
    return Networks(replace(learned, levels=levels), done[-1] if isinstance(done[-1], Localiser) else None)


def _train(job: Plan | tuple[Localiser, int, Spell], cohort: Cohort, tissues: Tissues) -> Level | Localiser:
    if not isinstance(job, Plan):
        localiser, steps, spell = job
        return localiser.trained(
            [one.overview.transformed(one.scan_to_prior) for one in cohort.samples],
            [{name: _points(one.model(name)) for name in one.labels} for one in cohort.samples],
            steps,
            spell.rates,
        )
    level, mirror = job.match.levels[job.number], mirror_of(cohort, job.means)
    margin = (REACH + 10) * level.spacing_mm if level.coarser_mm is None else 0.5 * REACH * level.spacing_mm
    finest = level.spacing_mm * (1 if level is job.match.levels[-1] else 0.45)
    sides = (None, mirror) if mirror else (None,)
    return train_level(
        job,
        [partial(labelled, one, tissues, margin, finest, side) for one in cohort.samples for side in sides],
    )


def _points(model: MRep) -> Array:
    own = model.coarse_boundary
    return own.points[np.searchsorted(np.cumsum(own.areas), np.linspace(0, 0.999, 300) * own.areas.sum())]


def _localiser(cohort: Cohort, means: dict[str, MRep]) -> Localiser:
    radius = np.exp(np.mean(np.log([ball_radius(mean.volume_mm3) for mean in means.values()])))
    return Localiser.untrained(
        [one.overview for one in cohort.samples],
        {name: _points(mean) for name, mean in means.items()},
        float(radius),
        hounsfield=cohort.frame.kind.hounsfield,
    )
