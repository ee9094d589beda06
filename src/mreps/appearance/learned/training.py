"""Training the learned match. Each level learns by itself, from true labels that are put wrong on purpose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mreps.appearance.evidence import Estimate
from mreps.appearance.example import Labelled
from mreps.appearance.learned.augmentation import altered, deformed
from mreps.appearance.learned.features import Inputs, Place, inside_values
from mreps.appearance.learned.match import LearnedMatch, Level, context, smoothed_depth
from mreps.appearance.surround import GAS_HU
from mreps.appearance.view import Source
from mreps.base.arrays import Array
from mreps.imaging.depths import ball_radius, depth_on, moments
from mreps.imaging.masks import points_in
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import about
from mreps.imaging.volume import Volume
from mreps.learning.lattice import around
from mreps.learning.network import Network, batches
from mreps.learning.stencil import CUBE, Filtered, groups, noise_sds, random_linear, relit
from mreps.medial.mrep import MRep

BATCH = 384
SEEN = 4  # times that each sample is drawn
COPIES = 16  # of the cases, at least; more of few cases, and on the first level, where they are cheap
ORDINARY = 10  # with fewer cases than this, more of the copies are altered
COARSEST, FINEST, FINEST_OF_LARGEST = 5.5, 22, 45  # voxels to a radius
MOST_RATIO = 2.1  # between two levels' spacings
NEARER, WAY = (0.2, 1.6), (-0.4, 1.4)  # how much of the way the first estimate has come, in place and in size
SIZE = 0.1  # the SD of the log of that size
LOST = (0.25, 0.6)  # the share of first estimates that are far off, and by how many radii
LIGHT = {True: (0.1, 0.1), False: (0.15, 0.15)}  # those of contrast and brightness, in CT and otherwise


@dataclass(frozen=True)
class Regime:
    """How a level's network is built and trained."""

    hidden: tuple[int, ...]
    effort: float  # times the plan's steps
    noise: float  # the SD on the far values
    distortion: tuple[float, float, float]  # the SDs of the stencil's turn, stretch and jitter


FIRST = Regime((128, 96, 64), 1.6, 0.4, (0.2, 0.2, 0.18))
LATER = Regime((128, 64), 1.0, 0.6, (0.13, 0.13, 0.1))


def untrained(
    means: Mapping[str, MRep], overlapping: tuple[tuple[str, str], ...], voxel_mm: float
) -> LearnedMatch:
    """Choose the levels, by the organs' sizes and the scans' finest spacing."""
    radii = np.array([ball_radius(mean.volume_mm3) for mean in means.values()])
    typical = float(np.exp(np.log(radii).mean()))
    finest = max(voxel_mm, typical / FINEST, radii.max() / FINEST_OF_LARGEST)
    coarsest = max(typical / COARSEST, 1.6 * finest)
    spacings = np.geomspace(
        coarsest, finest, 1 + int(np.ceil(np.log(coarsest / finest) / np.log(MOST_RATIO)))
    )
    pairs = zip(spacings.tolist(), [None, *spacings.tolist()], strict=False)
    return LearnedMatch(
        tuple(means), overlapping, tuple(Level(*pair, Inputs.usual(), Network(())) for pair in pairs)
    )


@dataclass(frozen=True, eq=False)
class Plan:
    """One level's training."""

    match: LearnedMatch
    number: int  # of the level
    means: dict[str, MRep]
    steps: int
    rates: tuple[float, float]
    registered: bool = False  # whether a template places the prior, so that the organs' surroundings stay put


