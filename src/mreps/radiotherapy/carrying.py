"""A plan's structures and its dose on a treatment day."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Volume
from mreps.medial.warp import Warp, slices_of
from mreps.radiotherapy.body import body_in
from mreps.radiotherapy.roles import in_order
from mreps.radiotherapy.rules import made, parsed, sources
from mreps.radiotherapy.structures import Structure


def carried(
    structures: Sequence[Structure],
    found: Mapping[str, Surface | None],
    warp: Warp,
    couch: Array,
    ct: Volume | None,
) -> tuple[Structure, ...]:
    """Return the structures as they lie on a day. `warp` and `couch` lead there from the plan.

    Those that were `found` on the day stand as they are, and an organ that was not follows the warp. So does
    the body, unless the day's image is a `ct`. One that was found as None has failed: it is left empty, and
    so is whatever is made of it.
    """
    motions: dict[str, Callable[[Array], Array]] = {
        "rigid": partial(apply, warp.background),
        "couch": partial(apply, couch),
    }
    today: dict[str, Structure] = {}
    failed = {name for name, surface in found.items() if surface is None}
    for one in in_order(structures):
        move = motions.get(one.role, warp.points)
        if one.name in found:
            surface: Surface | None = found[one.name]
        elif one.rule and not failed.isdisjoint(sources(parsed(one.rule))):
            surface = None
            failed.add(one.name)
        elif one.rule:
            surface = made(parsed(one.rule), {name: other.surface for name, other in today.items()})
        else:
            surface = one.surface and Surface(move(one.surface.vertices), one.surface.triangles)
            if surface and ct and one.role == "body":
                surface = body_in(ct, surface)
        marks = tuple(replace(mark, points=move(mark.points)) for mark in one.marks)
        today[one.name] = replace(one, surface=surface, marks=marks)
    return tuple(today[one.name] for one in structures if one.name in today)


@dataclass(frozen=True, eq=False)
class Fraction:
    """The dose of one day, at the plan's tissue. It is carried, and not recalculated."""

    planned: Volume  # one fraction's dose in Gy, on the plan
    warp: Warp  # from the plan to the day
    couch: Array  # 4 x 4 likewise: where the beams stood
    own: Volume | None = None  # the day's own dose, which counts wherever its grid reaches

    def at(self, points: Array) -> Array:
        return self.on_the_day(self.warp.points(points))

    def on_the_day(self, today: Array) -> Array:
        """Return the dose at points of the day's own world."""
        dose = dose_at(self.planned, apply(np.linalg.inv(self.couch), today))
        return (
            dose
            if self.own is None
            else np.where(self.own.grid.contains(today), self.own.sample(today), dose)
        )

    def on(self, grid: Grid) -> Array:
        return np.stack([self.at(points) for points in slices_of(grid)], axis=2)


def dose_at(dose: Volume, points: Array) -> Array:
    return dose.sample(points) * dose.grid.contains(points)
