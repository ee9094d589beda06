"""Training one network of the learned match, and trying it on cases that it has not yet seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.appearance.example import Example
from mreps.appearance.learned.features import CUBE
from mreps.appearance.learned.lessons import Lessons
from mreps.appearance.likeness import Likeness
from mreps.appearance.network import Network
from mreps.imaging.measures import vertex_errors
from mreps.segmentation.doubt.model import Trial
from mreps.segmentation.doubt.signs import signs_of
from mreps.segmentation.organ import voxel_stage
from mreps.segmentation.prior import OrganPrior
from mreps.segmentation.stages import Search, clarity
from mreps.shape.prior import ShapePrior
from mreps.shape.space import Space
from mreps.training.course import Course

MEMBERS = 2
HIDDEN = (128, 64)
COPIES = 60  # altered copies of the cases
STEPS = (1000, 1200)  # without the held-out cases, then with all
RESTART = 0.7  # the share of the learning rate with which the second round begins
MOST_HELD_OUT = 4
TRIAL_DAYS = 3  # in the likeness with which held-out cases are tried
MOST_EFFORT = 3  # times the copies and steps, for a large cohort


@dataclass(frozen=True, eq=False)
class Member:
    network: Network
    trials: tuple[Trial, ...]
    likeness: Likeness | None  # from the first member only
    clarity: float  # of its evidence on a case that it knows


def train_member(course: Course) -> Member:
    """Train from nothing or, given an earlier network, try it on the new cases and train on."""
    organ, count = course.organ, len(course.examples)
    rng = np.random.default_rng([course.number, count])
    effort = np.clip(count / 25, 1, MOST_EFFORT) * (0.4 if course.known else 1)
    every = [*enumerate(course.examples), *course.twins.items()]
    copies = [every[at] for at in np.resize(rng.permutation(len(every)), max(round(COPIES * effort), count))]
    lessons = Lessons.of(copies, organ.shape.mean, organ.spacing_mm, organ.spread_mm, course.one_patient, rng)
    if course.known:
        network, held = (
            organ.learned.members[course.number],
            list(range(course.known, count))[course.number :: MEMBERS],
        )
    else:
        held = list(range(course.number, count, MEMBERS))[: min((count + 1) // 4, MOST_HELD_OUT)]
        network = Network.random((lessons.inputs.shape[1], *HIDDEN, len(CUBE)), rng)
        network = network.trained(lessons.batches(rng, without=held), STEPS[0])
        if held and course.one_patient:
            rest = [example for case, example in enumerate(course.examples) if case not in held]
            organ = replace(organ, likeness=Likeness.learn(rest[-TRIAL_DAYS:], organ.spacing_mm))
    trials = _trials(organ, network, course.examples, held[:MOST_HELD_OUT]) if held else ()
    network = network.trained(lessons.batches(rng), round(STEPS[1] * effort), (RESTART, 0))
    search = Search(_with(organ, network), course.examples[0].source)
    seen = clarity(search.look(course.examples[0].model, 0.8 * organ.spread_mm))
    wanted = course.one_patient and course.number == 0
    return Member(
        network, trials, Likeness.learn(course.examples, organ.spacing_mm) if wanted else None, seen
    )


def _with(organ: OrganPrior, network: Network) -> OrganPrior:
    return replace(organ, learned=replace(organ.learned, members=(network,)))


def _trials(
    organ: OrganPrior, network: Network, examples: Sequence[Example], held: list[int]
) -> tuple[Trial, ...]:
    others = np.delete([organ.shape.chart.log(example.model) for example in examples], held, axis=0)
    start = organ.shape.along(organ.shape.modes @ others.mean(axis=0) / np.sqrt(organ.shape.variances))
    space = Space.of(
        ShapePrior.spanning(organ.shape.mean, (others - others.mean(axis=0)) / np.sqrt(len(others)))
    )
    organ, trials = replace(_with(organ, network), space=space), []
    for example in (examples[case] for case in held):
        search = Search(organ, example.source)
        model = search.atom_stage(search.object_stage(start))
        surface = model.surface.offset(voxel_stage(search, model))
        trials.append(
            Trial(signs_of(search, model, surface), vertex_errors(surface, example.mask) / organ.spacing_mm)
        )
    return tuple(trials)