def train_level(plan: Plan, cases: Sequence[Callable[[], Labelled]]) -> Level:
    """Train a level from nothing, or on from its network. The cases are made one at a time."""
    level, rng = plan.match.levels[plan.number], np.random.default_rng([plan.number, len(cases), plan.steps])
    copies = -(-COPIES * (3 if not level.coarser_mm else 2 if len(cases) < ORDINARY else 1) // len(cases))
    each = max(plan.steps * BATCH // (SEEN * copies * len(cases) * len(plan.means)), 16)
    parts = []
    for make in cases:
        case = make()
        for copy in range(copies):
            plain = len(cases) >= ORDINARY and (rng.random() < 0.5 if copies == 1 else copy % 2 == 0)
            parts += _samples(plan, case, each, plain, len(cases), rng)
    inputs, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    regime = LATER if level.coarser_mm else FIRST
    sizes = inputs.shape[1], *regime.hidden, len(CUBE)
    network = level.network if level.network.layers else Network.random(sizes, rng)
    sds = noise_sds(level.inputs.distances, len(case.source.scan.channels), regime.noise)
    batch = batches(inputs, targets, BATCH, sds, rng)
    return replace(level, network=network.trained(batch, round(plan.steps * regime.effort), plan.rates))


def _samples(
    plan: Plan, case: Labelled, count: int, plain: bool, cases: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Return the inputs and targets of each organ, from one copy of a case."""
    level, few = plan.match.levels[plan.number], 1 / np.sqrt(cases)
    if not plain:
        centre = np.mean([mask.grid.centre for mask in case.masks.values()], axis=0)
        case = case.transformed(about(random_linear(1, 0.06, 0.04 + 0.04 * few, rng)[0], centre, centre))
    source, scan = case.source, case.source.scan.grid
    reaches = {name: level.reach_mm(ball_radius(mean.volume_mm3)) for name, mean in plan.means.items()}
    usual = (
        {}
        if level.coarser_mm
        else {name: context(level, source, Estimate(mean)) for name, mean in plan.means.items()}
    )
    corners = [
        around(mask.grid, mask.grid.corners, reaches[name]).corners for name, mask in case.masks.items()
    ]
    grid = level.grid(scan, np.concatenate(corners + [one.grid.corners for one in usual.values()]))
    shares = {
        name: averaged(mask, grid.cropped(grid.box(mask.grid.corners, 2 * grid.spacing.max())))
        for name, mask in case.masks.items()
    }
    values, hollow = (
        source.on(grid),
        [name for name, mask in case.masks.items() if _is_hollow(source, mask, plan.means[name])],
    )
    if not plain:
        if level is not plan.match.levels[-1] and rng.random() < 0.5 + few:
            values, shares = deformed(values, shares, grid, rng)
        values = altered(values, shares, grid, source.hounsfield, hollow, rng)
    image = Filtered.of(source.squashed(values), grid, level.spacing_mm)
    shares = {name: share for name, share in shares.items() if share.array.max() > 0.5}
    truths = {
        name: smoothed_depth(
            _shown(share, image), scan, level.coarser_mm or 1.5 * level.spacing_mm, 1.3 * reaches[name]
        )
        for name, share in shares.items()
    }
    turn, stretch, jitter = (LATER if level.coarser_mm or plan.registered else FIRST).distortion
    depths, found = usual or truths, []
    for name, share in shares.items():
        voxels = _chosen(level, image, truths[name], depths[name], reaches[name], count, rng)
        voxels = voxels[source.shows(grid.world(voxels))]
        if not len(voxels):
            continue
        radius = moments(truths[name])[1]
        error = 0.55 * level.coarser_mm if level.coarser_mm else (0.15 + 0.1 * few) * radius
        errors = (
            error * np.exp(rng.normal(-0.15, 0.55, (len(voxels), 1))) * rng.standard_normal((len(voxels), 4))
        )
        if not (level.coarser_mm or plan.registered):
            errors[:, :3] += (rng.random((len(voxels), 1)) < LOST[0]) * rng.normal(
                0, LOST[1] * radius, (len(voxels), 3)
            )
        points = among = grid.world(voxels) + errors[:, :3]
        inside = inside_values(image, truths[name])
        if usual:  # the mean shape has come part of the way
            way = rng.uniform(*WAY, (len(voxels), 1)).clip(0, 1)
            (here, size), there = moments(usual[name]), moments(truths[name])[0]
            sizes = (radius / size) ** way * np.exp(rng.normal(0, SIZE, way.shape))
            points = (
                here + (points - here - rng.uniform(*NEARER, way.shape).clip(0, 1) * (there - here)) / sizes
            )
            inside = way * inside + (1 - way) * inside_values(image, usual[name])
        place = Place.of(points, name, depths, level.scale_mm, 0.5 * errors[:, 3], among)
        offsets = level.inputs.stencil.distorted(
            random_linear(groups(len(voxels)), turn, stretch, rng), jitter, rng
        )
        read = level.inputs.image(image, voxels, place, inside, offsets)
        read = relit(read, level.inputs.columns, *LIGHT[source.hounsfield], rng)
        index = (voxels[:, None] + CUBE - np.rint(grid.index(share.index_to_world[:3, 3])).astype(int)).clip(
            0, np.array(share.grid.shape) - 1
        )
        inputs = level.inputs.joined(read, place, plan.match.organs.index(name), len(plan.match.organs))
        found.append((inputs, share.array[*np.moveaxis(index, -1, 0)]))
    return found


def _is_hollow(source: Source, mask: Volume, mean: MRep) -> bool:
    """Whether an organ of a CT may hold gas: it is a tube, or holds some here."""
    if not source.hounsfield:
        return False
    return mean.figure.kind == "tube" or bool(
        np.mean(source.scan.image.sample(points_in(mask)) < 2 * GAS_HU) > 0.01
    )


def _shown(share: Volume, image: Filtered) -> Volume:
    """Return a label as a field that is positive inside, and ends where the level stops asking."""
    start = np.rint(image.grid.index(share.index_to_world[:3, 3])).astype(int)
    low, high = (image.margin + 1 - start).clip(0), (image.grid.shape - image.margin - 1 - start).clip(0)
    field = np.full(share.grid.shape, -0.5, np.float32)
    field[tuple(map(slice, low, high))] += share.array[tuple(map(slice, low, high))]
    return share.with_array(field if field.max() > 0 else share.array - 0.5)


def _chosen(
    level: Level,
    image: Filtered,
    truth: Volume,
    estimate: Volume,
    reach_mm: float,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Return voxels like those that will be asked about, with more of them near the true boundary."""
    ends = np.array(
        [[(part.start, part.stop) for part in level.box(image, one)] for one in (truth, estimate)]
    )
    start, stop = ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)
    if (stop <= start).any():
        return np.empty((0, 3), int)
    grid = image.grid.cropped(tuple(map(slice, start, stop)))
    apart = np.abs(depth_on(truth, grid))
    if level.coarser_mm:
        weights = (apart < 1.25 * reach_mm) * (np.exp(-0.5 * (apart / level.coarser_mm) ** 2) + 0.25)
    else:
        weights = (
            np.maximum(depth_on(estimate, grid), depth_on(truth, grid)) > -1.1 * reach_mm
        ) + 5 * np.exp(-0.5 * (apart / (2 * level.spacing_mm)) ** 2)
    reached = np.cumsum(weights, dtype=float)
    cells = np.searchsorted(reached, rng.random(count) * reached[-1])
    return np.column_stack(np.unravel_index(cells, grid.shape)) + start
