"""Building a prior from a cohort: first without some cases, on which it is tried, and then with all."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mreps.appearance.learned.training import untrained
from mreps.appearance.matches import Appearance
from mreps.appearance.patient_template import PatientTemplate
from mreps.appearance.quantiles.match import QuantileMatch
from mreps.appearance.tissues.correction import Tissues
from mreps.base.choices import USUAL_TOLERANCE_MM
from mreps.base.errors import InputError
from mreps.base.executor import SERIAL, Executor
from mreps.base.progress import Progress, part, silent, tracked
from mreps.medial.mrep import MRep
from mreps.segmentation.cohort import Cohort, Sample
from mreps.segmentation.ends import FlatEnds, flat_ends
from mreps.segmentation.prior import Borrowed, OrganPrior, Prior
from mreps.shape.pooling import pooled
from mreps.shape.prior import ShapePrior
from mreps.shape.residues import Residues
from mreps.shape.space import Space
from mreps.shape.studies import mixture
from mreps.training.examples import examples_in, findings_in, labelled, overlapping_in, tissues_of
from mreps.training.framing import without_cases
from mreps.training.networks import FIRST, SECOND, WHOLE, Networks, Spell, trained
from mreps.training.refitting import landmark_ties
from mreps.training.trials import Tried, tried
from mreps.uncertainty.model import DoubtModel, Trial
from mreps.uncertainty.norms import Findings, Norms, resemblances

MOST_HELD_OUT, KEPT_TRIALS = 8, 12
FEWEST_FACES, MOST_FACES = (
    1200,
    3000,
)  # of voxels on an organ's boundary, for the matches that work on the m-rep
FIRST_SCATTER = 0.12  # of the organ's size: what is assumed of a start's error before any case shows it
MOST_EXAMPLES = 30  # for those matches: the latest

Pool = Mapping[str, tuple[Borrowed, ...]]
Rejected = Callable[[int, str], None]
"""Hears the place of a case that is left out, and why."""


def build_prior(
    cohort: Cohort,
    *,
    pool: Sequence[Prior] | Pool = (),
    rejected: Rejected | None = None,
    executor: Executor = SERIAL,
    progress: Progress = silent,
) -> Prior:
    """Learn shape, appearance and doubt. Given `rejected`, cases with wrong labels are left out."""
    if not cohort.samples:
        raise InputError("A prior needs at least one case.")
    progress(0, "Learning the shapes")
    lent = pool if isinstance(pool, Mapping) else borrowed(cohort, pool)
    means = {name: shape.mean for name, shape in _shapes(cohort, {}).items()}
    voxel_mm = float(
        np.median([one.scan.transformed(one.scan_to_prior).grid.spacing.min() for one in cohort.samples])
    )
    networks = Networks(untrained(means, overlapping_in(cohort.samples, list(means)), voxel_mm), None)
    findings = findings_of(
        cohort.samples, tissues_of(cohort), networks.learned.levels[-1].spacing_mm, executor
    )
    held = _held_out(cohort, findings)
    if not held:
        return assembled(cohort, lent, networks, WHOLE, findings, (), executor, progress)
    rest = replace(cohort, samples=tuple(one for at, one in enumerate(cohort.samples) if at not in held))
    known = [one for at, one in enumerate(findings) if at not in held]
    first = assembled(
        rest, lent, networks, FIRST, known, (), executor, part(progress, 0.05, 0.4), quantiles=False
    )
    work = executor.map(partial(tried, prior=without_samples(first)), [cohort.samples[at] for at in held])
    trials = dict(
        zip(held, tracked(work, len(held), part(progress, 0.4, 0.5), "Cross-validating"), strict=True)
    )
    faults = {at: one.fault for at, one in trials.items() if rejected and one.fault}
    for at, fault in faults.items():
        assert rejected is not None
        rejected(at, fault)
    cohort = without_cases(cohort, faults) if faults else cohort
    findings = [one for at, one in enumerate(findings) if at not in faults]
    kept = [one for at, one in trials.items() if at not in faults]
    return assembled(
        cohort, lent, networks_of(first), SECOND, findings, kept, executor, part(progress, 0.5, 1)
    )


def assembled(
    cohort: Cohort,
    pool: Pool,
    networks: Networks,
    spell: Spell,
    findings: Sequence[Mapping[str, Findings]],
    trials: Sequence[Tried],
    executor: Executor,
    progress: Progress,
    *,
    quantiles: bool = True,
) -> Prior:
    """Return the prior of a cohort, with the networks trained on for a spell."""
    shapes, tissues = _shapes(cohort, pool), tissues_of(cohort)
    means = {name: shape.mean for name, shape in shapes.items()}
    networks = trained(networks, cohort, means, tissues, spell, executor, part(progress, 0, 0.9))
    spacing = networks.learned.levels[-1].spacing_mm
    work = partial(_organ, cohort=cohort, tissues=tissues, spacing_mm=spacing, quantiles=quantiles)
    jobs = [
        (
            name,
            shapes[name],
            pool.get(name, ()),
            [one[name] for one in findings if name in one],
            [one.trials[name] for one in trials if name in one.trials],
        )
        for name in shapes
    ]
    done = dict(
        zip(
            shapes,
            tracked(executor.map(work, jobs), len(jobs), part(progress, 0.9, 1), "Learning the statistics"),
            strict=True,
        )
    )
    appearance = Appearance(
        tissues,
        networks.learned,
        {name: match for name, (_, match, _) in done.items() if match},
        {name: template for name, (_, _, template) in done.items() if template},
    )
    digest = hashlib.sha256(repr(list(means)).encode())
    for level in networks.learned.levels:
        digest.update(level.network.layers[-1].tobytes())
    localiser, supports = networks.localiser, [one.support for one in trials if one.support is not None]
    if localiser and supports:  # what was known counts as one more trial
        localiser = replace(localiser, tried=float(np.median([localiser.tried, *supports])))
    cohort = replace(cohort, frame=replace(cohort.frame, localiser=localiser))
    return Prior(
        cohort, {name: organ for name, (organ, _, _) in done.items()}, appearance, digest.hexdigest()[:24]
    )


def networks_of(prior: Prior) -> Networks:
    return Networks(prior.appearance.learned, prior.frame.localiser)


def without_samples(prior: Prior) -> Prior:
    """Return all that segmenting needs, which is quick to send to a worker."""
    return replace(prior, cohort=replace(prior.cohort, samples=()))


def findings_of(
    samples: Sequence[Sample], tissues: Tissues, spacing_mm: float, executor: Executor
) -> list[dict[str, Findings]]:
    return list(executor.map(partial(_findings, tissues=tissues, spacing_mm=spacing_mm), samples))


def borrowed(cohort: Cohort, pool: Sequence[Prior]) -> Pool:
    names = [organ.name for organ in cohort.organs]
    for other in pool:
        alike = other.organs.keys() & set(names)
        if not (cohort.frame.one_patient and other.frame.one_patient and len(other.cohort.samples) > 1):
            raise InputError(
                "Pooling lends one patient's day-to-day variation to another. Train on one patient's CT, "
                "and pool priors that each hold two or more days of one other patient."
            )
        if not alike:
            raise InputError(f"A pooled prior has none of these organs, only {', '.join(other.organs)}.")
        if other.frame.kind.channels != cohort.frame.kind.channels:
            raise InputError("A pooled prior was trained on another number of channels. Leave it out.")
    return {
        name: tuple(
            Borrowed(one.organs[name].shape, one.appearance.quantiles[name])
            for one in pool
            if name in one.organs
        )
        for name in names
    }


def _findings(sample: Sample, tissues: Tissues, spacing_mm: float) -> dict[str, Findings]:
    return findings_in(labelled(sample, tissues, 5 * spacing_mm, spacing_mm))


def _shapes(cohort: Cohort, pool: Pool) -> dict[str, ShapePrior]:
    models = {
        organ.name: [one.model(organ.name) for one in cohort.having(organ.name)] for organ in cohort.organs
    }
    return {
        name: pooled(mixture(own), len(own), [one.shape for one in pool.get(name, ())])
        for name, own in models.items()
    }


def _held_out(cohort: Cohort, findings: Sequence[Mapping[str, Findings]]) -> list[int]:
    """Return a third of the cases: any whose labels look unlike the others', and then some evenly spread."""
    count, oddness = len(cohort.samples), np.ones(len(cohort.samples))
    for organ in cohort.organs:
        having = [at for at, one in enumerate(findings) if organ.name in one]
        if len(having) > 2:
            alike = resemblances([findings[at][organ.name].surround for at in having])
            oddness[having] = np.minimum(oddness[having], alike / max(float(np.median(alike)), 0.1))
    odd = [int(at) for at in np.argsort(oddness) if oddness[at] < 0.7][: count // 3]
    spread = [at for at in range(count - 1, 0, -max(count // MOST_HELD_OUT, 3)) if at not in odd]
    held: list[int] = []
    for at in [*odd, *spread][: max(min(count // 3, MOST_HELD_OUT), len(odd))]:
        rest = {
            name
            for other, one in enumerate(cohort.samples)
            if other not in (*held, at)
            for name in one.labels
        }
        held += [at] if len(rest) == len(cohort.organs) else []
    return held


def _organ(
    job: tuple[str, ShapePrior, tuple[Borrowed, ...], list[Findings], list[Trial]],
    cohort: Cohort,
    tissues: Tissues,
    spacing_mm: float,
    quantiles: bool,
) -> tuple[OrganPrior, QuantileMatch | None, PatientTemplate | None]:
    name, shape, pool, findings, trials = job
    samples, trials = cohort.having(name), trials[-KEPT_TRIALS:]
    models, mean = [one.model(name) for one in samples], shape.mean
    finest, coarsest = np.sqrt(mean.implied.areas.sum() / np.array([MOST_FACES, FEWEST_FACES]))
    spacing = float(np.clip(spacing_mm, finest, coarsest))
    wanted = samples[-MOST_EXAMPLES:] if quantiles else samples[-3:] if cohort.frame.one_patient else []
    examples = [examples_in(labelled(one, tissues, 0, 0.6 * spacing), one)[name] for one in wanted]
    doubt = DoubtModel.calibrated(trials, USUAL_TOLERANCE_MM / spacing_mm)
    organ = OrganPrior(
        space=Space.of(shape),
        residues=Residues.learn(models, shape),
        spread_mm=max(1.5 * _scatter(mean, models), 2.5 * spacing),
        doubt=doubt,
        norms=Norms.learn(findings, trials, doubt),
        trials=tuple(trials),
        ties=landmark_ties(cohort, name),
        flat_ends=flat_ends([one.labels[name].mask for one in samples])
        if mean.figure.kind == "tube"
        else FlatEnds(),
        pool=pool,
    )
    return (
        organ,
        QuantileMatch.learn(examples, spacing, pool=[one.quantiles for one in pool]) if quantiles else None,
        PatientTemplate.learn(examples, spacing) if cohort.frame.one_patient else None,
    )


def _scatter(mean: MRep, models: Sequence[MRep]) -> float:
    """Return how far, along one axis, a tip of a new case may lie from the mean's."""
    squares = sum(np.mean((model.tips - mean.tips) ** 2) for model in models)
    return float(np.sqrt((squares + (FIRST_SCATTER * mean.size_mm) ** 2) / len(models)))
