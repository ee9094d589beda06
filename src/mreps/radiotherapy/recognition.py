"""Find the rule by which a plan's structure was made of others, from their contours alone.

On the boundary of `A + 5` the signed distance from A is 5 everywhere, and unions, differences and
intersections are least and greatest signed distances. So rules are tried on a few hundred boundary points,
and only the best is made in full and compared.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mreps.base.arrays import Array, bounds
from mreps.imaging.surface import Surface
from mreps.radiotherapy.rules import Operand, Rule, made, sources

POINTS = 700
WIDEST_MM, STEP_MM = 30.0, 0.5  # of the margins that are tried
AGREEING = 0.95  # of a boundary must lie on the rule's, within what the contours can show
WORTH_A_TERM = 0.01  # of the boundary; so much may also lie far off
MOST_TERMS = 3
_MARGINS = np.array(sorted(np.arange(-WIDEST_MM / 2, WIDEST_MM + STEP_MM, STEP_MM), key=abs))


@dataclass(frozen=True, eq=False)
class _Guess:
    rule: Operand
    heights: Array  # of the boundary's points over what the rule makes, in tolerances

    @property
    def agreeing(self) -> float:
        return float(np.mean(np.abs(self.heights) < 1))

    @property
    def fits(self) -> bool:
        return self.agreeing > AGREEING and np.mean(np.abs(self.heights) > 2.5).item() < WORTH_A_TERM

    @property
    def merit(self) -> float:
        return self.agreeing + self.closeness / 4 - WORTH_A_TERM * _terms(self.rule)

    @property
    def closeness(self) -> float:
        return float(np.mean(1 / (1 + self.heights**2)))


def recognised(surface: Surface, others: Mapping[str, Surface], voxel: Array) -> Operand | None:
    """Return a rule that makes the surface of the others. `voxel` has the edges of the plan's as columns."""
    points, tolerances = _probes(surface, voxel)
    low, high = bounds(surface.vertices)
    near = {name: one for name, one in others.items() if _gap(one, low, high) < WIDEST_MM}
    heights = {name: one.heights(points)[0] for name, one in near.items()}
    guesses = [_extended(_best(name, own, tolerances), heights, tolerances) for name, own in heights.items()]
    guesses = [guess for guess in guesses if guess.fits]
    if not any(len(sources(guess.rule)) == 1 for guess in guesses):
        guesses += _unequal(points, tolerances, near, low, high)
    good = [guess for guess in guesses if guess.fits]
    for guess in sorted(good, key=lambda one: -one.merit)[:3]:
        if whole := made(guess.rule, near):  # it may have parts that the structure lacks
            theirs, their_tolerances = _probes(whole, voxel)
            if _Guess(guess.rule, surface.heights(theirs)[0] / their_tolerances / 1.2).fits:
                return guess.rule
    return None


def _probes(surface: Surface, voxel: Array) -> tuple[Array, Array]:
    """Return points of a boundary, and how far off each may be: most where it faces across the slices."""
    chosen = np.random.default_rng(0).choice(
        len(surface.areas), POINTS, p=surface.areas / surface.areas.sum()
    )
    return surface.vertices[chosen], 0.4 + 0.6 * np.linalg.norm(surface.normals[chosen] @ voxel, axis=1)


def _gap(surface: Surface, low: Array, high: Array) -> float:
    first, last = bounds(surface.vertices)
    return float(np.maximum(first - high, low - last).max())


def _terms(rule: Operand | tuple[float, ...]) -> float:
    """Return how many things a rule has to say. A margin is half a thing, and six are more."""
    if isinstance(rule, Rule):
        return _terms(rule.left) + _terms(rule.right)
    return 1 if isinstance(rule, str) else 0.5 if len(set(rule)) == 1 else 1.5


