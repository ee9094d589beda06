"""The learned match: a network for each level of detail, which says what voxels are inside each organ."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage

from mreps.appearance.evidence import MARGIN, Estimate, Evaluation, Evidence
from mreps.appearance.learned.features import Inputs, Place, inside_values
from mreps.appearance.view import Source
from mreps.base.arrays import Array, bounds
from mreps.imaging.depths import depth_of, depth_on, lobes_of, moments, solid, without_lobes
from mreps.imaging.masks import occupied_box
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import about
from mreps.imaging.volume import Grid, Volume
from mreps.learning.lattice import THICK, around, lattice, within
from mreps.learning.network import Network
from mreps.learning.stencil import CUBE, Filtered, binomial, margin_of
from mreps.medial.mrep import MRep

SURE = 8.0  # log odds
BAND = 2.0  # a later level asks within so many voxels of the level before from the estimate's boundary
SEARCH = (0.9, 5.0)  # the first asks inside the estimate, and beyond it by so many radii or voxels
VOTES = np.exp(-0.35 * (CUBE**2).sum(axis=1)).astype(np.float32)  # what an answer for each neighbour weighs
ROUNDS = 2  # of each level, but the finest of three
HOLD = 3.0  # log odds lost a radius outside the posed mean: later levels mend a short organ, but not a leak
NECK = 0.15  # of the organ's radius
HELD = 0.75  # the share of a lobe's core that must lie in the m-rep
FEW = 8000  # voxels: if fewer are asked, as many more between them cost little, and lessen the noise
CHUNK = 4096  # voxels at once, which stay in the processor's cache
SD_VOXELS = (0.25, 3.0)  # the least and the most that evidence is said to be off


@dataclass(frozen=True, eq=False)
class Level:
    """The network answers for a voxel and its 26 neighbours, so one voxel in eight is asked."""

    spacing_mm: float
    coarser_mm: float | None  # the spacing of the level before, if there is one
    inputs: Inputs
    network: Network

    @property
    def scale_mm(self) -> float:
        """About how far off the estimates that it is given may be."""
        return self.coarser_mm or 2.5 * self.spacing_mm

    def reach_mm(self, radius_mm: float) -> float:
        """Return how far beyond the estimate of an organ of this size it asks."""
        if self.coarser_mm:
            return BAND * self.coarser_mm
        return max(SEARCH[0] * radius_mm, SEARCH[1] * self.spacing_mm)

    def grid(self, scan: Grid, points: Array) -> Grid:
        """Return the lattice for asking among some points, as far as the scan shows them."""
        inner = lattice(scan, self.spacing_mm, points)
        inner = inner.cropped(within(inner, scan))
        room = margin_of(inner, self.spacing_mm) + 1
        return inner.cropped(tuple(map(slice, -room, inner.shape + room)))

    def box(self, image: Filtered, depth: Volume) -> tuple[slice, ...]:
        """Return the part of a lattice from `grid` in which an organ may be asked about."""
        low, high = bounds(image.grid.index(depth.grid.corners))
        room = image.margin + 1
        start, stop = (np.rint(at).astype(int).clip(room, image.grid.shape - room) for at in (low, high + 1))
        return tuple(map(slice, start, stop))

    def is_thick(self, grid: Grid) -> Array:
        return grid.spacing > THICK * self.spacing_mm


@dataclass(frozen=True, eq=False)
class LearnedMatch:
    organs: tuple[str, ...]  # in the order in which the networks know them
    overlapping: tuple[tuple[str, str], ...]  # the pairs that may share voxels; any other two compete
    levels: tuple[Level, ...]  # coarse to fine

    @property
    def evaluations(self) -> list[Evaluation]:
        return [partial(self.evaluate, level) for level in self.levels]

    def evaluate(
        self, level: Level, source: Source, estimates: Mapping[str, Estimate], names: Sequence[str]
    ) -> dict[str, Evidence]:
        """Ask round each estimate, move the estimate to what was found, and ask again."""
        depths = {name: context(level, source, one) for name, one in estimates.items()}
        finest = level is self.levels[-1]
        rounds = 1 if finest and len(self.levels) > 2 else ROUNDS
        room = (rounds - 1) * (level.coarser_mm or 0.3 * max(moments(depth)[1] for depth in depths.values()))
        corners = [around(depths[name].grid, depths[name].grid.corners, room).corners for name in names]
        grid = level.grid(source.scan.grid, np.concatenate(corners))
        image = Filtered.of(source.squashed(source.on(grid)), grid, level.spacing_mm)
        found: dict[str, tuple[Volume, Volume]] = {}
        pieces = {name: estimates[name].model.figure.solids for name in names}
        for _ in range(rounds):
            for name, (_, depth) in found.items():
                depths[name] = (
                    context(level, source, Estimate(estimates[name].model, depth))
                    if level.coarser_mm
                    else _posed(depths[name], depth)
                )
            held = () if level.coarser_mm else tuple(found)
            for name, (odds, whole) in self._solids(level, image, depths, pieces, held).items():
                depth = depth_of(whole, (1 if finest else 0.6) * MARGIN * level.spacing_mm)
                found[name] = (
                    odds,
                    _without_leaks(depth, estimates[name].model) if level.coarser_mm else depth,
                )
        return {name: Evidence(depth, _spread(odds, depth, level)) for name, (odds, depth) in found.items()}

    def _solids(
        self,
        level: Level,
        image: Filtered,
        depths: Mapping[str, Volume],
        pieces: Mapping[str, int],
        held: Sequence[str],
    ) -> dict[str, tuple[Volume, Volume]]:
        """Return the log odds of each organ that shows: as they are, and without islands or cavities.

        Each may have so many `pieces`, or as many as its estimate. Some are `held` near their estimates.
        """
        boxes = {name: level.box(image, depths[name]) for name in pieces}
        boxes = {name: box for name, box in boxes.items() if all(part.stop > part.start + 1 for part in box)}
        odds = {name: self._odds(level, image, name, depths, box) for name, box in boxes.items()}
        for name in boxes.keys() & held:
            radii = depth_on(depths[name], image.grid.cropped(boxes[name])) / moments(depths[name])[1]
            odds[name] += HOLD * radii.clip(-1, 0.3)
        found = {}
        for name, box in boxes.items():
            rivals = [
                (odds[one], boxes[one]) for one in boxes if one != name and not self._overlap(name, one)
            ]
            field = Volume(_outbid(odds[name], box, rivals), image.grid.cropped(box).index_to_world)
            near = None if level.coarser_mm else depth_on(depths[name], field.grid) > -2 * level.spacing_mm
            if whole := solid(field, near=near, most=max(_pieces(depths[name]), pieces[name])):
                found[name] = field, whole
        return found

    def _overlap(self, first: str, second: str) -> bool:
        return (first, second) in self.overlapping or (second, first) in self.overlapping

    def _odds(
        self, level: Level, image: Filtered, name: str, depths: Mapping[str, Volume], box: tuple[slice, ...]
    ) -> Array:
        """Return the log odds of being inside, on a box. Where none is asked, the estimate decides."""
        grid, thick = image.grid.cropped(box), level.is_thick(image.grid)
        depth, reach = depth_on(depths[name], grid), level.reach_mm(moments(depths[name])[1])
        steps = np.where(thick, 1, 2)
        every = depth[:: steps[0], :: steps[1], :: steps[2]]
        asked = (
            np.argwhere((every > -0.98 * reach) & (every < (reach if level.coarser_mm else np.inf))) * steps
        )
        if level.coarser_mm and len(asked) < FEW:
            between = asked + steps // 2
            asked = np.vstack([asked, between[(between < grid.shape).all(axis=1)]])
        voxels, inside = asked + [part.start for part in box], inside_values(image, depths[name])
        place = Place.of(image.grid.world(voxels), name, depths, level.scale_mm)
        answers = np.empty((len(voxels), len(CUBE)), np.float32)
        for some in (slice(at, at + CHUNK) for at in range(0, len(voxels), CHUNK)):
            part = Place(place.where[some], place.normals[some], place.depths[some])
            values = level.inputs.image(image, voxels[some], part, inside)
            answers[some] = level.network.logits(
                level.inputs.joined(values, part, self.organs.index(name), len(self.organs))
            )
        shape = np.array(grid.shape) + 2
        total, votes = np.zeros((2, np.prod(shape)), np.float32)
        strides = np.array([shape[1] * shape[2], shape[2], 1])
        cells, answers = (asked + 1) @ strides, answers.clip(-SURE, SURE).T.copy()
        for number in np.flatnonzero(~CUBE[:, thick].any(axis=1)):
            total[cells + CUBE[number] @ strides] += VOTES[number] * answers[number]
            votes[cells + CUBE[number] @ strides] += VOTES[number]
        total, votes = (each.reshape(shape)[1:-1, 1:-1, 1:-1] for each in (total, votes))
        return np.divide(
            total, votes, np.where(depth > 0, np.float32(SURE), np.float32(-SURE)), where=votes > 0
        )


def context(level: Level, source: Source, estimate: Estimate) -> Volume:
    """Return an estimate's depth, as far out as the level asks."""
    radius = moments(estimate.depth)[1] if estimate.depth else np.cbrt(estimate.model.volume_mm3 / 4.19)
    reach, spacing = level.reach_mm(radius), level.coarser_mm or 1.5 * level.spacing_mm
    return smoothed_depth(
        estimate.depth_within(source, spacing, 2 * spacing), source.scan.grid, spacing, reach
    )


