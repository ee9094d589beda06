"""Copies of a labelled scan that differ from it as another day's, or another patient's, might."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy import ndimage

from mreps.appearance.surround import GAS_HU
from mreps.base.arrays import Array, norm
from mreps.imaging.depths import moments
from mreps.imaging.resampling import averaged, coarsened
from mreps.imaging.volume import Grid, Volume
from mreps.learning.stencil import binomial

BEND, SWELLING = 0.12, 0.25  # SDs: of a smooth motion in radii, and of the log of one organ's size
WALL_MM = 2.0  # round gas
CHANCES = {"agent": 0.25, "gas": 0.6, "no gas": 0.4, "cone beam": 0.3, "streaks": 0.15}


def deformed(
    values: Array, shares: Mapping[str, Volume], grid: Grid, rng: np.random.Generator
) -> tuple[Array, dict[str, Volume]]:
    """Return channels and labels under a smooth motion, with one organ swollen or shrunk towards a wall."""
    centre, radius = moments(_field(list(shares.values())[rng.integers(len(shares))]))
    coarse = coarsened(grid, radius / 3)
    away = (
        coarse.world(np.moveaxis(np.indices(coarse.shape), 0, -1)) - centre - rng.normal(0, 0.4 * radius, 3)
    )
    growth = np.exp(SWELLING * (rng.normal(0.2, 0.8) + rng.normal(0, 0.6, 3)).clip(-1.6, 2)) - 1
    motion = growth * away * np.exp(-((norm(away) / (1.7 * radius)) ** 2))[..., None]
    motion += BEND * radius * np.stack([smooth_noise(coarse, radius, rng).array for _ in range(3)], axis=-1)
    index = np.indices(grid.shape, np.float32)
    for axis, part in enumerate(np.moveaxis(motion @ grid.world_to_index[:3, :3].T, -1, 0)):
        index[axis] += averaged(Volume(part, coarse.index_to_world), grid).array
    moved = {}
    for name, share in shares.items():
        box = grid.box(share.grid.corners, 0.7 * radius)
        places = (
            index[:, *box]
            - np.rint(grid.index(share.index_to_world[:3, 3])).astype(np.float32)[:, None, None, None]
        )
        moved[name] = Volume(
            ndimage.map_coordinates(share.array, places, order=1, mode="nearest"),
            grid.cropped(box).index_to_world,
        )
    return np.stack([ndimage.map_coordinates(one, index, order=1, mode="nearest") for one in values]), moved


def altered(
    values: Array,
    shares: Mapping[str, Volume],
    grid: Grid,
    hounsfield: bool,
    hollow: Collection[str],
    rng: np.random.Generator,
) -> Array:
    """Return channels that may have contrast agent, gas, streaks, or a cone beam's faults."""
    image = np.array(values[0])
    for name, share in shares.items():
        box, radius = (
            grid.box(share.grid.world(np.array([[0, 0, 0], np.array(share.grid.shape) - 1]))),
            moments(_field(share))[1],
        )
        part, weights = image[box], averaged(share, grid.cropped(box)).array
        tissue = (weights > 0.5) & (part > GAS_HU / 2)
        if name in hollow and rng.random() < CHANCES["no gas"] and tissue.any():
            part[(weights > 0.5) & ~tissue] = np.median(part[tissue])
        if rng.random() < CHANCES["agent"]:
            if rng.random() < 0.5:  # it settles towards the back
                level = rng.uniform(0.35, 0.7) * weights.shape[1]
                weights = (
                    weights * np.clip(np.arange(weights.shape[1], dtype=np.float32) - level, 0, 1)[:, None]
                )
            if hounsfield:
                part += weights * np.float32(
                    rng.normal(0, 25) if rng.random() < 0.3 else rng.uniform(40, 500)
                )
            else:
                part *= 1 + weights * np.float32(np.exp(rng.normal(0, 0.3)) - 1)
        if hounsfield and rng.random() < CHANCES["gas"] * (1 if name in hollow else 0.1):
            wall = np.rint(WALL_MM / grid.spacing).astype(int)
            pockets = np.clip(
                4 * (smooth_noise(grid.cropped(box), radius / 3, rng).array - rng.uniform(-0.5, 1.3)), 0, 1
            )
            part += pockets * np.maximum(2 * binomial(weights, wall) - 1, 0) ** 3 * (-900 - part)
    if not hounsfield:
        image *= np.exp(0.12 * smooth_noise(grid, np.mean(grid.shape * grid.spacing) / 5, rng).array)
    elif rng.random() < CHANCES["cone beam"]:
        soft = image.clip(-100, 200)  # contrast agent is gone, and scatter flattens what is left
        image -= np.float32(rng.uniform(0, 0.8)) * np.maximum(soft - 45, 0) * (image < 250)
        image += np.float32(rng.uniform(5, 30)) * smooth_noise(grid, 8.0, rng).array
        image += np.float32(rng.uniform(8, 45) / np.sqrt(max(grid.spacing.min(), 1))) * rng.standard_normal(
            grid.shape, np.float32
        )
    if hounsfield and rng.random() < CHANCES["streaks"]:
        image += _streaks(grid, rng)
    return np.concatenate([image[None], values[1:]])


def _streaks(grid: Grid, rng: np.random.Generator) -> Array:
    """Return bands in HU, mostly dark, that fan out from a place beside the lattice as they do from metal."""
    x, y, z = np.indices(grid.shape, np.float32, True)
    way = rng.uniform(0, 2 * np.pi)
    source = (0.5 + 0.6 * np.array([np.cos(way), np.sin(way), rng.uniform(-0.3, 0.3)])) * grid.shape
    angles = np.arctan2(y - source[1], x - source[0])
    fan = sum(np.cos(turns * angles + rng.uniform(0, 7)) for turns in (7, 16, 37)) - 0.6
    slices = np.exp(-(((z - source[2]) * grid.spacing[2] / rng.uniform(10, 35)) ** 4))
    return (rng.uniform(20, 70) * fan * slices).astype(np.float32)


def smooth_noise(grid: Grid, reach_mm: float, rng: np.random.Generator) -> Volume:
    """Return a random field with an SD of about 1, whose values are unrelated at twice this distance."""
    coarse = coarsened(grid, reach_mm / 1.5)
    noise = ndimage.gaussian_filter(rng.standard_normal(coarse.shape, np.float32), 1.0, mode="wrap")
    return averaged(Volume(noise / max(float(np.sqrt(np.mean(noise**2))), 1e-6), coarse.index_to_world), grid)


def _field(share: Volume) -> Volume:
    return share.with_array(share.array - 0.5)
