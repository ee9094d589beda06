"""Alignment by named points."""

import numpy as np

from mreps.base.arrays import Array, norm
from mreps.base.errors import InputError
from mreps.imaging.marks import Landmarks, landmark_key
from mreps.imaging.transforms import apply, procrustes


def match_landmarks(
    reference: Landmarks, given: Landmarks | None, *, scale: bool
) -> tuple[Array, tuple[str, ...]]:
    """Return the motion that carries the reference's points to their namesakes, with notes on the fit."""
    given = given or Landmarks((), np.zeros((0, 3)), np.zeros(0))
    places = _places(given)
    pairs = [(row, places[name]) for name, row in _places(reference).items() if name in places]
    missing = ", ".join(name for name in reference.names if landmark_key(name) not in places)
    if len(pairs) < 3:
        raise InputError(
            f"Aligning needs three of the landmarks {', '.join(reference.names)}, and "
            f"{', '.join(given.names) or 'none'} were given. Place them under those names."
        )
    rows, others = np.array(pairs).T
    source, target = reference.points[rows], given.points[others]
    tolerances = np.maximum(np.hypot(reference.tolerances_mm[rows], given.tolerances_mm[others]), 0.1)
    names = [given.names[row] for row in others]
    for points in (source, target):
        spreads = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
        if spreads[1] <= 0.05 * spreads[0]:
            raise InputError(
                f"The landmarks {', '.join(names)} lie on one line, which leaves the turn about it open. "
                "Add one well off that line."
            )

    def fit(points: Array) -> tuple[Array, Array]:
        matrix = procrustes(points, target, scale=scale, weights=tolerances**-2)
        return matrix, norm(apply(matrix, points) - target)

    (matrix, errors), mirror_errors = fit(source), fit(source * [-1, 1, 1])[1]
    if norm(errors / tolerances) > 2 * norm(mirror_errors / tolerances) + 1:
        raise InputError(
            "The landmarks are a mirror image of the training ones. Check whether left and right are swapped."
        )
    # Swapped names among three points, or RAS read as LPS, fit well but turn the patient over.
    if np.trace(matrix[:3, :3]) < np.linalg.det(matrix[:3, :3]) ** (1 / 3):
        raise InputError(
            "The landmarks turn the patient by more than 90°, as mirrored ones do. Check whether left and "
            "right, or RAS and LPS, are swapped."
        )
    notes = [f"Aligned without the landmarks {missing}."] if missing else []
    worst = int(np.argmax(errors / tolerances))
    if errors[worst] > max(3 * tolerances[worst], 0.2 * norm(target - target.mean(axis=0)).mean()):
        notes.append(f"The landmark {names[worst]} is {errors[worst]:.0f} mm from where the others put it.")
    return matrix, tuple(notes)


def _places(landmarks: Landmarks) -> dict[str, int]:
    places: dict[str, int] = {}
    for row, name in enumerate(landmarks.names):
        if places.setdefault(landmark_key(name), row) != row:
            raise InputError(f"Two landmarks are named {name}. Give each its own name.")
    return places