def smoothed_depth(field: Volume, scan: Grid, spacing_mm: float, reach_mm: float) -> Volume:
    """Return the depth in a field's positive part, on voxels of this spacing."""
    coarse = averaged(field, lattice(scan, spacing_mm, field.grid.corners))
    return depth_of(coarse if coarse.array.max() > 0 else field, reach_mm + spacing_mm / 2)


def _posed(depth: Volume, found: Volume) -> Volume:
    """Return an estimate with the place and most of the size of the solid that was found round it."""
    (here, radius), (there, wanted) = moments(depth), moments(found)
    scale = float(np.clip(wanted / radius, 0.8, 1.3))
    return Volume(
        depth.array * np.float32(scale), about(scale * np.eye(3), here, there) @ depth.index_to_world
    )


def _without_leaks(depth: Volume, model: MRep) -> Volume:
    """Return the solid less any lobe that hangs on a narrow neck and lies mostly outside the m-rep."""
    lobes, count = lobes_of(depth, NECK * moments(depth)[1])
    if count < 2:
        return depth
    sizes = np.bincount(lobes.ravel())[1:]
    held = np.bincount(lobes[model.inside(depth.grid)], minlength=count + 1)[1:]
    kept = (held > HELD * sizes) | (np.arange(count) == np.argmax(held + 0.2 * sizes))
    if kept.all():
        return depth
    return depth_of(
        solid(without_lobes(depth, lobes, np.flatnonzero(kept) + 1)) or depth,
        MARGIN * depth.grid.spacing.min(),
    )


