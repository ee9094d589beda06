"""The Fréchet mean of m-reps, and aligning them to it."""

from collections.abc import Sequence

import numpy as np

from mreps.base.arrays import Array, unit
from mreps.imaging.transforms import procrustes
from mreps.medial.legality import nearest_legal
from mreps.medial.mrep import MRep
from mreps.medial.tangent import Chart


def frechet_mean(models: Sequence[MRep]) -> MRep:
    """Return the m-rep with the least squared geodesic distance to these legal ones, kept legal."""
    mean = MRep(
        models[0].figure,
        np.mean([model.hubs for model in models], axis=0),
        unit(np.sum([model.directions for model in models], axis=0)),
        np.exp(np.mean([np.log(model.lengths) for model in models], axis=0)),
    )
    for _ in range(3):
        chart = Chart(mean)
        vectors = np.array([chart.log(model) for model in models])
        mean = chart.exp(vectors.mean(axis=0))
    return nearest_legal(mean, models[int(np.linalg.norm(vectors, axis=1).argmin())])


def alignments(models: Sequence[MRep], *, scale: bool = True) -> list[Array]:
    """Return the similarity (or rigid motion) that carries each m-rep onto their common mean."""
    size, mean = np.mean([model.size_mm for model in models]), models[0].tips
    for _ in range(3):
        mean = mean - mean.mean(axis=0)
        mean *= size / np.sqrt(mean.var(axis=0).sum())
        motions = [procrustes(model.tips, mean, scale=scale) for model in models]
        mean = np.mean([m.tips @ motion[:3, :3].T for m, motion in zip(models, motions, strict=True)], axis=0)
    return motions


def aligned(models: Sequence[MRep]) -> list[MRep]:
    """Return the m-reps carried onto their common mean by similarities."""
    return [model.transformed(motion) for model, motion in zip(models, alignments(models), strict=True)]
