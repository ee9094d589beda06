"""How far the mistake that a click is about extends: the log odds that each cell has the wrong side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage, special
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm, unit
from mreps.editing.choices import Choices
from mreps.editing.click import Click
from mreps.editing.walker import walked
from mreps.editing.weights import CUT_WEIGHTS, GROW_WEIGHTS
from mreps.imaging.masks import nearest_seeds
from mreps.imaging.resampling import averaged
from mreps.imaging.transforms import affine
from mreps.imaging.volume import Grid
from mreps.learning.lattice import around
from mreps.learning.stencil import binomial

REACH = (2.5, 0.2)  # nothing moves beyond so many lengths of the pull, and so many radii
CELLS = 12  # along that reach
WRONG = (5.0, 20.0, 3.0)  # the rates at which walks end as wrong: on the way, in the ball, across the wall
RIGHT = (0.5, 3.0, 10.0)  # and as right: anywhere, deeper than the click, and just beyond it
CLOSE = 0.2  # of a voxel: a boundary that passes this near is left alone
LEAST_CHANCE = 0.3  # of a leak or a hollow that is considered
STEEPNESS = 4.0  # about how far the log odds fall over the pull's length, going into the wall
BINS = 48  # of grey values


@dataclass(frozen=True, eq=False)
class Mistake:
    """A place of the boundary that must go to a click, and the cells round the two."""

    click: Click
    choices: Choices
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
        """Coarse cells over the reach. Thick slices stay whole."""
        own, point = self.click.organ.depth.grid, self.click.point
        axes = own.index_to_world[:3, :3] * np.maximum(self.reach_mm / CELLS / own.spacing, 1)
        origin = own.world(np.rint(own.index(point)))
        return around(Grid((1, 1, 1), affine(axes, origin)), point[None], self.reach_mm)

    @cached_property
    def points(self) -> Array:
        return self.grid.world(np.indices(self.grid.shape).reshape(3, -1).T)

    @cached_property
    def place(self) -> tuple[Array, Array]:
        """Each cell's height from the click towards the foot, and its distance from that line, in lengths."""
        away = (self.points - self.click.point) / self.length_mm
        along = away @ unit(self.foot - self.click.point)
        return along, np.sqrt(np.maximum(dot(away, away) - along**2, 0))

    @cached_property
    def _walls(self) -> tuple[Array, Array]:
        """How far each cell lies from the boundary, and its nearest vertex."""
        vertices = self.click.organ.surface.vertices
        near = np.flatnonzero(norm(vertices - self.click.point) < self.reach_mm + 2 * self.length_mm)
        near = near[:: len(near) // 1200 + 1]
        apart, feet = cKDTree(vertices[near]).query(self.points, eps=0.4)
        return apart, near[feet]

    @cached_property
    def depths(self) -> Array:
        """How far each cell lies on the side of the boundary that may change."""
        depth, apart = self.click.organ.depth, self._walls[0]
        own = np.where(depth.grid.contains(self.points), depth.sample(self.points), -np.inf)
        beside = np.minimum(np.abs(own), apart) < 1.5 * self.click.voxel_mm
        depths = np.where(beside, own.clip(-apart, apart), np.copysign(apart, own))
        return depths if self.cuts else -depths

    @cached_property
    def features(self) -> Array:
        """What bears on the log odds that each cell has the wrong side."""
        click, length, (along, aside) = self.click, self.length_mm, self.place
        grey = np.arcsinh(1.5 * click.contrast(averaged(click.image, self.grid).array)).clip(-3, 3)
        side, apart = np.clip(0.5 + self.depths / click.voxel_mm, 0, 1), np.hypot(along, aside)
        way = np.exp(-8 * aside**2) * np.clip(5 * along, 0, 1) * (along < 1.1) * side + 1e-9
        beyond = np.exp(-6 * (aside**2 + (along + 0.25) ** 2)) * (along < 0)
        ball, near_ball = self.choices.in_ball(self.points, self.cuts)
        walk = walked(
            grey,
            self.grid.spacing / length,
            WRONG[0] * way / way.max() + WRONG[1] * ball * side + WRONG[2] * (1 - side),
            side * (RIGHT[0] + RIGHT[1] * (self.depths > length) + RIGHT[2] * beyond),
            1 - side,
        ).clip(0.01, 0.99)
        doubt, facing = (
            binomial(each[self._walls[1]].reshape(self.grid.shape), (1, 1, 1)).ravel()
            for each in (click.doubts, click.organ.surface.normals @ unit(self.foot - click.point))
        )
        oddness, way_doubt = np.abs(grey.ravel()).clip(0, 2), np.average(doubt, weights=way)
        errors, window = click.organ.risk.median_mm, np.exp(-0.5 * (apart / 1.5) ** 2)
        likely = np.sqrt(np.median(errors) * errors[click.organ.surface.tree.query(self.foot)[1]])
        return np.array(
            np.broadcast_arrays(
                self.depths / length,
                1,
                self.far,
                np.log(length / likely),
                np.log(length / click.radius_mm),
                np.log(length / click.voxel_mm),
                way_doubt,
                np.average(oddness, weights=way),
                doubt,
                aside,
                aside * np.log(length / click.radius_mm),
                apart,
                facing if self.cuts else -facing,
                near_ball,
                oddness,
                _likelier(grey.ravel(), (1 - side) * window, side * window),
                walk,
                special.logit(walk),
                max(way_doubt, 0),
                doubt.clip(0),
            )
        ).T

    @cached_property
    def shifts(self) -> Array:
        """How far the boundary must move at each cell to be as likely as not to have the right side."""
        odds = self.features @ (CUT_WEIGHTS if self.cuts else GROW_WEIGHTS)
        shifts = self.depths + odds * self.length_mm / STEEPNESS
        across = (self.depths <= 0).reshape(self.grid.shape)  # there, the odds say nothing
        nearest = nearest_seeds(~across, self.grid)
        return np.maximum(shifts.reshape(self.grid.shape)[*nearest].ravel(), 0)


def mistakes_at(click: Click, choices: Choices) -> list[Mistake]:
    """Return the likeliest leak or hollow, if there is one; then the nearest wall, unless it is right."""
    foot, cuts, chance = choices.likeliest_far()
    found = [Mistake(click, choices, foot, cuts, far=True)] if chance > LEAST_CHANCE else []
    if abs(click.nearest[0]) > CLOSE * click.organ.depth.grid.spacing.min():
        found.append(Mistake(click, choices, choices.feet[0], bool(choices.cuts[0]), far=False))
    return found


def _likelier(grey: Array, first: Array, second: Array) -> Array:
    """Return the log of how much commoner each cell's grey value is among one set of cells than another."""
    bins = ((grey + 3) * BINS / 6).clip(0, BINS - 1).astype(int)
    one, other = (
        ndimage.gaussian_filter1d(np.bincount(bins, shares, BINS) / (shares.sum() + 1e-9), 1) + 0.004
        for shares in (first, second)
    )
    return np.log(one / other)[bins]