def _pieces(depth: Volume) -> int:
    """Return how many pieces an estimate has. A thin place that coarse voxels lose parts none."""
    return int(ndimage.label(depth.array > -depth.grid.spacing.min())[1])


def _outbid(odds: Array, box: tuple[slice, ...], rivals: Sequence[tuple[Array, tuple[slice, ...]]]) -> Array:
    """Return an organ's log odds against the likeliest of the background and its rivals."""
    best = np.zeros_like(odds)
    for other, theirs in rivals:
        shared = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(box, theirs, strict=True)]
        if all(start < stop for start, stop in shared):
            here, there = (
                tuple(
                    slice(start - part.start, stop - part.start)
                    for (start, stop), part in zip(shared, own, strict=True)
                )
                for own in (box, theirs)
            )
            np.maximum(best[here], other[there], out=best[here])
    return odds - best


def _spread(odds: Volume, depth: Volume, level: Level) -> Volume:
    """Return the SD of the boundary's place: the width of the zone in which the odds are near even."""
    odds = odds.cropped(occupied_box(odds.array > 1 - SURE))
    coarse = around(lattice(depth.grid, 2 * level.spacing_mm, depth.grid.corners), depth.grid.corners)
    steps = np.rint(2 * level.spacing_mm / coarse.spacing - 0.01).astype(int)
    unsure, band = (
        binomial(binomial(averaged(field, coarse).array, steps), steps)
        for field in (
            odds.with_array(np.maximum(1 - np.square(np.tanh(odds.array / 2)) - 0.005, 0)),
            depth.with_array(np.maximum(1 - np.abs(depth.array) / np.float32(1.5 * level.spacing_mm), 0)),
        )
    )
    # Across a logistic step with an SD of s, 4 p (1 - p) integrates to 2.2 s; the band, to 1.5 voxels.
    voxels = (unsure + 0.01) / (band + 0.01) * np.float32(1.5 / 2.2)
    return Volume(np.float32(level.spacing_mm) * voxels.clip(*SD_VOXELS), coarse.index_to_world)