def _best(name: str, heights: Array, tolerances: Array, to: _Guess | None = None, sign: str = "") -> _Guess:
    """Return the guess with this structure's best margin: alone, or joined `to` another by a sign."""
    tried = (heights - _MARGINS[:, None]) / tolerances
    if to:
        joined = np.minimum if sign == "+" else np.maximum
        tried = joined(to.heights, -tried if sign == "-" else tried)
    scores = np.mean(1 / (1 + tried**2), axis=1)
    best = int(np.argmax(scores * np.where(_MARGINS == 0, 1 + WORTH_A_TERM, 1)))
    mm = float(_MARGINS[best])
    term = Rule(name, "+" if mm > 0 else "-", (abs(mm),) * 6) if mm else name
    return _Guess(Rule(to.rule, sign, term) if to else term, tried[best])


def _extended(guess: _Guess, heights: Mapping[str, Array], tolerances: Array) -> _Guess:
    """Add the terms that explain most of what is left, while that is worth it."""
    for _ in range(MOST_TERMS - 1):
        if not 0.2 < guess.agreeing < 1 - WORTH_A_TERM:
            break
        further = (_best(*pair, tolerances, guess, sign) for pair in heights.items() for sign in "+-&")
        best = max(further, key=lambda one: one.merit)
        if best.merit <= guess.merit:
            break
        guess = best
    return guess


def _unequal(
    points: Array, tolerances: Array, others: Mapping[str, Surface], low: Array, high: Array
) -> Iterator[_Guess]:
    """Yield six margins of each structure, or union of two, that lies within the box and nearly fills it."""
    boxes = {name: np.array(bounds(one.vertices)) for name, one in others.items()}
    within = [name for name, box in boxes.items() if (box[0] > low - 2).all() and (box[1] < high + 2).all()]
    for names in *combinations(within, 1), *combinations(within[:8], 2):
        first, last = bounds(np.concatenate([boxes[name] for name in names]))
        margins = np.column_stack([first - low, high - last]).ravel()
        if margins.max() > WIDEST_MM:
            continue
        vertices = np.concatenate([others[name].vertices for name in names]).astype(np.float32)
        arms = points.astype(np.float32)[:, None] - vertices[:: len(vertices) // 3000 + 1]
        squares = np.stack([arms.clip(None, 0), arms.clip(0)], axis=3).reshape(*arms.shape[:2], 6) ** 2
        for _ in range(4):
            nearest = _nearest(squares, margins)
            weights = 1 / tolerances / (1 + (_heights(nearest, margins) / tolerances) ** 2)
            fitted = np.linalg.lstsq(nearest * weights[:, None], weights)[0]
            margins = np.where(fitted > WIDEST_MM**-2, np.abs(fitted + 1e-9) ** -0.5, margins)
        margins = _rounded(margins)
        if margins.max() > 0:
            whole = Rule(names[0], "+", names[-1]) if names[1:] else names[0]
            heights = _heights(_nearest(squares, margins), margins)
            yield _Guess(Rule(whole, "+", tuple(margins.tolist())), heights / tolerances)


def _nearest(squares: Array, margins: Array) -> Array:
    """Return each point's squared reach, to each side, from the vertex whose ellipsoid comes nearest."""
    scales = np.maximum(margins, 1, dtype=np.float32) ** -2
    return squares[np.arange(len(squares)), (squares @ scales).argmin(axis=1)]


def _heights(nearest: Array, margins: Array) -> Array:
    scales = np.maximum(margins, 1) ** -2
    gauge = np.sqrt(nearest @ scales) + 1e-6
    return (gauge - 1) * gauge / (np.sqrt(nearest @ scales**2) + 1e-6)


def _rounded(margins: Array) -> Array:
    """Planners give most sides one margin, so those that are nearly the usual one are taken to be it."""
    usual = np.median(margins)
    alike = np.abs(margins - usual) < [0.7, 0.7, 0.7, 0.7, 1.2, 1.2]
    margins = np.where(alike, margins[alike].mean() if alike.any() else usual, margins)
    return np.where(margins < 1.2, 0, np.rint(margins / STEP_MM) * STEP_MM)
