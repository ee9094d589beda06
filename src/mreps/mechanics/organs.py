"""How one organ pulls the body: its boundary onto the other day's, and paired points onto their partners."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, norm
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import about, apply
from mreps.imaging.volume import Grid
from mreps.mechanics.elasticity import Springs
from mreps.mechanics.fields import interpolation

SLIDE = 2.5  # how far partners may lie from the plainest pairing, over what that leaves of the shapes' gap
FIRM = 10.0  # how much harder a firm boundary pulls
MOST_POINTS = 1500  # of a boundary, that pull


@dataclass(frozen=True, eq=False)
class Pairs:
    starts: Array  # (n, 3) on the fixed day
    ends: Array  # (n, 3) on the moving day
    areas: Array  # (n,) that each stands for

    def springs(self, lattice: Grid, field: Array, stiffness: float) -> Springs:
        index = lattice.index(self.starts)
        places = interpolation(lattice.shape, np.tile(index, (3, 1)))
        wanted = lattice.index(self.ends) - index - places[: len(index)] @ field.reshape(3, -1).T
        weights = stiffness * np.tile(self.areas, 3) / lattice.spacing[0] ** 2
        return Springs(places, np.eye(3).repeat(len(index), axis=0), wanted.T.ravel(), weights)


@dataclass(frozen=True, eq=False)
class Organ:
    """One organ on two days, in one world."""

    fixed: Surface
    moving: Surface
    atoms: Pairs | None = None  # points of equal object coordinates
    firm: bool = False  # a person has checked both boundaries, so they outweigh the images

    def swapped(self) -> "Organ":
        atoms = self.atoms and Pairs(self.atoms.ends, self.atoms.starts, self.atoms.areas)
        return replace(self, fixed=self.moving, moving=self.fixed, atoms=atoms)

    @cached_property
    def stretch(self) -> Array:
        """The affine map without a turn that matches the two boundaries' centres and second moments."""
        (start, first), (end, second) = moments(self.fixed), moments(self.moving)
        root = linalg.sqrtm(first).real
        linear = np.linalg.solve(root, np.linalg.solve(root, linalg.sqrtm(root @ second @ root).real).T)
        return about(linear, start, end)

    @cached_property
    def corresponds(self) -> bool:
        """Whether the atoms slide along the boundary no further than the change of shape explains.

        Two fits of one shape can number their atoms from opposite ends, or twist about a tube's axis.
        """
        if self.atoms is None:
            return False
        slides = norm(apply(self.stretch, self.atoms.starts) - self.atoms.ends)
        gaps = self.moving.heights(apply(self.stretch, self.fixed.vertices))[0]
        return bool(np.mean(slides**2) <= SLIDE**2 * np.mean(gaps**2) + 1e-6)

    @cached_property
    def pairs(self) -> Pairs:
        """The atoms' pairs if they correspond, and otherwise those of the stretch."""
        if self.atoms and self.corresponds:
            return self.atoms
        return Pairs(self.fixed.vertices, apply(self.stretch, self.fixed.vertices), self.fixed.areas)

    def springs(self, lattice: Grid, field: Array, stiffness: float, shown: tuple[Array, Array]) -> Springs:
        """Pull each boundary onto the nearest part of the other; more weakly beyond a cell's width.

        `shown` says which vertices of each lie within their day's view. The others are guesses.
        """
        cell, fixed, moving = lattice.spacing[0], self.fixed, self.moving
        places = interpolation(lattice.shape, lattice.index(fixed.vertices))
        now = Surface(fixed.vertices + cell * (places @ field.reshape(3, -1).T), fixed.triangles)
        (own, own_areas), (other, other_areas) = _spread(fixed), _spread(moving)
        starts = np.concatenate([own, cKDTree(now.vertices).query(moving.vertices[other])[1]])
        ends = np.concatenate([moving.tree.query(now.vertices[own])[1], other])
        normals = moving.normals[ends]
        gaps = dot(moving.vertices[ends] - now.vertices[starts], normals)
        facing = dot(now.normals[starts], normals).clip(0) * shown[0][starts] * shown[1][ends]
        weights = stiffness * FIRM**self.firm * np.concatenate([own_areas, other_areas]) / 2 / cell**2
        return Springs(places[starts], normals, gaps / cell, weights * facing / np.hypot(1, gaps / cell))


def moments(surface: Surface) -> tuple[Array, Array]:
    """Return the centre and the covariance of the solid within."""
    origin = surface.vertices.mean(axis=0)
    corners = (surface.vertices - origin)[surface.triangles]
    shares, sums = dot(corners[:, 0], surface.area_vectors), corners.sum(axis=1)
    shares = shares / shares.sum()
    centre = shares @ sums / 4
    second = np.einsum("n,nki,nkj->ij", shares, corners, corners) + (sums.T * shares) @ sums
    return origin + centre, second / 20 - np.outer(centre, centre)


def _spread(surface: Surface) -> tuple[Array, Array]:
    """Return some of the vertices, and the area that each then stands for."""
    chosen = np.random.default_rng(0).permutation(len(surface.vertices))[:MOST_POINTS]
    return chosen, surface.areas[chosen] * len(surface.vertices) / len(chosen)
