"""Which cases of a population are unlike the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mreps.base.arrays import Array
from mreps.fitting.mask import Fit
from mreps.fitting.pose import turn_angles
from mreps.imaging.transforms import apply
from mreps.medial.mrep import MRep
from mreps.shape.mean import alignments

OUTLIER = 4.0  # robust standard deviations
SPREAD = (0.2, 0.4)  # of a log, at least and at most: an outlier has from twice to five times the usual value
TURNED = np.radians(75)


def scored(fits: Sequence[Fit]) -> list[Fit]:
    """Score each fit by how unusual its misfit, or its distance from the mean shape, is in its population."""
    misfits = np.array([fit.rms_mm / fit.model.size_mm for fit in fits])
    scores = np.maximum(_surprise(misfits), shape_scores([fit.model for fit in fits]))
    return [
        replace(fit, outlier_score=float(score), outlier=bool(score > OUTLIER))
        for fit, score in zip(fits, scores, strict=True)
    ]


def shape_scores(models: Sequence[MRep]) -> Array:
    """Return how unusual each host's distance from the median shape is. Subfigures vary too freely."""
    models = [model.parts[0] for model in models]
    tips = np.array([apply(motion, m.tips) for m, motion in zip(models, alignments(models), strict=True)])
    distances = np.sqrt(((tips - np.median(tips, axis=0)) ** 2).sum(axis=2).mean(axis=1))
    return _surprise(distances + 0.01 * np.mean([model.size_mm for model in models]))


def turn_notes(models: Sequence[MRep]) -> list[tuple[str, ...]]:
    """Name the cases that lie flipped or turned, if most of the population lies one way."""
    turns = np.array(alignments(models))[:, :3, :3]
    usual = np.median(turns, axis=0)
    angles = turn_angles(turns @ usual.T)
    named = (angles > TURNED) & (np.mean(angles < TURNED / 2) > 0.5)
    note = "The organ lies turned by {:.0f}° from the other cases. Check the file's orientation."
    return [
        (note.format(np.degrees(angle)),) if name else () for angle, name in zip(angles, named, strict=True)
    ]


def _surprise(values: Array) -> Array:
    if len(values) < 4:
        return np.zeros(len(values))
    logs = np.log(values + 1e-9) - np.median(np.log(values + 1e-9))
    return np.maximum(logs / np.clip(1.48 * np.median(np.abs(logs)), *SPREAD), 0)
