"""Taking a boundary through a click, with all of the leak or the missed lobe that the click is about.

Two regressions decide: which place of the boundary the click is meant to bring back, and how far the
mistake extends round it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from mreps.base.arrays import Array, dot, norm, unit
from mreps.editing.weights import CUT_WEIGHTS, FOOT_WEIGHTS, GROW_WEIGHTS
from mreps.imaging.depths import ball_radius, extent_along, on_box, solid
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid, Volume
from mreps.learning.lattice import around
from mreps.learning.stencil import SHELL, STAR, binomial
from mreps.segmentation.result import OrganResult

VERTICES, CANDIDATES, DRAWS = 2000, 150, 16  # that stand for a boundary, its far places, and their chances
CLOSE = 0.2  # of a voxel: a boundary that passes this near is left alone
ALIKE = 0.7  # of a pull's length: feet that lie nearer to each other mend the same mistake
REACH = (2.5, 0.2)  # nothing moves beyond so many lengths of the pull, and so many radii
CORE = (0.17, 0.6)  # the SD of what always follows the click: in lengths, plus voxels
SURE = (0.65, 0.97)  # the chances that a small and a large mistake away from the nearest wall must have
DEEPEST = (0.2, 0.07)  # radii: the most that this core grows and cuts; a channel goes on from there
CHANNEL = 0.07  # radii: the radius of its mouth
BEND = 0.4  # radii: a far pull passes the click no further than a wall with this radius of curvature
CELLS = 10  # along that reach


@dataclass(frozen=True, eq=False)
class Click:
    """A point of the true boundary, beside an organ as it stands."""

    point: Array
    organ: OrganResult
    image: Volume
    held: Array  # (n, 3) earlier marks, which stay on the boundary

    @cached_property
    def radius_mm(self) -> float:
        return ball_radius(self.organ.surface.volume_mm3)

    @cached_property
    def voxel_mm(self) -> float:
        return float(np.cbrt(self.organ.depth.grid.voxel_mm3))

    @cached_property
    def doubts(self) -> Array:
        """The log of each vertex's likely error, over the organ's usual one."""
        return np.log(self.organ.risk.median_mm / np.median(self.organ.risk.median_mm)).clip(-1.5, 1.5)

    @cached_property
    def _some(self) -> Array:
        return np.random.default_rng(0).permutation(len(self.organ.surface.vertices))[:VERTICES]

    @cached_property
    def _grey(self) -> tuple[float, float]:
        """The organ's usual value under its boundary, and how far from that the values on both sides lie."""
        surface = self.organ.surface
        steps = self.radius_mm * np.array([-0.2, 0.15])[:, None, None] * surface.normals[self._some]
        values = np.nan_to_num(self.image.sample(surface.vertices[self._some] + steps))
        usual = float(np.median(values[0]))
        return usual, float(np.median(np.abs(values - usual), axis=1).sum()) + 1e-6

    def contrast(self, points: Array) -> Array:
        """Return how far the image is from the organ's usual value, in its usual contrasts."""
        usual, spread = self._grey
        return ((np.nan_to_num(self.image.sample(points)) - usual) / spread).clip(-2, 2)

    @cached_property
    def _nearest(self) -> tuple[float, int]:
        (height,), (vertex,) = self.organ.surface.heights(self.point[None])
        return float(height), int(vertex)

    @cached_property
    def across(self) -> Array:
        """The normal of thick slices, up to 1 long as the click lies off its slice's middle.

        Organs are outlined slice by slice. So a click within a slice moves the wall there, and one between
        two slices, which is made on another view, says that the organ ends.
        """
        scan = self.image.grid
        axis = int(scan.spacing.argmax())
        index, thick = (
            scan.index(self.point)[axis],
            min(np.log(scan.spacing[axis] / np.median(scan.spacing)), 1),
        )
        return unit(scan.world_to_index[axis, :3]) * thick * 2 * abs(index - round(index))

    @cached_property
    def choices(self) -> "Choices":
        """The nearest wall, and then the tips of leaks and the bottoms of hollows."""
        surface, (height, nearest) = self.organ.surface, self._nearest
        normal, far = surface.normals[nearest], abs(height) > self.voxel_mm
        round_it = self.point + self.radius_mm / 4 * unit(SHELL)
        wall = [
            1,
            np.log(abs(height) / self.voxel_mm + 0.5),
            height < 0,
            self.doubts[nearest],
            abs(np.mean(self.organ.depth.sample(round_it) > 0) - 0.4),
            abs(normal @ self.across),
            (norm(self.held - self.point) < self.voxel_mm).any(),
        ]
        (tips, leaks), (bottoms, hollows) = self._far(1), self._far(-1)
        return Choices(
            np.vstack([surface.vertices[nearest] if far else self.point - height * normal, tips, bottoms]),
            np.repeat([height < 0, True, False], [1, len(tips), len(bottoms)]),
            linalg.block_diag([wall], leaks, hollows),
        )

    def _far(self, side: int) -> tuple[Array, Array]:
        """Return the tips of possible leaks (`side` 1) or the bottoms of hollows (-1), and their features.

        The click is the true boundary's nearest point to such a place. So all of the ball round the place
        that reaches to the click lies on one side of that boundary.
        """
        surface, radius, height, some = self.organ.surface, self.radius_mm, self._nearest[0], self._some
        points, normals, doubts = surface.vertices[some], side * surface.normals[some], self.doubts[some]
        areas = surface.areas[some] * surface.areas.sum() / surface.areas[some].sum()
        away = points - self.point
        apart, possible = norm(away), side * height < self.voxel_mm
        facing = dot(away, normals) > 0.3 * apart
        places = np.flatnonzero(
            possible & facing & (apart > self.voxel_mm) & (apart < 1.5 * radius + abs(height))
        )
        places = places[
            np.argsort(np.random.default_rng(0).random(len(places)) * apart[places] ** 2)[:CANDIDATES]
        ]
        if len(self.held):
            places = places[cKDTree(self.held).query(points[places])[0] > 0.85 * apart[places]]
        lengths, ways = apart[places], unit(away[places])
        along = (ways / lengths[:, None]).astype(np.float32) @ away.T.astype(np.float32)
        from_click = np.outer(lengths**-2, apart**2).astype(np.float32)  # squared, in lengths
        from_place = from_click - 2 * along + 1
        ball, outward = (from_place < 1) * areas.astype(np.float32), areas[:, None] * normals
        area, size = ball.sum(axis=1), np.log(lengths / radius)
        features = [
            np.ones(len(places)),
            size,
            size**2,
            (np.log(lengths / self.organ.risk.median_mm[some[places]]) - 1.5) ** 2,
            doubts[places],
            ball @ doubts / area,
            np.log(area / lengths**2),
            dot(ways, unit(ball @ normals)),
            ways @ unit(np.exp(-8 * (apart / radius) ** 2) @ outward),
            dot(ways, unit(np.exp(-from_click) @ outward)),
            np.where(from_place < 1.5, along, 0).max(axis=1) - 1,
            np.log(((along > 0.3) & (from_place < 6)) @ areas / area + 0.3),
            np.abs(self.contrast(self.point + np.array([0.3, 0.55, 0.8])[:, None, None] * away[places])).mean(
                axis=0
            ),
            np.abs(ways @ self.across),
        ]
        return points[places], np.column_stack(features)

    def pull(self) -> "Pull | None":
        """Return the likeliest mending; None if the boundary passes through the click, and seems right."""
        feet, cuts, chances = self.choices.feet, self.choices.cuts, self.choices.chances
        away = feet - self.point
        alike = np.exp(-0.5 * (cdist(feet, feet) / (ALIKE * norm(away) + 1e-3)) ** 4) * (
            cuts[:, None] == cuts
        )
        alike[0], alike[:, 0] = 0, 0
        best = int((alike @ chances).argmax())
        votes = alike[best] * chances
        if votes.sum() > np.interp(norm(away[best]) / self.radius_mm, (0.2, 0.9), SURE):
            middle = unit(votes @ away) * np.average(norm(away), weights=votes)
            return Pull(self, self.point + middle, bool(cuts[best]), far=True)
        if abs(self._nearest[0]) < CLOSE * self.organ.depth.grid.spacing.min():
            return None
        return Pull(self, feet[0], bool(cuts[0]), far=False)


