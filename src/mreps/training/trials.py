"""Cross-validation: a case that a prior has not learned meets what a new scan meets, and is scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from mreps.alignment.frame import Placement
from mreps.appearance.surround import Surround
from mreps.base.arrays import norm
from mreps.base.errors import InputError
from mreps.imaging.depths import depth_of, moments
from mreps.imaging.measures import vertex_errors
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Volume
from mreps.learning.lattice import around, within
from mreps.learning.stencil import REACH
from mreps.segmentation.cohort import Sample
from mreps.segmentation.finishing import Finished
from mreps.segmentation.options import Options
from mreps.segmentation.placed import Placed
from mreps.segmentation.prior import Prior
from mreps.segmentation.result import OrganResult
from mreps.uncertainty.model import TRIAL_VERTICES, Trial
from mreps.uncertainty.norms import Findings, Norms

REMEDY = "Check it; to learn it anyway, choose --keep-labels."
MISSED = 0.55  # Dice with an organ that the image shows well, below which a label is looked into
SAME = 0.72  # Dice from which it is that organ shifted, or another organ
LESS = 0.1  # by which a wrong label's resemblance to training falls short of that organ's
SURE, ODD = (
    0.9,
    0.5,
)  # or else: the expected Dice of that organ, and the label's share of the usual resemblance


@dataclass(frozen=True, eq=False)
class Tried:
    trials: dict[str, Trial]  # by organ
    fault: str | None = None  # why the case's labels must not be learned
    support: float | None = None  # of its placement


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
        trials[name] = trial_of(
            one,
            sample.labels[name].mask,
            sample.digest,
            prior.appearance.spacing_mm,
            prior.organs[name].norms,
        )
    organs = placed.result(found).organs
    plain = {
        name: organ for name, organ in organs.items() if organ.verdict.usable and not organ.verdict.alarm
    }
    for name in (name for name in plain if trials[name].dice < MISSED):
        if cause := _cause(name, sample.labels[name].mask, plain, found[name].findings, placed):
            fault = f"Its {name} label {cause} (Dice {trials[name].dice:.2f}). {REMEDY}"
            return Tried(trials, fault)
    return Tried(trials, None, placed.placement.score)


def _cause(
    name: str, mask: Volume, plain: Mapping[str, OrganResult], own: Findings, placed: Placed
) -> str | None:
    """Return what is wrong with a label that misses its organ; None if it may be true, unusual anatomy."""
    for other, organ in plain.items():
        if other != name and _dice(organ.surface, mask) > SAME:
            return f"is swapped: it lies on what the other scans show as the {other}"
    depth = depth_of(mask.with_array(mask.array - np.float32(0.5)), 0)
    norms = placed.prior.organs[name].norms
    alike = Surround.of(placed.source, depth.transformed(placed.scan_to_prior)).resemblance(norms.profiles)
    if alike > own.surround.resemblance(norms.profiles) - LESS:
        return None
    shift = moments(plain[name].depth)[0] - moments(depth)[0]
    if _dice(plain[name].surface, mask.transformed(affine(shift=shift))) > SAME:
        return f"is shifted: it lies {norm(shift):.0f} mm from the organ that the other scans show"
    if plain[name].verdict.expected_dice > SURE and alike < ODD * norms.resemblance:
        return "neither lies on the organ that the other scans show, nor looks like it"
    return None


def _dice(surface: Surface, truth: Volume) -> float:
    grid = around(truth.grid, np.vstack([truth.grid.corners, surface.vertices]))
    inside = surface.fill(grid).array
    shared = inside[within(grid, truth.grid, 0)] & truth.array
    return float(2 * shared.sum() / (inside.sum() + truth.array.sum()))


def trial_of(found: Finished, truth: Volume, digest: str, spacing_mm: float, norms: Norms) -> Trial:
    surface = found.organ.surface
    reached = np.cumsum(surface.areas)
    some = np.searchsorted(reached, (np.arange(TRIAL_VERTICES) + 0.5) / TRIAL_VERTICES * reached[-1])
    flatness = reached[-1] * spacing_mm / (2 * surface.volume_mm3)
    return Trial(
        digest,
        found.features[some],
        vertex_errors(surface, truth)[some] / spacing_mm,
        float(flatness),
        _dice(surface, truth),
        norms.surprise(found.findings, found.overlap),
    )
