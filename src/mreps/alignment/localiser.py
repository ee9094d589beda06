"""Finding the organs in a whole scan by learning: each voxel says how far it lies from them, and votes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special
from scipy.spatial.transform import Rotation

from mreps.base.arrays import Array, dot, freeze
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import about, affine, apply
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
    noise_sds,
    random_linear,
    relit,
)

ACROSS, TO_A_RADIUS = 56, 8  # voxels across a usual scan; at most so many to an organ's radius
OWN = 0.45  # an organ's own voters lie within this share of its boundary's variance
NEAR_VOXELS = 3.5  # voters lie round the organs with an SD that is so much more than the organs' own
TRUST = 0.9  # the share of an organ's own shift that is believed
ROAM = 1.4  # times the voters' SD: how far an organ is expected to lie from its usual place
HIDDEN, BATCH, SEEN = (128, 64), 256, 4
NOISE = 0.35  # on the far values, in training
TURNS = 24
MIRROR = affine(np.diag([1.0, 1.0, -1.0]))
SURE = 0.25  # of a new scan's usual support
ENOUGH = 0.65  # of a new scan's usual support: an upright placement with this much is taken at once
BETTER = 1.6  # times the upright support that a turned placement needs, unless training scans were turned
MOST_VOTERS, TURN_VOTERS = 12_000, 3000  # on the place, and on the turn
_DIAGONALS = SHELL[(SHELL[:, 2] == 0) & (np.abs(SHELL).sum(axis=1) == 2)]


@dataclass(frozen=True, eq=False)
class Found:
    prior_to_scan: Array  # rigid; it mirrors a scan whose slices are in reverse order
    support: float  # the votes that agree, as a share of a training scan's
    shifts: dict[str, Array]  # of each organ from its usual place, in the prior's frame


@dataclass(frozen=True, eq=False)
class Localiser:
    """For the organs as a whole, and then for each, the network gives five numbers: the odds that a voxel is
    near and the scan upright; the voxel's offset from the centroid; and the log of that offset's SD.
    """

    organs: dict[str, Array]  # each one's usual centroid
    centre: Array  # of the organs
    spread_mm: Array  # (3,) the voters' SD about it
    spacing_mm: float
    span_hu: tuple[float, float] | None  # the values that the training CT had; None for other images
    turned: bool  # whether the training scans lay in several turns
    stencil: Stencil
    network: Network
    usual: float = 1.0  # the median support on those scans
    tried: float = 0.3  # that on scans which it had not learned, as a share of the usual

    def __post_init__(self) -> None:
        freeze(self, "centre", "spread_mm", dtype=float)

    @classmethod
    def untrained(
        cls, overviews: Sequence[Scan], points: Mapping[str, Array], radius_mm: float, *, hounsfield: bool
    ) -> "Localiser":
        """`points` lie evenly on each organ's mean boundary, in the prior's frame."""
        organs = np.concatenate([*points.values()])
        centroids = {name: own.mean(axis=0) for name, own in points.items()}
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
            centroids,
            organs.mean(axis=0),
            spread,
            spacing,
            span if hounsfield else None,
            False,
            stencil,
            Network(()),
        )

    def trained(
        self,
        overviews: Sequence[Scan],
        points: Sequence[Mapping[str, Array]],
        steps: int,
        rates: tuple[float, float],
    ) -> "Localiser":
        """Train from nothing, or on from the network, on whole scans and points on their organs."""
        rng = np.random.default_rng([len(overviews), steps])
        each = max(steps * BATCH // (SEEN * len(overviews)), 64)
        inputs, targets = map(
            np.concatenate,
            zip(
                *(self._samples(*case, each, rng) for case in zip(overviews, points, strict=True)),
                strict=True,
            ),
        )
        network = (
            self.network
            if self.network.layers
            else Network.random((inputs.shape[1], *HIDDEN, 5 * (1 + len(self.organs))), rng)
        )
        sds = noise_sds(self.stencil.distances, len(overviews[0].channels), NOISE)
        network = network.trained(batches(inputs, targets, BATCH, sds, rng), steps, rates, _slope)
        learned = replace(self, network=network, usual=1.0)
        supports = [learned._voted(*learned._voters(one), np.eye(4)).support for one in overviews[:8]]
        return replace(learned, usual=max(float(np.median(supports)), 1e-9))

    def is_sure(self, found: Found) -> bool:
        """Whether the support is like that on other new scans. Other parts or weightings have far less."""
        return found.support >= SURE * self.tried

    def find(self, scan: Scan) -> Found:
        """Try the scan upright and, unless that is plainly right, in each turn about z."""
        image, voxels = self._voters(scan)
        upright = self._voted(image, voxels, np.eye(4), organs=True)
        if upright.support >= ENOUGH * self.tried and not self.turned:
            return upright
        angles = np.arange(TURNS) * 2 * np.pi / TURNS
        best = upright
        for flip in (np.eye(4), MIRROR)[: 1 + is_stack(scan.grid)]:
            some = voxels[:TURN_VOTERS]
            supports = np.array([self._voted(image, some, turn(angle) @ flip).support for angle in angles])
            near = (supports.argmax() + np.arange(-2, 3)) % TURNS
            angle = np.angle((supports[near] ** 2 + 1e-30) @ np.exp(1j * angles[near]))
            found = self._voted(image, voxels, turn(angle) @ flip, organs=True)
            if found.support > best.support * (1 if self.turned and flip is not MIRROR else BETTER):
                best = found
            if best.support >= ENOUGH * self.tried:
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

    def _samples(
        self, scan: Scan, organs: Mapping[str, Array], count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return inputs, and each head's targets: whether the voxel is near, its offset, and a weight."""
        image, voxels = self._filtered(scan)
        points = image.grid.world(voxels)
        heads = [(self.centre, np.diag(self.spread_mm**2), 1.0)]
        for name, usual in self.organs.items():
            own = organs.get(name, usual + np.eye(3))
            heads.append(
                (own.mean(axis=0), OWN * np.cov(own.T) + self.spacing_mm**2 * np.eye(3), name in organs)
            )
        nearness = np.array(
            [np.exp(-0.5 * dot((points - at) @ np.linalg.inv(cov), points - at)) for at, cov, _ in heads]
        )
        shares = np.array([0.45] + [0.35 / len(self.organs)] * len(self.organs))
        chances = shares @ (nearness / (nearness.sum(axis=1, keepdims=True) + 1e-9)) + 0.2 / len(voxels)
        some = rng.choice(len(voxels), count, p=chances / chances.sum())
        linear = random_linear(groups(count), 0.1, 0.13, rng)
        wrong = rng.random(len(linear)) < 0.25
        for number in np.flatnonzero(wrong):
            flipped = is_stack(scan.grid) and rng.random() < 0.3
            angle = rng.normal(0, 0.6) if flipped else rng.uniform(0.55, 2 * np.pi - 0.55)
            linear[number] = (turn(angle) @ (MIRROR if flipped else np.eye(4)))[:3, :3] @ linear[number]
        values = self.stencil.read(image, voxels[some], self.stencil.distorted(linear, 0.17, rng))
        values = relit(values, self.stencil.columns, *((0.12, 0.1) if self.span_hu else (0.2, 0.15)), rng)
        far = self.stencil.columns == SOFTER  # another scan's field of view may end sooner
        values[..., far] *= rng.random((count, 1, far.sum())) > 0.3
        group = np.arange(count) // GROUP
        inverses, targets = np.linalg.inv(linear)[group], []
        for (centroid, _, known), near in zip(heads, nearness[:, some], strict=True):
            offsets = np.einsum("nij,nj->ni", inverses, points[some] - centroid) / self.spread_mm.mean()
            targets += [
                ~wrong[group] * special.expit(10 * (near**0.5 - 0.3)) * (near > 0.003),
                offsets,
                np.full(count, known),
            ]
        return self._inputs(values), np.column_stack(targets).astype(np.float32)

    def _voted(self, image: Filtered, voxels: Array, pose: Array, *, organs: bool = False) -> Found:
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
        points, heads = image.grid.world(voxels), answers.reshape(len(answers), -1, 5).swapaxes(0, 1)
        centre, votes = self._elected(points, heads[0], pose)
        prior_to_scan, shifts = about(pose[:3, :3], self.centre, centre), {}
        for (name, usual), head in zip(self.organs.items() if organs else (), heads[1:], strict=False):
            away = (points - apply(prior_to_scan, usual)) @ pose[:3, :3] / (ROAM * self.spread_mm)
            found = self._elected(points, head, pose, np.exp(-0.5 * dot(away, away)))[0]
            shifts[name] = TRUST * (apply(np.linalg.inv(prior_to_scan), found) - usual)
        support = votes.sum() * image.grid.voxel_mm3 / self.spacing_mm**3 / share / self.usual
        return Found(prior_to_scan, float(support), shifts)

    def _elected(
        self, points: Array, head: Array, pose: Array, chances: Array | float = 1.0
    ) -> tuple[Array, Array]:
        """Return the place on which most weight agrees, by mean shift, and each voter's part in that."""
        unit_mm = self.spread_mm.mean()
        sds = np.hypot(unit_mm * np.exp(head[:, 4].clip(-4, 2)), 0.5 * self.spacing_mm)
        weights = chances * special.expit(head[:, 0]) ** 2 * (self.spacing_mm / sds) ** 2
        best = np.argsort(-weights)[:1500]
        places = points[best] - unit_mm * head[best, 1:4] @ pose[:3, :3].T

        def agreeing(tried: Array) -> Array:
            squares = dot(tried, tried)[:, None] - 2 * tried @ places.T + dot(places, places)
            return weights[best] * np.exp(-0.5 * squares / (2 * sds[best]) ** 2)

        place, votes = places[:600:6][agreeing(places[:600:6]).sum(axis=1).argmax()], np.zeros(len(points))
        for _ in range(5):
            votes[best] = agreeing(place[None])[0] + 1e-30
            place = votes[best] @ places / votes.sum()
        return place, votes


