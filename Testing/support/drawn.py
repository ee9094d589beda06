"""Contours and scans of shapes known exactly."""

import numpy as np

from mreps.base.arrays import perpendiculars, unit
from mreps.imaging.marks import Contour
from mreps.imaging.volume import Grid, Scan, Volume

GRID = Grid.spanning(np.full(3, -40.0), np.full(3, 40.0), 1.25)
POINTS = GRID.world(np.moveaxis(np.indices(GRID.shape), 0, -1))


def circle(centre, radius, normal=(0, 0, 1), count=48):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    axes = perpendiculars(unit(np.array(normal, float)))
    return Contour(centre + radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ axes)


def noisy(values, noise=10.0, seed=0):
    return Volume(values + np.random.default_rng(seed).normal(0, noise, GRID.shape), GRID.index_to_world)


def scan_of(inside):
    return Scan((noisy(100 + 80.0 * inside),))
