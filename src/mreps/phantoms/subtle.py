"""Organs that are hard to fit or to see: very thin, or with the same mean value as their surroundings."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.phantoms.canvas import Canvas
from mreps.phantoms.ellipsoids import Ellipsoid
from mreps.phantoms.phantom import Phantom

_GRID = Grid.spanning(np.array([-36.0, -30, -26]), np.array([36.0, 30, 26]), 1.0)
_TISSUE, _NOISE = 400.0, 20.0


def curved_sheet(
    *, bend_mm: float = 25.0, radii: tuple[float, float] = (18.0, 11.0), spacing: float = 1.0
) -> Volume:
    """Return the mask of an elliptical sheet, one voxel thick, on a cylinder of radius `bend_mm`.

    The cylinder's axis runs along y through (0, 0, bend_mm), so the middle of the sheet is the origin.
    """
    reach = np.array([radii[0], radii[1], radii[0]]) + 3 * spacing
    grid = Grid.spanning(-reach, reach, spacing)
    x, y, z = np.moveaxis(grid.world(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    along, height = bend_mm * np.arctan2(x, bend_mm - z), np.hypot(x, bend_mm - z) - bend_mm
    within = (along / radii[0]) ** 2 + (y / radii[1]) ** 2 < 1
    return Volume(within & (height >= -spacing / 2) & (height < spacing / 2), grid.index_to_world)


def textured_organ(case: int) -> Phantom:
    """Return an MR scan whose "organ" has its surroundings' mean and variance, and a coarser grain."""
    rng = np.random.default_rng([2, case])
    head, organ = _head_and_organ(rng)
    fine, coarse = rng.standard_normal((2, *_GRID.shape), np.float32)
    coarse = ndimage.gaussian_filter(coarse, 1.0)
    grain = np.where(organ.array, coarse / coarse.std(), fine)
    return Phantom(Scan((_image(head + 2 * _NOISE * grain),), "mr"), {"organ": organ})


def second_channel_organ(case: int) -> Phantom:
    """Return two MR sequences, of which only the second shows the "organ"."""
    rng = np.random.default_rng([3, case])
    head, organ = _head_and_organ(rng)
    first, second = head + _NOISE * rng.standard_normal((2, *_GRID.shape), np.float32)
    second += 5 * _NOISE * ndimage.gaussian_filter(organ.array.astype(np.float32), 0.5)
    return Phantom(Scan((_image(first), _image(second)), "mr"), {"organ": organ})


def _head_and_organ(rng: np.random.Generator) -> tuple[Array, Volume]:
    """Return a lopsided structure to align by, and an organ whose shape and place in it vary."""
    pose = affine(shift=rng.normal(0, 1, 3))
    canvas = Canvas(np.full(_GRID.shape, 3 * _NOISE, np.float32), _GRID.transformed(np.linalg.inv(pose)))
    for centre, radii, value in (
        ((0, 0, 0), (33, 27, 23), 700.0),
        ((0, 0, 0), (30, 24, 20), _TISSUE),
        ((17, -14, 5), (6, 3, 5), 100.0),
        ((-13, 15, -7), (4, 4, 4), 750.0),
    ):
        canvas.paint(canvas.ellipsoid(np.array(centre), np.array(radii)), value)
    bend, twist, taper, size = rng.uniform([-50, -40, -0.25, 0.85], [50, 40, 0.25, 1.15]).tolist()
    shape = Ellipsoid(bend, twist, taper, (16 * size, 10 * size, 6.5 * size))
    return canvas.array, Volume(
        shape.fill(canvas.grid.transformed(affine(shift=rng.normal(0, 1.2, 3)))).array, _GRID.index_to_world
    )


def _image(values: Array) -> Volume:
    return Volume(np.rint(np.abs(values)).astype(np.int16), _GRID.index_to_world)
