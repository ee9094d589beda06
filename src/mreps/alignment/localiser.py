"""Finding the organs in a whole scan by learning: each voxel says where it lies in the prior's frame, and votes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array, dot, freeze
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import about, affine
from mreps.imaging.volume import Grid, Scan
from mreps.learning.lattice import lattice
from mreps.learning.network import Network, batches
from mreps.learning.stencil import (
    CUBE,
    GRAIN,
    GROUP,
    SHELL,
    SOFT,
    SOFTER,
    STAR,
    Filtered,
    Stencil,
    groups,
    margin_of,
    random_linear,
    relit,
)

ACROSS, TO_A_RADIUS = 36, 5  # voxels across a usual scan; at most so many to an organ's radius
NEAR_VOXELS = 3.5  # voters lie round the organs with an SD that is so much more than the organs' own
HIDDEN, BATCH, SEEN = (96, 48), 256, 4
TURNS = 24
MIRROR = affine(np.diag([1.0, 1.0, -1.0]))
ENOUGH = 0.5  # of the usual support: an upright placement with this much is taken at once
BETTER = 1.6  # times the upright support that a turned placement needs, unless training scans were turned
MOST_VOTERS = 12_000
_DIAGONALS = SHELL[(SHELL[:, 2] == 0) & (np.abs(SHELL).sum(axis=1) == 2)]


@dataclass(frozen=True, eq=False)
class Found:
    prior_to_scan: Array  # rigid; it mirrors a scan whose slices are in reverse order
    support: float  # the votes that agree, as a share of a training scan's


@dataclass(frozen=True, eq=False)
class Localiser:
    """The network gives a voxel's offset from `centre`, the log of that offset's SD, and the odds that it is near."""

    centre: Array  # of the organs
    spread_mm: Array  # (3,) the voters' SD about it
    spacing_mm: float
    span_hu: tuple[float, float] | None  # the values that the training CT had; None for other images
    turned: bool  # whether the training scans lay in several turns
    stencil: Stencil
    network: Network
    usual: float = 1.0  # the median support on those scans

    def __post_init__(self) -> None:
        freeze(self, "centre", "spread_mm", dtype=float)

    @classmethod
    def untrained(
        cls, overviews: Sequence[Scan], organs: Array, radius_mm: float, *, hounsfield: bool
    ) -> "Localiser":
        """`organs` are points throughout the organs, in the prior's frame."""
        side = np.median([np.cbrt(np.prod(scan.grid.shape) * scan.grid.voxel_mm3) for scan in overviews])
        spacing = float(max(side / ACROSS, radius_mm / TO_A_RADIUS))
        span = (
            min(float(one.image.array.min()) for one in overviews),
            max(float(one.image.array.max()) for one in overviews),
        )
        stencil = Stencil.of(
            np.vstack([(0, 0, 0), STAR]),
            (SOFT, 2 * CUBE),
            (GRAIN, np.vstack([(0, 0, 0), 3 * STAR])),
            (SOFT, 4.5 * SHELL),
            (SOFTER, 9 * np.vstack([STAR, 0.8 * _DIAGONALS])),
        )
        spread = np.hypot(0.8 * organs.std(axis=0), NEAR_VOXELS * spacing)
        return cls(
            organs.mean(axis=0), spread, spacing, span if hounsfield else None, False, stencil, Network(())
        )

    def trained(self, overviews: Sequence[Scan], steps: int, rates: tuple[float, float]) -> "Localiser":
        """Train from nothing, or on from the network, on whole scans in the prior's frame."""
        rng = np.random.default_rng([len(overviews), steps])
        each = max(steps * BATCH // (SEEN * len(overviews)), 64)
        inputs, targets = map(
            np.concatenate, zip(*(self._samples(one, each, rng) for one in overviews), strict=True)
        )
        network = self.network if self.network.layers else Network.random((inputs.shape[1], *HIDDEN, 5), rng)
        network = network.trained(batches(inputs, targets, BATCH, rng), steps, rates, _slope)
        learned = replace(self, network=network, usual=1.0)
        supports = [learned._voted(*learned._voters(one), np.eye(4)).support for one in overviews[:8]]
        return replace(learned, usual=max(float(np.median(supports)), 1e-9))

    def find(self, scan: Scan) -> Found:
        """Try the scan upright and, unless that is plainly right, in each turn about z."""
        image, voxels = self._voters(scan)
        upright = self._voted(image, voxels, np.eye(4))
        if upright.support >= ENOUGH and not self.turned:
            return upright
        angles = np.arange(TURNS) * 2 * np.pi / TURNS
        best = upright
        for flip in (np.eye(4), MIRROR)[: 1 + is_stack(scan.grid)]:
            some = voxels[:: 2 if len(voxels) > 3000 else 1]
            supports = np.array([self._voted(image, some, turn(angle) @ flip).support for angle in angles])
            near = (supports.argmax() + np.arange(-2, 3)) % TURNS
            angle = np.angle((supports[near] ** 2 + 1e-30) @ np.exp(1j * angles[near]))
            found = self._voted(image, voxels, turn(angle) @ flip)
            if found.support > best.support * (1 if self.turned and flip is not MIRROR else BETTER):
                best = found
            if best.support >= ENOUGH:
                break
        return best

    def _filtered(self, scan: Scan) -> tuple[Filtered, Array]:
        """Return the scan with a margin, and the voxels that lie in it."""
        inner = lattice(scan.grid, self.spacing_mm, scan.grid.corners)
        room = margin_of(inner, self.spacing_mm)
        channels = [averaged(channel, inner).array for channel in scan.channels]
        for number, values in enumerate(channels):
            if self.span_hu and not number:
                channels[number] = np.arcsinh((values.clip(*self.span_hu).clip(-500, 700) - 30) / 90)
            else:
                channels[number] = _evened(values, 5 * self.spacing_mm / inner.spacing)
        grid = inner.cropped(tuple(map(slice, -room, inner.shape + room)))
        values = np.pad(channels, [(0, 0), *zip(room, room, strict=True)], "edge")
        voxels = np.argwhere(np.ones(inner.shape, bool))
        return Filtered.of(values, grid, self.spacing_mm), voxels[
            scan.grid.contains(inner.world(voxels))
        ] + room

    def _voters(self, scan: Scan) -> tuple[Filtered, Array]:
        image, voxels = self._filtered(scan)
        voxels = voxels[(voxels % 2 == voxels[:, :1] % 2).all(axis=1)]
        busy = image.values[0, GRAIN][*voxels.T]
        voxels = voxels[busy > 0.1 * np.quantile(busy, 0.9)] if np.ptp(busy) else voxels  # not in the air
        return image, voxels[np.random.default_rng(0).permutation(len(voxels))[: 4 * MOST_VOTERS]]

    def _inputs(self, values: Array) -> Array:
        return np.column_stack([np.ones(len(values), np.float32), values.reshape(len(values), -1)])

    def _samples(self, scan: Scan, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return inputs, and targets: the offset, and whether the voxel is near and the stencil upright."""
        image, voxels = self._filtered(scan)
        offsets = image.grid.world(voxels) - self.centre
        nearness = np.exp(-0.5 * dot(offsets / self.spread_mm, offsets / self.spread_mm))
        chances = 0.75 * nearness / nearness.sum() + 0.25 / len(voxels)
        some = rng.choice(len(voxels), count, p=chances / chances.sum())
        linear = random_linear(groups(count), 0.1, 0.13, rng)
        wrong = rng.random(len(linear)) < 0.25
        for group in np.flatnonzero(wrong):
            flipped = is_stack(scan.grid) and rng.random() < 0.3
            angle = rng.normal(0, 0.6) if flipped else rng.uniform(0.55, 2 * np.pi - 0.55)
            linear[group] = (turn(angle) @ (MIRROR if flipped else np.eye(4)))[:3, :3] @ linear[group]
        values = self.stencil.read(image, voxels[some], self.stencil.distorted(linear, 0.17, rng))
        values = relit(values, self.stencil.columns, *((0.12, 0.1) if self.span_hu else (0.2, 0.15)), rng)
        far = self.stencil.columns == SOFTER  # another scan's field of view may end sooner
        values[..., far] *= rng.random((count, 1, far.sum())) > 0.3
        group = np.arange(count) // GROUP
        places = np.einsum("nij,nj->ni", np.linalg.inv(linear)[group], offsets[some]) / self.spread_mm.mean()
        near = ~wrong[group] * special.expit(8 * (nearness[some] ** 0.5 - 0.3))
        return self._inputs(values), np.column_stack([places, near]).astype(np.float32)

    def _voted(self, image: Filtered, voxels: Array, pose: Array) -> Found:
        """Return where the votes agree, if the anatomy is turned so."""
        share, voxels = min(MOST_VOTERS / len(voxels), 1), voxels[:MOST_VOTERS]
        steps = np.concatenate(
            [
                image.steps(self.stencil.near @ pose[:3, :3].T),
                image.steps(self.stencil.offsets @ pose[:3, :3].T),
            ]
        )
        values = image.read((voxels @ image.strides)[:, None] + steps, self.stencil.columns)
        values[..., self.stencil.columns == SOFTER] *= 0.7
        answers = self.network.logits(self._inputs(values)).astype(float)
        unit_mm = self.spread_mm.mean()
        sds = np.hypot(unit_mm * np.exp(answers[:, 3].clip(-4, 2)), 0.5 * self.spacing_mm)
        weights = special.expit(answers[:, 4]) ** 2 * (self.spacing_mm / sds) ** 2
        best = np.argsort(-weights)[:1500]
        centres = image.grid.world(voxels[best]) - unit_mm * answers[best, :3] @ pose[:3, :3].T
        weights, widths = weights[best], (2 * sds[best]) ** 2

        def agreeing(places: Array) -> Array:
            squares = dot(places, places)[:, None] - 2 * places @ centres.T + dot(centres, centres)
            return weights * np.exp(-0.5 * squares / widths)

        centre = centres[:600:6][agreeing(centres[:600:6]).sum(axis=1).argmax()]
        for _ in range(5):
            votes = agreeing(centre[None])[0] + 1e-30
            centre = votes @ centres / votes.sum()
        support = votes.sum() * image.grid.voxel_mm3 / self.spacing_mm**3 / share / self.usual
        return Found(about(pose[:3, :3], self.centre, centre), float(support))


def turn(angle: float) -> Array:
    """Return the 4 x 4 turn about z."""
    return affine(Rotation.from_rotvec([0, 0, angle]).as_matrix())


def is_stack(grid: Grid) -> bool:
    """Whether a scan is a few thick slices across z, whose order a header often does not fix."""
    axis = int(np.abs(grid.matrix[2, :3] / grid.spacing).argmax())
    return bool(grid.spacing[axis] >= 4.5 and grid.shape[axis] <= 24)


def _evened(values: Array, reach: Array) -> Array:
    """Return values on no fixed scale as their log ratio to the tissue round them."""
    values = np.maximum(values - np.quantile(values, 0.02), 0)
    tissue = values > 0.5 * values.mean()
    usual = np.float32(values[tissue].mean() if tissue.any() else 1)
    sums, counts = ndimage.gaussian_filter(
        np.float32([values * tissue, tissue]), reach, truncate=2, axes=(1, 2, 3)
    )
    return 1.5 * np.log(values / ((sums + 0.15 * usual) / (counts + 0.15)) + 0.25)


def _slope(outputs: Array, targets: Array) -> Array:
    """The slope of the offset's Student-like log likelihood where the voxel is near, and of the odds of that."""
    misses, near = outputs[:, :3] - targets[:, :3], targets[:, 3:]
    variance = np.exp(2 * outputs[:, 3:4].clip(-3, 2))
    robust = 9 / (6 * variance + dot(misses, misses)[:, None])
    scale = near * np.sqrt(variance)  # keeps the hard voxels from being given up early
    spread = 3 - robust * dot(misses, misses)[:, None]
    return np.concatenate(
        [scale * robust * misses, 0.5 * scale * spread, 2 * (special.expit(outputs[:, 4:]) - near)], axis=1
    )