@dataclass(frozen=True, eq=False)
class Choices:
    """The places of a boundary that a click may be about. The first is the nearest."""

    feet: Array  # (n, 3)
    cuts: Array  # (n,) whether the organ would shrink there
    features: Array

    @cached_property
    def chances(self) -> Array:
        return special.softmax(self.features @ FOOT_WEIGHTS)


@dataclass(frozen=True, eq=False)
class Pull:
    """A place of the boundary that must go to a click."""

    click: Click
    foot: Array
    cuts: bool  # or else the organ grows
    far: bool  # or else it is the nearest wall

    @cached_property
    def length_mm(self) -> float:
        return float(norm(self.foot - self.click.point)) + self.click.voxel_mm / 2

    @cached_property
    def reach_mm(self) -> float:
        return REACH[0] * self.length_mm + REACH[1] * self.click.radius_mm

    @cached_property
    def grid(self) -> Grid:
        """Coarse cells over the reach, with one centred on the click."""
        own = self.click.organ.depth.grid
        axes = own.index_to_world[:3, :3] * np.maximum(self.reach_mm / CELLS / own.spacing, 1)
        return around(Grid((1, 1, 1), affine(axes, self.click.point)), self.click.point[None], self.reach_mm)

    @cached_property
    def points(self) -> Array:
        """The cells' centres. The click's is the middle one."""
        return self.grid.world(np.indices(self.grid.shape).reshape(3, -1).T)

    @cached_property
    def _feet(self) -> tuple[Array, Array]:
        """How far each cell lies on the side of the boundary that may change, and its nearest vertex."""
        click, surface, depth = self.click, self.click.organ.surface, self.click.organ.depth
        near = np.flatnonzero(norm(surface.vertices - click.point) < self.reach_mm + 2 * self.length_mm)
        near = near[:: len(near) // 1200 + 1]
        apart, feet = cKDTree(surface.vertices[near]).query(self.points, eps=0.4)
        own = np.where(depth.grid.contains(self.points), depth.sample(self.points), -np.inf)
        depths = np.where(
            np.minimum(np.abs(own), apart) < 1.5 * click.voxel_mm,
            own.clip(-apart, apart),
            np.copysign(apart, own),
        )
        return depths if self.cuts else -depths, near[feet]

    @cached_property
    def _place(self) -> tuple[Array, Array]:
        """Each cell's height from the click towards the foot, and its distance from that line, in lengths."""
        away = (self.points - self.click.point) / self.length_mm
        along = away @ unit(self.foot - self.click.point)
        return along, np.sqrt(np.maximum(dot(away, away) - along**2, 0))

    @cached_property
    def _in_balls(self) -> tuple[Array, Array]:
        """The chances that each cell lies in the ball round the true foot, and that it lies near that."""
        choices = self.click.choices
        drawn = np.searchsorted(np.cumsum(choices.chances), (np.arange(DRAWS) + 0.5) / DRAWS)
        feet = choices.feet[drawn[(drawn > 0) & (choices.cuts[drawn] == self.cuts)]]
        apart = cdist(self.points, feet) / norm(feet - self.click.point)
        return np.clip(4.2 - 4 * apart, 0, 1).sum(axis=1) / DRAWS, np.clip(2 - apart, 0, 1).sum(
            axis=1
        ) / DRAWS

    @property
    def _edge(self) -> float:
        """From 0 to 1: how plainly the image changes at the click, from like the organ to unlike it."""
        click, way = self.click, unit(self.foot - self.click.point)
        steps = click.voxel_mm + np.array([0, 0.15, 0.3]) * self.length_mm
        points = click.point + np.multiply.outer([steps, -steps], way)[:, :, None] + click.voxel_mm / 2 * STAR
        towards, beyond = np.abs(click.contrast(points).mean(axis=(1, 2)))
        return float(np.clip(towards - beyond if self.cuts else beyond - towards, 0, 1))

    @cached_property
    def features(self) -> Array:
        """What bears on the log odds that each cell has the wrong side."""
        click, length, (depths, feet), (along, aside) = self.click, self.length_mm, self._feet, self._place
        way, scan = unit(self.foot - click.point), click.image.grid
        facing = click.organ.surface.normals[feet] @ (way if self.cuts else -way)
        doubt, facing, contrast = (
            binomial(each.reshape(self.grid.shape), (1, 1, 1)).ravel()
            for each in (click.doubts[feet], facing, click.contrast(self.points))
        )
        errors = click.organ.risk.median_mm
        surprise = np.log(
            length / np.sqrt(np.median(errors) * errors[click.organ.surface.tree.query(self.foot)[1]])
        )
        oddness, edge = np.abs(contrast).clip(0, 1.5), self._edge
        return np.column_stack(
            np.broadcast_arrays(
                depths / length,
                1,
                surprise,
                np.log(length / click.radius_mm),
                aside,
                aside * np.log(length / click.radius_mm),
                aside * np.log(extent_along(way, scan) / scan.spacing.min()),
                np.exp(-2 * aside**2) * np.clip(1 + 3 * along, 0, 1),
                along.clip(0, 1.5),
                along.clip(None, 0),
                doubt,
                facing,
                oddness,
                np.clip((self.points - click.point) @ unit(click.across + 1e-9) / click.voxel_mm, -1, 1)
                * np.tanh(3 * way @ click.across),
                *self._in_balls,
                edge,
                edge * oddness,
                self._in_balls[1] * np.clip(4 * along, -1, 1),
            )
        )

    @cached_property
    def _shifts(self) -> Array:
        """How far the boundary moves at each cell: until it is as likely as not to have the right side."""
        click, depths, (along, aside) = self.click, self._feet[0], self._place
        weights, apart = CUT_WEIGHTS if self.cuts else GROW_WEIGHTS, norm(self.points - click.point)
        shifts = np.maximum(depths - self.features @ weights * self.length_mm / weights[0], 0)
        if self.far:
            bend = (aside * self.length_mm) ** 2 / (2 * BEND * click.radius_mm)
            shifts = np.minimum(shifts, np.maximum(depths + along * self.length_mm + bend, 0))
        shifts *= np.clip(3 - 3 * apart / self.reach_mm, 0, 1)
        deepest = DEEPEST[self.cuts] * click.radius_mm + click.voxel_mm
        lacking = min((depths - shifts)[len(shifts) // 2], deepest)
        squares = aside**2 + (along - along.clip(0, lacking > 0)) ** 2
        width_mm = CORE[0] * min(self.length_mm, click.radius_mm / 2) + CORE[1] * click.voxel_mm
        core = np.exp(-0.5 * squares * (self.length_mm / width_mm) ** 2)
        shifts = np.maximum(shifts + lacking * np.maximum(core - 0.05, 0) / 0.95, 0)
        if len(held := click.held[norm(click.held - click.point) > click.voxel_mm]):
            to_held = cKDTree(held).query(self.points)[0] / np.minimum(apart + 1e-9, self.length_mm)
            shifts *= np.clip(1.5 * to_held - 0.5, 0, 1)
        return shifts

    def applied(self) -> Volume:
        """Return the organ's depth once it is mended."""
        click, depths, shifts, sign = self.click, self._feet[0], self._shifts, 1 if self.cuts else -1
        depth, cell_mm = click.organ.depth, self.grid.spacing.min()
        moved = self.points[(shifts > 0) & (depths < shifts) & (depths > -self.grid.spacing.max())]
        wanted = around(depth.grid, np.vstack([moved, click.point, self.foot]), 3 * click.voxel_mm + cell_mm)
        if not self.cuts:
            start = np.rint(depth.grid.index(wanted.index_to_world[:3, 3])).astype(int)
            depth = on_box(depth, start.clip(None, 0), np.maximum(start + wanted.shape, depth.grid.shape))
        box, values = depth.grid.box(wanted.corners), np.float32(sign) * depth.array
        shift, left = (
            averaged(
                Volume(each.reshape(self.grid.shape), self.grid.index_to_world), depth.grid.cropped(box)
            ).array
            for each in (shifts, depths - shifts)
        )
        share = np.clip(shift / (2 * cell_mm), 0, 1)  # a slight shift keeps the wall's detail
        values[box] = np.minimum(values[box], share * left + (1 - share) * (values[box] - shift))
        if depth.with_array(values).sample(click.point[None])[0] > click.voxel_mm / 2:
            box = depth.grid.box(np.stack([click.point, self.foot]), 0.3 * click.radius_mm)
            values[box] = np.minimum(values[box], self._outside_channel(depth.grid.cropped(box)))
        return solid(depth.with_array(np.float32(sign) * values)) or click.organ.depth

    def _outside_channel(self, grid: Grid) -> Array:
        """Return the distance from a narrow cone that reaches the click, as a vessel's cleft would."""
        click, way = self.click, unit(self.foot - self.click.point)
        tip = float(min(0.9 * click.voxel_mm, self.length_mm / 2))
        base = max(min(0.4 * self.length_mm, CHANNEL * click.radius_mm), tip)
        away = grid.world(np.moveaxis(np.indices(grid.shape), 0, -1)) - click.point
        along = (away @ way).clip(tip, self.length_mm)
        return norm(away - along[..., None] * way) - np.interp(along, (tip, self.length_mm), (tip, base))
