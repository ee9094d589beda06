"""Aligning labelled scans with one another: by their organs' centres and, if need be, by a turn about z."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mreps.alignment.localiser import MIRROR, is_stack, turn
from mreps.base.arrays import Array
from mreps.imaging.masks import points_in
from mreps.imaging.transforms import about, apply
from mreps.imaging.volume import Volume

ANGLES = 48
RINGS, HEIGHTS = np.array([0.4, 0.8, 1.2, 1.7, 2.3, 3.0]), np.array([-1.2, -0.6, 0, 0.6, 1.2])  # in SDs
GAIN = 0.1  # in correlation: what a turn must gain to be believed
SLIGHT = np.radians(25)  # a smaller turn is anatomy, unless other scans are turned further


@dataclass(frozen=True, eq=False)
class Outline:
    """A labelled scan in its own world."""

    overview: Volume
    masks: Mapping[str, Volume]


def poses_of(cases: Sequence[Outline], known: Sequence[Array | None]) -> list[Array]:
    """Return each case's `prior_to_scan`. Those that are `known` stay, and at least one must be."""
    points = [{name: points_in(mask)[:500] for name, mask in case.masks.items()} for case in cases]
    centroids = [{name: own.mean(axis=0) for name, own in case.items()} for case in points]
    spread = np.median([np.concatenate([*case.values()]).std(axis=0) for case in points], axis=0)
    names = sorted({name for case in cases for name in case.masks})
    poses = {number: pose for number, pose in enumerate(known) if pose is not None}
    free = [number for number in range(len(cases)) if number not in poses]
    for _ in range(3 if free else 0):
        usual = _usual_places(centroids, poses)
        centre = np.mean([*usual.values()], axis=0)
        placed = poses | {
            number: _centred(poses.get(number, np.eye(4)), centroids[number], usual) for number in free
        }
        rings = {
            number: _rings(cases[number], names, apply(pose, centre), spread)
            for number, pose in placed.items()
        }
        turned = {number: _turned(rings[number], pose[:3, :3]) for number, pose in poses.items()}
        total = np.sum([*turned.values()], axis=0)
        wanted = {
            number: _best_turn(
                rings[number], total - turned.get(number, 0), is_stack(cases[number].overview.grid)
            )
            for number in free
        }
        common = np.mean([gain > GAIN and abs(angle) > SLIGHT for angle, _, gain in wanted.values()]) >= 0.25
        for number, (angle, flipped, gain) in wanted.items():
            believed = common or (gain > 2 * GAIN and (flipped or abs(angle) > SLIGHT))
            pose = turn(angle) @ (MIRROR if flipped else np.eye(4)) if believed else np.eye(4)
            poses[number] = _centred(pose, centroids[number], usual)
    return [poses[number] for number in range(len(cases))]


def _centred(pose: Array, centroids: Mapping[str, Array], usual: Mapping[str, Array]) -> Array:
    """Return the pose, shifted so that a case's organs lie on their usual places."""
    shared = [name for name in centroids if name in usual] or [*centroids]
    there = np.mean([usual.get(name, centroids[name]) for name in shared], axis=0)
    return about(pose[:3, :3], there, np.mean([centroids[name] for name in shared], axis=0))


def are_turned(poses: Sequence[Array]) -> bool:
    """Whether scans lie in several turns."""
    return any(pose[0, 0] < np.cos(SLIGHT) * np.linalg.norm(pose[:3, 0]) for pose in poses)


def _usual_places(centroids: Sequence[Mapping[str, Array]], poses: Mapping[int, Array]) -> dict[str, Array]:
    found: dict[str, list[Array]] = {}
    for number, pose in poses.items():
        for name, centroid in centroids[number].items():
            found.setdefault(name, []).append(apply(np.linalg.inv(pose), centroid))
    return {name: np.mean(places, axis=0) for name, places in found.items()}


def _rings(case: Outline, names: Sequence[str], centre: Array, spread: Array) -> Array:
    """Return (image and labels, heights, rings, angles), less each ring's mean over the heights."""
    radius = np.sqrt(np.mean(spread[:2] ** 2)) * 1.4
    ring = radius * RINGS[:, None] * np.exp(2j * np.pi * np.arange(ANGLES) / ANGLES)
    points = centre + np.stack(
        np.broadcast_arrays(ring.real, ring.imag, spread[2] * HEIGHTS[:, None, None]), axis=-1
    )
    values = case.overview.sample(points)
    ranks = np.searchsorted(np.sort(values, axis=None), values).astype(float)
    labels = [case.masks[name].sample(points) if name in case.masks else 0 * ranks for name in names]
    parts = [part - part.mean(axis=(1, 3), keepdims=True) for part in (ranks[None], np.array(labels))]
    return np.concatenate([part / (np.sqrt(2 * np.sum(part**2)) + 1e-9) for part in parts])


def _turned(rings: Array, linear: Array) -> Array:
    """Return rings as the prior's frame has them."""
    steps = round(np.arctan2(linear[1, 0], linear[0, 0]) * ANGLES / (2 * np.pi))
    return np.roll(rings[:, :: -1 if linear[2, 2] < 0 else 1], -steps, axis=-1)


def _best_turn(rings: Array, usual: Array, may_flip: bool) -> tuple[float, bool, float]:
    """Return the angle, whether z is reversed, and the gain in correlation over the upright pose."""
    spectra = (
        np.fft.rfft([rings, rings[:, ::-1]]) * np.fft.rfft(usual / (np.linalg.norm(usual) + 1e-9)).conj()
    )
    scores = np.fft.irfft(spectra.sum(axis=(1, 2, 3)), ANGLES)
    scores[1] -= GAIN / 2 if may_flip else np.inf
    flipped, step = np.unravel_index(scores.argmax(), scores.shape)
    angle = float(np.angle(np.exp(2j * np.pi * step / ANGLES)))
    return angle, bool(flipped), float(scores.max() - scores[0, 0])