def turn(angle: float) -> Array:
    """Return the 4 x 4 turn about z."""
    return affine(Rotation.from_rotvec([0, 0, angle]).as_matrix())


def is_stack(grid: Grid) -> bool:
    """Whether a scan is a few thick slices across z, whose order a header often does not fix."""
    axis = int(np.abs(grid.index_to_world[2, :3] / grid.spacing).argmax())
    return bool(grid.spacing[axis] >= 4.5 and grid.shape[axis] <= 24)


def _evened(values: Array, reach: Array) -> Array:
    """Return values on no fixed scale as their log ratio to the tissue round them."""
    values = np.maximum(values - np.quantile(values, 0.02), 0)
    tissue = values > 0.5 * values.mean()
    usual = np.float32(values[tissue].mean() if tissue.any() else 1)
    sums, counts = ndimage.gaussian_filter(
        np.array([values * tissue, tissue], np.float32), reach, truncate=2, axes=(1, 2, 3)
    )
    return 1.5 * np.log(values / ((sums + 0.15 * usual) / (counts + 0.15)) + 0.25)


def _slope(outputs: Array, targets: Array) -> Array:
    """The slope of each offset's Student-like log likelihood where the voxel is near, and of those odds."""
    said, true = (each.reshape(len(each), -1, 5) for each in (outputs, targets))
    misses, variance = said[..., 1:4] - true[..., 1:4], np.exp(2 * said[..., 4:].clip(-3, 2))
    squares, near = dot(misses, misses)[..., None], true[..., :1]
    robust, scale = (
        9 / (6 * variance + squares),
        near * np.sqrt(variance),
    )  # so hard voxels are not given up early
    slopes = [
        2 * (special.expit(said[..., :1]) - near),
        scale * robust * misses,
        scale * (3 - robust * squares) / 2,
    ]
    return (np.concatenate(slopes, axis=2) * true[..., 4:]).reshape(outputs.shape)
