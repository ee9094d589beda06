"""Whether a label is sound: by the prior's result or, where that errs, by the image round the label."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array
from mreps.imaging.depths import ball_radius, surface_of
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume
from mreps.segmentation.result import OrganResult
from mreps.uncertainty.verdict import GOOD_FROM, Verdict

STYLE = 0.05  # radii by which two sound boundaries differ, however sure the result is
SOUND = 0.46  # the most that a sound label's gaps have of minus the mean log likelihood
LEAK = (0.03, 7.0)  # and no larger share of its boundary lies outside by so many allowances
AGREEING = (0.4, 0.9)  # a label with less of the boundary within so many allowances is wrong as a whole
BACKED = 0.08  # as SOUND, for the lesser of each point's gaps from the result and from the evidence
BACKING_DICE = (0.75, 0.85)  # the least with that evidence: beside a usable result, and a failed one
POINTS = 3000  # of each boundary, at which two are compared


@dataclass(frozen=True, eq=False)
class Comparison:
    """A label's solid, beside the organ that it is judged by."""

    depth: Volume
    surface: Surface
    reference: OrganResult
    backed: bool = False  # the reference is the evidence round the label, and that bears it out

    @classmethod
    def of(
        cls, depth: Volume, own: OrganResult, rematch: Callable[[Volume], Volume | None] | None
    ) -> "Comparison":
        """Compare with the prior's result; or, if that alone doubts the label, with what `rematch` finds."""
        first = cls(depth, surface_of(depth), own)
        failed = own.verdict.grade == "failed"
        if (first.is_sound and first.dice >= GOOD_FROM and not failed) or not (
            found := rematch and rematch(depth)
        ):
            return first
        second = replace(first, reference=own.reshaped(found, ()))
        gaps = np.minimum(np.abs(first._outward), np.abs(second._outward))
        if _surprise(gaps) > BACKED or second.dice < max(BACKING_DICE[failed], first.dice):
            return first
        verdict = Verdict(max(own.verdict.expected_dice, second.dice))
        return replace(second, reference=replace(second.reference, verdict=verdict), backed=True)

    @cached_property
    def dice(self) -> float:
        inside, theirs = self.depth.array > 0, self.reference.surface
        shared = np.sum(inside & theirs.fill(self.depth.grid).array)
        return float(2 * shared / (inside.sum() + theirs.volume_mm3 / self.depth.grid.voxel_mm3))

    @property
    def is_sound(self) -> bool:
        return self.backed or not (
            max(_surprise(self._outward), _surprise(self._missed)) > SOUND
            or np.quantile(self._outward, 1 - LEAK[0]) > LEAK[1]
            or self.is_off_all_round
        )

    @property
    def is_off_all_round(self) -> bool:
        return bool(np.quantile(self._missed, AGREEING[0]) > AGREEING[1])

    @cached_property
    def _outward(self) -> Array:
        """How far points of the label's boundary lie outside the reference, in allowances."""
        heights, feet = self.reference.surface.heights(self.surface.vertices[_some(self.surface)])
        return heights / allowances(self.reference)[feet]

    @cached_property
    def _missed(self) -> Array:
        """How far points of the reference's boundary lie from the label's, in allowances."""
        some = _some(self.reference.surface)
        heights = self.surface.heights(self.reference.surface.vertices[some])[0]
        return np.abs(heights) / allowances(self.reference)[some]


def allowances(organ: OrganResult) -> Array:
    """Return how far from each of a result's vertices a sound label usually lies."""
    return organ.risk.median_mm + STYLE * ball_radius(organ.surface.volume_mm3)


def _surprise(gaps: Array) -> float:
    """Weigh gaps by a likelihood with heavy tails, since the reference errs in places too."""
    return float(np.mean(np.log1p((gaps / 2) ** 2)))


def _some(surface: Surface) -> slice:
    return np.s_[:: len(surface.vertices) // POINTS + 1]
