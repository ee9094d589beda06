"""A male-pelvis CT for any patient and treatment day.

The bones are rigid within a patient. Each day has its own couch error, bladder and rectum filling,
prostate shift, gas and noise. The same arguments always give the same voxels.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Scan, Volume
from mreps.phantoms.canvas import Canvas, blend, ellipsoid_distance, ripple
from mreps.phantoms.pelvis_body import AIR, paint_body, paint_bones
from mreps.phantoms.phantom import Phantom

LABELS = {"bladder": 1, "prostate": 2, "rectum": 3}
SPACING = (1.5, 1.5, 3.0)
COARSE = (3.0, 3.0, 3.0)
"""A spacing for quick tests."""

_LOW, _HIGH = np.array([-195.0, -120.0, -69.0]), np.array([195.0, 150.0, 117.0])
_RECTUM_ENDS = (-33.0, 54.0)
_NOISE_HU = 11.0


def pelvis_day(
    day: int, *, patient: int = 0, spacing: tuple[float, float, float] = SPACING, filling: float | None = None
) -> Phantom:
    """Return one day's scan, in Hounsfield units, with the masks of the organs in `LABELS`.

    `filling` is the bladder's volume over this patient's usual one. Days range from about 0.6 to 1.6 by
    themselves; 3 is a bladder far fuller than any of them.
    """
    body, today = np.random.default_rng([0, patient]), np.random.default_rng([1, patient, day])
    grid = Grid(tuple(((_HIGH - _LOW) / spacing).astype(int) + 1), affine(np.diag(spacing), _LOW))
    tilt = Rotation.from_rotvec(today.normal(0, 1.2, 3), degrees=True).as_matrix()
    pose = affine(tilt * body.uniform(0.93, 1.03, 3), today.normal(0, [3, 2, 3]))
    canvas = Canvas(np.full(grid.shape, AIR, np.float32), grid.transformed(np.linalg.inv(pose)))
    usual_filling = float(np.exp(np.clip(today.normal(0, 0.28), -0.5, 0.5)))

    paint_body(canvas, body)
    _paint_bowel(canvas, today)
    masks = _paint_organs(canvas, body, today, usual_filling if filling is None else filling)
    paint_bones(canvas, body)
    _paint_couch(canvas.array, grid)

    heights = grid.index_to_world[2, 3] + spacing[2] * np.arange(grid.shape[2]) - pose[2, 3]
    masks["rectum"] &= (heights > _RECTUM_ENDS[0]) & (heights < _RECTUM_ENDS[1])
    image = Volume(np.rint(canvas.array + _noise(today, grid)).astype(np.int16), grid.index_to_world)
    return Phantom(Scan((image,), "ct"), {name: image.with_array(masks[name]) for name in LABELS}, pose)


def _paint_organs(
    canvas: Canvas, body: np.random.Generator, today: np.random.Generator, filling: float
) -> dict[str, Array]:
    box, points = canvas.around(np.zeros(3), np.array([66, 92, 999]))
    x, y, z = points
    swelling = float(np.clip(today.normal(0, 1), -2, 2))
    shift = today.normal(0, [0.7, 1.5, 1.8]) + np.array([0, -1.2 * swelling, 2 * (1 - min(filling, 2))])
    x, y, z = (axis - float(step) for axis, step in zip((x, y, z), shift, strict=True))

    widening = 1 + np.clip(z, -25, 25) * 0.008  # the base is broader than the apex
    radii = np.array([22, 17, 20]) * body.uniform(0.9, 1.12, 3) * today.normal(1, 0.015, 3)
    prostate = ellipsoid_distance(x / widening, (y + float(today.normal(0.1, 0.05)) * z) / widening, z, radii)
    prostate += 0.5 * ripple(body, points, 45, 3)

    radii = np.array([35, 32, 24]) * body.uniform(0.9, 1.1, 3) * filling ** np.array([0.22, 0.28, 0.5])
    rise = z - float(radii[2]) - 15
    bladder = ellipsoid_distance(x, y + float(radii[1]) - 21 + 0.2 * rise, rise + 0.003 * x * x, radii)
    bladder += 1.1 * ripple(today, points, 75, 3)
    bladder = -blend(-bladder, prostate - 0.5, 8)

    rectum = _rectum(points, body, today, swelling)
    rectum = -blend(-rectum, np.minimum(prostate, bladder) - 1.5, 4)
    gas = np.maximum(rectum + 4, 5 * (ripple(today, points, 40, 4) + float(today.uniform(-0.2, 1.2))))

    plexus = canvas.ellipsoid(shift + np.array([0, -2, -8]), np.array([31, 24, 27]))
    canvas.paint(plexus, 14.0)  # veins and muscle, against which the prostate barely shows
    for side in (1, -1):  # the seminal vesicles
        ends = np.array([[6 * side, 15, 20, 5], [25 * side, 24, 32, 6]]) + np.append(shift, 0)
        canvas.paint(canvas.rod(*ends), 32.0)
    canvas.paint(canvas.rod(np.array([0, 0, -18, 9]), np.array([0, -4, -44, 11])), 44.0)  # urethra and bulb
    canvas.paint((box, rectum), 40 - 25 * canvas.cover(rectum + 3.5))
    canvas.paint((box, np.maximum(gas, -15 - z)), -950.0)
    canvas.paint((box, bladder), 34 - float(today.normal(26, 3)) * canvas.cover(bladder + 3))
    canvas.paint((box, prostate), 42.0)

    masks = {name: np.zeros(canvas.grid.shape, bool) for name in LABELS}
    for name, distance in zip(LABELS, (bladder, prostate, rectum), strict=True):
        masks[name][box] = distance < 0
    return masks


def _rectum(points: Array, body: np.random.Generator, today: np.random.Generator, swelling: float) -> Array:
    """Return the distance to a tube that follows the sacrum, and runs on past the labelled part."""
    x, y, z = points
    phases = today.uniform(0, 2 * np.pi, 2).tolist()
    across = x - float(body.normal(0, 0.05)) * z - 1.5 * np.sin(z / 22 + phases[0])
    back = y - 37 - float(body.uniform(11, 15)) * np.sin((z - 8) / 32)
    radius = 9 + (6 + 1.6 * swelling + 1.2 * np.sin(z / 14 + phases[1])) * np.exp(-(((z - 22) / 42) ** 2))
    return np.maximum(np.sqrt(0.8 * across * across + back * back) - radius, np.abs(z - 15) - 75)


def _paint_bowel(canvas: Canvas, today: np.random.Generator) -> None:
    """Paint loops of bowel above the bladder, some of them with gas."""
    for _ in range(9):
        start = today.uniform([-38, -48, 88, 8], [38, 25, 120, 11])
        box, distance = canvas.rod(start, start + today.normal(0, [12, 12, 4, 0.5]))
        canvas.paint((box, distance), 30.0)
        if today.random() < 0.4:
            canvas.paint((box, distance + 4), -950.0)


def _paint_couch(array: Array, grid: Grid) -> None:
    depths = grid.index_to_world[1, 3] + grid.spacing[1] * np.arange(grid.shape[1])
    array[:, (depths > 131) & (depths < 146)] = -880
    array[:, (np.abs(depths - 132) < 1.6) | (np.abs(depths - 147) < 1.6)] = -150


def _noise(rng: np.random.Generator, grid: Grid) -> Array:
    """Return noise that is shared between neighbours in a slice, as a reconstruction's is."""
    white = rng.random(np.add(grid.shape, (1, 1, 0)), np.float32)
    pairs = white[1:] + white[:-1]
    return (pairs[:, 1:] + pairs[:, :-1] - 2) * (_NOISE_HU * 3**0.5)
