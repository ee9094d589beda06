"""Paired organs: each side's cases, mirrored, are further examples of the other side."""

import numpy as np

from mreps.appearance.example import Example
from mreps.appearance.tissues.correction import Tissues
from mreps.appearance.view import Source
from mreps.base.arrays import Array, unit
from mreps.imaging.transforms import about
from mreps.medial.mrep import MRep
from mreps.segmentation.cohort import Cohort
from mreps.shape.mean import frechet_mean

SIDEWAYS = 0.95  # the least left-right share of the direction from an organ to its twin
ALIKE = 0.08  # of the organ's size: the most that the mirrored twin's mean boundary may lie from its own


def twin_examples(cohort: Cohort, name: str, mean: MRep, tissues: Tissues) -> dict[int, Example]:
    """Return the mirrored twin of each of an organ's cases that has one. Twins are found by shape alone."""
    centre = _centre(mean)
    for other in (organ.name for organ in cohort.organs if organ.name != name):
        samples = {case: one for case, one in enumerate(cohort.having(name)) if other in one.regions}
        models = [sample.model(other) for sample in samples.values()]
        across = unit(np.mean([_centre(model) for model in models] or [centre], axis=0) - centre)
        if abs(across[0]) < SIDEWAYS:
            continue
        twin = frechet_mean(models)
        mirror = about(np.eye(3) - 2 * np.outer(across, across), _centre(twin), centre)
        twin = twin.transformed(mirror)
        if np.abs(mean.surface.heights(twin.surface.vertices)[0]).mean() < ALIKE * mean.size_mm:
            examples = {}
            for (case, sample), model in zip(samples.items(), models, strict=True):
                region, matrix = sample.regions[other], mirror @ sample.to_frame
                scan = region.scan.transformed(matrix)
                source = Source(scan, tissues.correction(scan), tissues.hounsfield)
                examples[case] = Example(
                    source, region.mask.transformed(matrix), model.transformed(mirror), twin
                )
            return examples
    return {}


def _centre(model: MRep) -> Array:
    return np.average(model.surface.vertices, axis=0, weights=model.surface.areas)
