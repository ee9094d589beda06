"""Rules by which one structure is made of others, such as `(Prostate + Vesicles) + 7 - Rectum`.

They are read from left to right. `+`, `-` and `&`, with a space on each side, give a union, a difference and
an intersection. A number grows or shrinks by so many mm; six numbers with commas between do so to the right,
left, anterior, posterior, inferior and superior. A name that could be misread stands in double quotes.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Union

import numpy as np

from mreps.base.arrays import Array, bounds
from mreps.base.errors import InputError
from mreps.imaging.isosurface import surface_of
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Grid, Volume

WIDEST_MM = 100.0
FINEST_MM, MOST_VOXELS = 0.7, 1_500_000
_SHORTFALL = 0.2  # voxels by which the outermost centres of a mask lie within its surface, on the whole
_LONGEST_RULE = 40  # names, signs and margins
_MARGIN = r"\d+(?:\.\d+)?(?:(?:,\s*\d+(?:\.\d+)?){5})?(?:\s*mm)?"
_TOKEN = re.compile(r'\s*("(?:[^"]|"")+"|[()]|[-+&](?=\s)|[^"()]+?(?=\s+[-+&]\s|\s*\)|\s*$))')

Operand = Union["Rule", str]


@dataclass(frozen=True)
class Rule:
    left: Operand
    sign: str
    right: Operand | tuple[float, ...]  # margins: right, left, anterior, posterior, inferior, superior


def parsed(text: str) -> Operand:
    tokens = _TOKEN.findall(text)
    try:
        if "".join("".join(tokens).split()) != "".join(text.split()) or len(tokens) > _LONGEST_RULE:
            raise ValueError
        return _group(iter(["(", *tokens, ")", ""][1:]), outermost=True)
    except (ValueError, StopIteration):
        raise InputError(
            f'"{text}" is no rule. Write one such as "CTV + 7", "CTV + 7,7,7,4,7,7" or "PTV - (Rectum + 2)", '
            f"with spaces round each sign and margins up to {WIDEST_MM:g} mm."
        ) from None


def _group(tokens: Iterator[str], outermost: bool = False) -> Operand:
    found = _operand(next(tokens), tokens)
    while (sign := next(tokens)) != ")":
        token = next(tokens)
        if sign not in ("+", "-", "&"):
            raise ValueError
        if sign != "&" and re.fullmatch(_MARGIN, token):
            margins = tuple(map(float, token.removesuffix("mm").split(",")))
            if max(margins) > WIDEST_MM:
                raise ValueError
            found = Rule(found, sign, margins * (6 // len(margins)))
        else:
            found = Rule(found, sign, _operand(token, tokens))
    if outermost and next(tokens):
        raise ValueError
    return found


def _operand(token: str, tokens: Iterator[str]) -> Operand:
    if token in ("", ")", "+", "-", "&"):
        raise ValueError
    if token == "(":
        return _group(tokens)
    return token[1:-1].replace('""', '"') if token[0] == '"' else token


def written(rule: Operand | tuple[float, ...]) -> str:
    """Return the text that `parsed` reads as this rule."""
    if isinstance(rule, tuple):
        return ",".join(f"{mm:g}" for mm in (rule if len(set(rule)) > 1 else rule[:1]))
    if isinstance(rule, str):
        plain = not re.fullmatch(_MARGIN, rule) and not re.search(r'["()]|(^|\s)[-+&](\s|$)', rule)
        return rule if plain else '"{}"'.format(rule.replace('"', '""'))
    right = f"({written(rule.right)})" if isinstance(rule.right, Rule) else written(rule.right)
    return f"{written(rule.left)} {rule.sign} {right}"


def sources(rule: Operand | tuple[float, ...]) -> list[str]:
    """Return the names of the structures that it is made of."""
    if isinstance(rule, Rule):
        return [*sources(rule.left), *sources(rule.right)]
    return [rule] if isinstance(rule, str) else []


def made(rule: Operand, surfaces: Mapping[str, Surface | None]) -> Surface | None:
    """Return what the rule makes of these structures; None is an empty one."""
    if isinstance(rule, str):
        return surfaces[rule]
    if (box := _box(rule, surfaces)) is None:
        return None
    margin = _reach(rule) + 2  # what lies so far outside can still bear on what lies within
    low, high = box[0] - margin, box[1] + margin
    spacing = max(FINEST_MM, float(np.cbrt(np.prod(high - low) / MOST_VOXELS)))
    grid = Grid.spanning(low, high, spacing)
    return surface_of(Volume(_mask(rule, surfaces, grid), grid.index_to_world))


def _box(rule: Operand, surfaces: Mapping[str, Surface | None]) -> Array | None:
    """Return the two corners of a box that holds what the rule makes."""
    if isinstance(rule, str):
        return None if (surface := surfaces[rule]) is None else np.array(bounds(surface.vertices))
    left = _box(rule.left, surfaces)
    if isinstance(rule.right, tuple):
        growth = np.reshape(rule.right, (3, 2)).T * [[-1], [1]] * (rule.sign == "+")
        return None if left is None else left + growth
    right = _box(rule.right, surfaces)
    if rule.sign == "-":
        return left
    if left is None or right is None:
        return None if rule.sign == "&" else right if left is None else left
    if rule.sign == "+":
        return np.array([np.minimum(left[0], right[0]), np.maximum(left[1], right[1])])
    shared = np.array([np.maximum(left[0], right[0]), np.minimum(left[1], right[1])])
    return shared if (shared[0] < shared[1]).all() else None


def _reach(rule: Operand | tuple[float, ...], outermost: bool = True) -> float:
    if not isinstance(rule, Rule):
        return 0.0
    if isinstance(rule.right, tuple):
        own = 0.0 if outermost and rule.sign == "+" else max(rule.right)
        return own + _reach(rule.left, outermost)
    whole = outermost and rule.sign == "+"
    return max(_reach(rule.left, outermost and rule.sign != "&"), _reach(rule.right, whole))


def _mask(rule: Operand, surfaces: Mapping[str, Surface | None], grid: Grid) -> Array:
    if isinstance(rule, str):
        return np.zeros(grid.shape, bool) if (surface := surfaces[rule]) is None else surface.fill(grid).array
    left = _mask(rule.left, surfaces, grid)
    if isinstance(rule.right, tuple):
        margins = np.reshape(rule.right, (3, 2)) / grid.spacing[0]
        return _grown(left, margins) if rule.sign == "+" else ~_grown(~left, margins[:, ::-1])
    right = _mask(rule.right, surfaces, grid)
    return left | right if rule.sign == "+" else left & (right if rule.sign == "&" else ~right)


def _grown(inside: Array, margins: Array) -> Array:
    """Dilate by an ellipsoid that has its own radius, in voxels, to each side of each axis."""
    costs = np.where(inside, np.float32(0), np.float32(2))
    for axis, sides in enumerate(margins + _SHORTFALL * (margins > 0)):
        before = np.moveaxis(costs, axis, 0)
        after = before.copy(order="K")
        for radius, way in zip(sides, (-1, 1), strict=True):
            source, target = before[::way], after[::way]
            for step in range(1, int(radius) + 1):
                np.minimum(
                    target[step:], source[:-step] + np.float32((step / radius) ** 2), out=target[step:]
                )
        costs = np.moveaxis(after, 0, axis)
    return costs <= 1
