"""A cohort's cases as the image matches learn from them: standardised, in the prior's frame."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mreps.appearance.example import Example, Labelled
from mreps.appearance.surround import Surround
from mreps.appearance.tissues.correction import Tissues
from mreps.base.arrays import Array
from mreps.imaging.depths import depth_of
from mreps.imaging.masks import is_cut, points_in
from mreps.imaging.transforms import about, apply
from mreps.imaging.volume import Grid, Volume
from mreps.medial.mrep import MRep
from mreps.segmentation.cohort import Cohort, Sample
from mreps.uncertainty.norms import Findings

MIRRORED = np.diag([-1.0, 1.0, 1.0])
ALIKE = (0.7, 0.7)  # the least share of a mean shape in its mirrored twin, and correlation of the mean images
OVERLAP = 0.01  # of the smaller organ


@dataclass(frozen=True, eq=False)
class Mirror:
    """A symmetry of the anatomy, by which each side's cases are contralateral examples of the other's."""

    reflection: Array  # of the prior's frame onto itself
    twins: dict[str, str]


def labelled(
    sample: Sample, tissues: Tissues, margin_mm: float, finest_mm: float, mirror: Mirror | None = None
) -> Labelled:
    """Return a case with the image as far as `margin_mm` beyond what the sample keeps finely."""
    scan_to_prior = sample.scan_to_prior if mirror is None else mirror.reflection @ sample.scan_to_prior
    scan = sample.restored(margin_mm, finest_mm).transformed(scan_to_prior)
    masks = {
        mirror.twins[name] if mirror else name: label.mask.transformed(scan_to_prior)
        for name, label in sample.labels.items()
    }
    return Labelled(tissues.standardised(scan, np.inf, finest_mm), masks)


def examples_in(case: Labelled, sample: Sample) -> dict[str, Example]:
    return {name: Example(case.source, mask, sample.model(name)) for name, mask in case.masks.items()}


def findings_in(case: Labelled) -> dict[str, Findings]:
    found = {}
    for name, mask in case.masks.items():
        depth = depth_of(mask.with_array(mask.array - np.float32(0.5)), 0)
        found[name] = Findings(
            mask.array.sum() * mask.grid.voxel_mm3, 1.0 - 0.2 * is_cut(mask), Surround.of(case.source, depth)
        )
    return found


def tissues_of(cohort: Cohort) -> Tissues:
    samples = cohort.samples[-7:] if cohort.frame.one_patient else cohort.samples[:20]
    points = np.concatenate([one.model(name).tips for one in samples for name in one.labels])
    low, high = np.quantile(points, [0.01, 0.99], axis=0)
    margin = 0.5 * np.mean([one.model(name).size_mm for one in samples for name in one.labels])
    region = Grid.spanning(low - margin, high + margin, margin / 4)
    scans = [one.restored(30.0, margin / 8).transformed(one.scan_to_prior) for one in samples]
    return Tissues.learn(
        scans, region, hounsfield=cohort.frame.kind.hounsfield, one_patient=cohort.frame.one_patient
    )


def mirror_of(cohort: Cohort, means: Mapping[str, MRep]) -> Mirror | None:
    """Return the left-right mirror that takes each organ to a twin or to itself, if the images agree too."""
    if cohort.frame.one_patient:
        return None
    centres = {name: mean.tips.mean(axis=0) for name, mean in means.items()}
    middle = np.mean([*centres.values()], axis=0)
    matrix, twins = about(MIRRORED, middle, middle), {}
    for name, mean in means.items():
        twins[name] = min(
            centres, key=lambda other: np.linalg.norm(centres[other] - apply(matrix, centres[name]))
        )
        grid = Grid.spanning(mean.tips.min(axis=0), mean.tips.max(axis=0), mean.size_mm / 8)
        own, twin = (
            mean.inside(grid),
            means[twins[name]].inside(grid.transformed(np.linalg.inv(matrix))),
        )
        if np.sum(own & twin) < ALIKE[0] * max(own.sum(), twin.sum()):
            return None
    tips = np.concatenate([mean.tips for mean in means.values()])
    points = middle + 2 * tips.std(axis=0) * np.random.default_rng(0).uniform(-1.5, 1.5, (3000, 3))
    values = np.array(
        [
            one.overview.image.transformed(one.scan_to_prior).sample(
                np.stack([points, apply(matrix, points)])
            )
            for one in cohort.samples[:20]
        ]
    )
    usual = (values / (values.std(axis=(1, 2), keepdims=True) + 1e-9)).mean(axis=0)
    alike = np.ptp(usual) > 0 and np.corrcoef(usual)[0, 1] > ALIKE[1]
    return Mirror(matrix, twins) if alike and len(set(twins.values())) == len(twins) else None


def overlapping_in(samples: Sequence[Sample], names: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Return the pairs of organs whose labels overlap in half of the cases that have both, or more."""
    pairs = []
    for first, second in combinations(names, 2):
        both = [one for one in samples[:20] if first in one.labels and second in one.labels]
        if (
            both
            and np.median([_overlap(one.labels[first].mask, one.labels[second].mask) for one in both])
            > OVERLAP
        ):
            pairs.append((first, second))
    return tuple(pairs)


def _overlap(first: Volume, second: Volume) -> float:
    small, large = sorted((first, second), key=lambda mask: mask.array.sum() * mask.grid.voxel_mm3)
    points = points_in(small)
    return float(np.mean(large.grid.contains(points) * large.sample(points, order=0)))
