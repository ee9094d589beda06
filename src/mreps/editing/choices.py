"""Which place of the boundary a click is meant to bring back: the nearest wall, a leak or a hollow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array, dot, norm, unit
from mreps.editing.click import Click
from mreps.editing.weights import FOOT_WEIGHTS
from mreps.learning.stencil import SHELL, STAR

CANDIDATES, DRAWS = 150, 16  # that stand for a boundary's far places, and for their chances
ALIKE = 0.7  # of a pull's length: feet that lie nearer to each other mend the same mistake


@dataclass(frozen=True, eq=False)
class Choices:
    """The places of a boundary that a click may be about. The first is the nearest."""

    point: Array
    feet: Array  # (n, 3)
    cuts: Array  # (n,) whether the organ would shrink there
    features: Array

    @cached_property
    def chances(self) -> Array:
        return special.softmax(self.features @ FOOT_WEIGHTS)

    @cached_property
    def _kin(self) -> Array:
        """From 0 to 1: how far each foot belongs to the likeliest leak or hollow."""
        alike = np.exp(
            -0.5 * (cdist(self.feet, self.feet) / (ALIKE * norm(self.feet - self.point) + 1e-3)) ** 4
        )
        alike *= self.cuts[:, None] == self.cuts
        alike[0], alike[:, 0] = 0, 0
        return alike[(alike @ self.chances).argmax()]

    def likeliest_far(self) -> tuple[Array, bool, float]:
        """Return the foot of the likeliest leak or hollow, whether it is a leak, and its chance."""
        away, votes = self.feet - self.point, self._kin * self.chances
        middle = unit(votes @ away) * (votes @ norm(away)) / (votes.sum() + 1e-12)
        return self.point + middle, bool(self.cuts[votes.argmax()]), float(votes.sum())

    def in_ball(self, points: Array, cuts: bool) -> tuple[Array, Array]:
        """Return the chances that points lie in, and near, the ball round a far foot that the click meant."""
        drawn = np.searchsorted(np.cumsum(self.chances), (np.arange(DRAWS) + 0.5) / DRAWS)
        feet = self.feet[drawn[(drawn > 0) & (self.cuts[drawn] == cuts)]]
        apart = cdist(feet, points) / norm(feet - self.point)[:, None]
        return np.clip(4.2 - 4 * apart, 0, 1).sum(axis=0) / DRAWS, np.clip(2 - apart, 0, 1).sum(
            axis=0
        ) / DRAWS


def choices_of(click: Click) -> Choices:
    """Return the nearest wall, and then the tips of leaks and the bottoms of hollows."""
    surface, (height, nearest) = click.organ.surface, click.nearest
    normal, far = surface.normals[nearest], abs(height) > click.voxel_mm
    round_it = click.point + click.radius_mm / 4 * unit(SHELL)
    wall = [
        1,
        np.log(abs(height) / click.voxel_mm + 0.5),
        height < 0,
        click.doubts[nearest],
        abs(np.mean(click.organ.depth.sample(round_it) > 0) - 0.4),
        abs(normal @ click.across),
        (norm(click.held - click.point) < click.voxel_mm).any(),
    ]
    (tips, leaks), (bottoms, hollows) = _far(click, 1), _far(click, -1)
    return Choices(
        click.point,
        np.vstack([surface.vertices[nearest] if far else click.point - height * normal, tips, bottoms]),
        np.repeat([height < 0, True, False], [1, len(tips), len(bottoms)]),
        linalg.block_diag([wall], leaks, hollows),
    )


def _far(click: Click, side: int) -> tuple[Array, Array]:
    """Return the tips of possible leaks (`side` 1) or the bottoms of hollows (-1), and their features.

    The click is the true boundary's nearest point to such a place. So all of the ball round the place
    that reaches to the click lies on one side of that boundary.
    """
    surface, radius, height, some = click.organ.surface, click.radius_mm, click.nearest[0], click.some
    points, normals, doubts = surface.vertices[some], side * surface.normals[some], click.doubts[some]
    areas = surface.areas[some] * surface.areas.sum() / surface.areas[some].sum()
    away = points - click.point
    apart, possible = norm(away), side * height < click.voxel_mm
    places = np.flatnonzero(possible & (apart > click.voxel_mm) & (apart < 1.5 * radius + abs(height)))
    places = places[
        np.argsort(np.random.default_rng(0).random(len(places)) * apart[places] ** 2)[:CANDIDATES]
    ]
    if len(click.held):
        places = places[cKDTree(click.held).query(points[places])[0] > 0.85 * apart[places]]
    lengths, ways = apart[places], unit(away[places])
    along = (ways / lengths[:, None]).astype(np.float32) @ away.T.astype(np.float32)
    from_click = np.outer(lengths**-2, apart**2).astype(np.float32)  # squared, in lengths
    from_place = from_click - 2 * along + 1
    ball, outward = (from_place < 1) * areas.astype(np.float32), areas[:, None] * normals
    area, size = ball.sum(axis=1), np.log(lengths / radius)

    def depths(at: Array) -> Array:
        return side * click.organ.depth.sample(at) / lengths

    on_the_way = click.image.sample(click.point + np.multiply.outer([0.3, 0.55, 0.8], away[places]))
    features = [
        np.ones(len(places)),
        size,
        size**2,
        (np.log(lengths / click.organ.risk.median_mm[some[places]]) - 1.5) ** 2,
        doubts[places],
        ball @ doubts / area,
        np.log(area / lengths**2),
        dot(ways, unit(ball @ normals)),
        ways @ unit(np.exp(-8 * (apart / radius) ** 2) @ outward),
        dot(ways, unit(np.exp(-from_click) @ outward)),
        np.where(from_place < 1.5, along, 0).max(axis=1) - 1,
        np.log(((along > 0.3) & (from_place < 6)) @ areas / area + 0.3),
        np.abs(click.contrast(on_the_way)).clip(0, 2).mean(axis=0),
        np.abs(ways @ click.across),
        dot(ways, normals[places]),
        np.tanh(2 * depths(click.point + 0.5 * away[places])),
        np.tanh(3 * depths(click.point - 0.4 * away[places])),
        5 * depths(points[places] + 0.7 * lengths[:, None] * STAR[:, None]).clip(0).mean(axis=0),
    ]
    return points[places], np.column_stack(features)
