"""Spoil any CT in the ways that a clinic's scans are spoilt. The truth stays as it was."""

import numpy as np
from scipy import ndimage

from mreps.base.arrays import Array
from mreps.imaging.volume import Scan, Volume
from mreps.phantoms.canvas import Canvas, ripple
from mreps.phantoms.pelvis_body import AIR

_EVERYWHERE = np.full(3, 1e4)


def cone_beam(
    scan: Scan,
    *,
    centre: Array | None = None,
    field_mm: float = 250.0,
    length_mm: float = 175.0,
    harshness: float = 1.0,
    streaks: bool = True,
    seed: int = 0,
) -> Scan:
    """Return the scan as an uncorrected cone-beam CT of a treatment room shows it.

    The field is a cylinder along z round `centre`, by default the middle of the image, and is padded with
    -1000. Values lie about 200 HU low. Towards the rim they rise by some 600 HU on one side and fall as far
    on the others. Contrast is flattened, gas and bone throw streaks, and the noise is doubled.
    A `harshness` under 1 scales all but the noise down, as a scanner that corrects for scatter does.
    """
    rng, canvas = np.random.default_rng(seed), _canvas(scan)
    points = canvas.around(scan.grid.centre if centre is None else centre, _EVERYWHERE)[1]
    radial, angle = np.hypot(points[0], points[1]) / (field_mm / 2), np.arctan2(points[1], points[0])
    rim = np.minimum(radial, 1) ** 6 * (1100 * np.exp(2 * np.cos(angle - rng.uniform(0, 7)) - 2) - 500)
    shading = rng.normal(-200, 40) + rim + 60 * ripple(rng, points, 200, 6)
    soft = ndimage.gaussian_filter(canvas.array, 0.8 / scan.grid.spacing)
    noise = rng.standard_normal(scan.grid.shape, np.float32) * (2 * _noise_level(canvas.array))
    values = 0.85 * soft + shading + streaks * _streaks(canvas, points, radial < 0.9, rng)
    values = canvas.array + harshness * (values - canvas.array) + noise
    seen = (radial <= 1) & (np.abs(points[2]) <= length_mm / 2)
    return _scan(scan, np.where(seen, np.maximum(values, AIR), AIR))


def _streaks(canvas: Canvas, points: Array, within: Array, rng: np.random.Generator) -> Array:
    """Return rays, in HU, from some of the gas and bone; each lies in the slices next to its source."""
    inner = ndimage.uniform_filter(canvas.array, 9) > -500
    sources = np.argwhere(within & inner & (np.abs(canvas.array) > 400))
    streaks = np.zeros(canvas.array.shape, np.float32)
    for source in sources[rng.integers(len(sources), size=30)] if len(sources) else ():
        x, y, z = points - points[:, *source, None, None, None]
        near = np.abs(z) < 12
        angle, distance = np.arctan2(y[near], x[near]), np.hypot(x[near], y[near])
        rays = sum(np.cos(2 * turns * angle + rng.uniform(0, 7)) for turns in (2, 5, 9, 17))
        streaks[near] += 45 * rays * np.cos(z[near] * np.pi / 24) * 25 / (25 + distance)
    return streaks


def with_contrast(scan: Scan, organ: Volume, *, rise_hu: float = 300.0, share: float = 1.0) -> Scan:
    """Return the scan with contrast agent in an organ; a `share` under 1 fills only its back."""
    inside = organ.resampled(scan.grid, order=0, outside=0).array > 0
    depths = scan.grid.world(np.argwhere(inside))[:, 1]
    agent = np.zeros(scan.grid.shape, np.float32)
    agent[inside] = rise_hu * (depths >= np.quantile(depths, 1 - share))
    return _scan(scan, scan.image.array + ndimage.gaussian_filter(agent, 0.7 / scan.grid.spacing))


def with_implant(scan: Scan, head: Array, *, radius_mm: float = 22.0, seed: int = 0) -> Scan:
    """Return the scan with a metal femoral head at the point `head`, a stem, and streaks in their slices."""
    rng, canvas = np.random.default_rng(seed), _canvas(scan)
    x, y, z = canvas.around(head, _EVERYWHERE)[1]
    angle, distance = np.arctan2(y, x), np.hypot(x, y)
    rays = sum(np.cos(2 * turns * angle + rng.uniform(0, 2 * np.pi)) for turns in (3, 5, 8, 13, 21))
    dark_band = 2 * np.exp(-((y / (0.8 * radius_mm)) ** 2))
    metal_in_slice = np.sqrt(np.maximum(1 - (z / radius_mm) ** 2, 0)) + 0.35 * (z < 0)
    canvas.array[...] += (
        220 * metal_in_slice * (0.6 * rays - dark_band) * radius_mm / (radius_mm + distance / 2)
    )
    outwards = np.sign(head[0] - scan.grid.centre[0])
    ball, neck, tip = np.append(head, 0) + np.array(
        [[0, 0, 0, radius_mm], [32 * outwards, 10, -30, 10], [32 * outwards, 10, -130, 6]]
    )
    for start, end in ((ball, ball), (np.append(head, 8), neck), (neck, tip)):
        canvas.paint(canvas.rod(start, end), 3000.0)
    return _scan(scan, canvas.array)


def _canvas(scan: Scan) -> Canvas:
    return Canvas(scan.image.array.astype(np.float32), scan.grid)


def _scan(like: Scan, values: Array) -> Scan:
    image = like.image.with_array(np.rint(np.clip(values, -1024, 3071)).astype(np.int16))
    return Scan((image, *like.channels[1:]), like.modality)


def _noise_level(values: Array) -> float:
    """Return the noise's standard deviation in even soft tissue, from voxels that are two apart."""
    before, first, second, after = (values[start : len(values) - 4 + start : 3] for start in (0, 1, 3, 4))
    even = (np.abs(before) < 150) & (np.abs(after - before) < 30)
    steps = np.abs(second - first)[even]
    return float(np.median(steps)) / (0.6745 * 2**0.5)
