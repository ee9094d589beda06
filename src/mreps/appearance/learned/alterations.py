"""Random changes to a view's grey values, so that the learned match does not count on what may change."""

from dataclasses import replace

import numpy as np

from mreps.appearance.learned.features import binomial
from mreps.appearance.view import View
from mreps.base.arrays import Array
from mreps.medial.mrep import MRep

GAS_HU = -900
# Where a pocket of gas may be put: along a spoke, from its tip (0) to its hub (1).
HOLLOW_DEPTHS, SOLID_DEPTHS = (1, 1, 0.6, -0.7), (-0.4, -0.7, -0.7, -1)
ELONGATED = 1.6  # length over width, from which an organ may be a piece of gut that is empty today


def altered(view: View, truth: Array, model: MRep, rng: np.random.Generator) -> View:
    """`truth` is the share of each voxel that is inside the organ; no change moves its boundary."""
    if rng.random() < 0.2:
        view = _invaded(view, truth, model, rng)
    if view.hounsfield and view.values[0].min() < GAS_HU / 2 and rng.random() < 0.5:
        view = _with_other_gas(view, truth, model, rng)
    channels = (
        _reimaged(values, view.hounsfield and not number, rng) for number, values in enumerate(view.values)
    )
    return replace(view, values=np.stack(list(channels)))


def _reimaged(values: Array, hounsfield: bool, rng: np.random.Generator) -> Array:
    """Vary brightness, contrast, shading and noise."""
    middle, unit = (0, 100) if hounsfield else (0.8, 0.5)
    gain, offset, noise = (
        np.exp(rng.normal(0, 0.1)),
        unit * rng.normal(0, 0.06),
        unit * rng.normal(0, 0.2),
    )
    x, y, z = (np.linspace(-1, 1, size) * unit * rng.normal(0, 0.04) for size in values.shape)
    shading = (x[:, None, None] + y[:, None] + offset + middle * (1 - gain)).astype(np.float32) + z.astype(
        np.float32
    )
    return (
        values * np.float32(gain) + shading + (rng.random(values.shape, np.float32) - 0.5) * np.float32(noise)
    )


def _invaded(view: View, truth: Array, model: MRep, rng: np.random.Generator) -> View:
    """Let an unusual tissue from beside the organ spread, as fluid does in an old brain."""
    surface, grid = model.surface, view.grid
    vertices = rng.integers(len(surface.areas), size=12)
    beside = surface.vertices[vertices] + 2.5 * view.spacing * surface.normals[vertices]
    tissues = view.values[:, *np.rint(grid.index(beside)).astype(int).clip(0, np.array(grid.shape) - 1).T]
    chosen, radius = (
        np.abs(tissues[0] - np.median(tissues[0])).argmax(),
        rng.uniform(0.3, 0.8) * model.size_mm,
    )
    ball = _ball(view, beside[chosen] + 0.5 * radius * surface.normals[vertices[chosen]], np.full(3, radius))
    share = ball * np.clip(1 - 4 * binomial(truth, 1), 0, 1)
    return replace(view, values=view.values + share * (tissues[:, chosen, None, None, None] - view.values))


def _with_other_gas(view: View, truth: Array, model: MRep, rng: np.random.Generator) -> View:
    """Gas comes and goes: take it out of the organ, or put pockets in or beside it.

    An organ that holds no gas meets it only outside, or it would learn to run into a neighbour's.
    """
    values, inside = view.values.copy(), binomial(truth, 1)
    _, width, length = np.sqrt(np.linalg.eigvalsh(np.cov(model.tips.T)))
    hollow = length > ELONGATED * width or (values[0][inside > 0.99] < GAS_HU / 2).any()
    if rng.random() < 0.4:
        gas = np.clip(6 * binomial((values[0] < -150) * np.float32(1), 1), 0, 1) * truth
        values[0] += gas * (np.quantile(values[0][truth >= truth.max() / 2], 0.8) - values[0])
    for spoke in rng.integers(model.figure.spokes, size=rng.integers(1, 5)):
        depth = rng.choice(HOLLOW_DEPTHS if hollow else SOLID_DEPTHS)
        centre = model.tips[spoke] + depth * (model.spoke_hubs[spoke] - model.tips[spoke])
        pocket = _ball(view, centre, model.spoke_lengths[spoke] * rng.uniform(0.3, 1.2, 3))
        side = inside if model.surface.heights(centre[None])[0] < 0 else 1 - inside
        values[0] += pocket * np.clip(8 * side - 7, 0, 1) * (GAS_HU - values[0])
    return replace(view, values=values)


def _ball(view: View, centre: Array, radii_mm: Array) -> Array:
    axes = np.ogrid[tuple(map(slice, view.grid.shape))]
    radii = radii_mm / view.spacing
    squares = sum(
        (((axis - at) / radius) ** 2).astype(np.float32)
        for axis, at, radius in zip(axes, view.grid.index(centre), radii, strict=True)
    )
    return np.clip((1 - np.sqrt(squares)) * np.float32(radii.mean()), 0, 1)
