"""The tangent space at an m-rep: exp, log, the geodesic distance and derivatives.

A tangent vector holds the hubs' shifts, then two numbers for each unit vector's turn, then the log
ratios of the lengths. Turns and ratios are multiplied by the spoke length (Pizer et al., 3.1), so every
number is a motion of a spoke's end in millimetres and the geodesic distance is the vector's norm.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from mreps.base.arrays import Array, dot, norm, perpendiculars, unit
from mreps.medial.mrep import MRep


@dataclass(frozen=True, eq=False)
class Chart:
    """Coordinates for the m-reps of one figure, about `origin`."""

    origin: MRep

    @property
    def dimension(self) -> int:
        return 7 * self.origin.figure.atoms + self.origin.figure.lengths

    @cached_property
    def atom_of(self) -> Array:
        """The atom to which each coordinate belongs."""
        figure = self.origin.figure
        atoms, owners = np.arange(figure.atoms), np.empty(figure.lengths, int)
        owners[figure.wiring.spoke_length] = figure.wiring.spoke_atom
        return np.concatenate([np.repeat(atoms, 3), np.repeat(atoms, 4), owners])

    @property
    def parts(self) -> "tuple[Chart, ...]":
        """The chart of each figure alone."""
        return self._parts if self.origin.figure.subfigures else (self,)

    @cached_property
    def _parts(self) -> "tuple[Chart, ...]":
        return tuple(map(Chart, self.origin.parts))

    @cached_property
    def columns(self) -> tuple[Array, ...]:
        """The coordinates of each figure, in the order of its own chart."""
        figure = self.origin.figure
        return tuple(
            np.flatnonzero(np.isin(self.atom_of, atoms))
            for atoms in figure.split(np.arange(figure.atoms), "atoms")
        )

    @cached_property
    def shares(self) -> Array:
        """Each figure's share of their areas, by which its own terms count."""
        areas = np.array([part.coarse.areas.sum() for part in self.origin.parts])
        return areas / areas.sum()

    @cached_property
    def _turn_axes(self) -> Array:
        """(atoms, 2, 2, 3): the turn, in radians, that each turning coordinate stands for."""
        return perpendiculars(self.origin.directions) / self.origin.radii[:, None, None, None]

    def _split(self, vector: Array) -> tuple[Array, Array, Array]:
        atoms = self.origin.figure.atoms
        turns = np.einsum("adk,adki->adi", vector[3 * atoms : 7 * atoms].reshape(-1, 2, 2), self._turn_axes)
        return vector[: 3 * atoms].reshape(-1, 3), turns, vector[7 * atoms :] / self.origin.lengths

    def exp(self, vector: Array) -> MRep:
        origin, (shifts, turns, ratios) = self.origin, self._split(vector)
        angles = norm(turns)[..., None]
        directions = np.cos(angles) * origin.directions + np.sinc(angles / np.pi) * turns
        return MRep(origin.figure, origin.hubs + shifts, directions, origin.lengths * np.exp(ratios))

    def log(self, model: MRep) -> Array:
        origin = self.origin
        turning = (
            dot(self._turn_axes, self._turns_to(model)[:, :, None]) * self.origin.radii[:, None, None] ** 2
        )
        stretches = origin.lengths * np.log(model.lengths / origin.lengths)
        return np.concatenate([(model.hubs - origin.hubs).ravel(), turning.ravel(), stretches])

    def _turns_to(self, model: MRep) -> Array:
        cosines = dot(self.origin.directions, model.directions)[..., None]
        aside = model.directions - cosines * self.origin.directions
        return unit(aside) * np.arctan2(norm(aside)[..., None], cosines)

    def strains(self, step: Array) -> Array:
        """Return each atom's largest turn (radians) or log length ratio in a step."""
        _, turns, ratios = self._split(step)
        strains = norm(turns).max(axis=1)
        np.maximum.at(strains, self.atom_of[-len(ratios) :], np.abs(ratios))
        return strains

    def jacobian(self, model: MRep) -> sparse.csr_array:
        """Return the derivative by the coordinates of `model.handles.T.ravel()`: all x, all y, all z."""
        turns = self._turns_to(model)
        figure, wiring = model.figure, model.figure.wiring
        angles, heading = norm(turns)[..., None, None], unit(turns)[:, :, None]
        sinc, along = np.sinc(angles / np.pi), dot(self._turn_axes, heading)[..., None]
        curl = (np.cos(angles) - sinc) * heading - np.sin(angles) * self.origin.directions[:, :, None]
        swings = (sinc * self._turn_axes + along * curl)[wiring.spoke_atom]
        by_turn = (figure.spoke_derivatives(model.directions) @ swings.mT).transpose(2, 0, 1, 3)
        by_length = model.spoke_directions.T / self.origin.spoke_lengths
        values = np.zeros(self._movers.shape)
        values[..., 0] = 1
        values[:, : figure.spokes, 1:5] = by_turn.reshape(3, -1, 4)
        values[:, : figure.spokes, 5] = by_length
        values[:, : figure.spokes, 1:] *= model.spoke_lengths[:, None]
        used = values != 0
        starts = np.append(0, np.cumsum(used.sum(axis=2)))
        return sparse.csr_array((values[used], self._movers[used], starts), (len(starts) - 1, self.dimension))

    def tip_motions(self, vectors: Array) -> Array:
        """Return (k, spokes, 3): how far tangent vectors (k, dimension) move the tips, to first order."""
        motions = (self.jacobian(self.origin) @ vectors.T).reshape(3, len(self.origin.handles), len(vectors))
        return motions[:, : self.origin.figure.spokes].T

    @cached_property
    def _movers(self) -> Array:
        """(3, handles, 6): the coordinates that can move each handle along each axis."""
        figure = self.origin.figure
        atoms = np.concatenate([figure.wiring.spoke_atom, np.arange(figure.atoms)])
        columns = np.full((3, len(atoms), 6), 7 * figure.atoms)
        columns[..., 0] = 3 * atoms + np.arange(3)[:, None]
        columns[..., 1:5] = 3 * figure.atoms + 4 * atoms[:, None] + np.arange(4)
        columns[:, : figure.spokes, 5] += figure.wiring.spoke_length
        return columns

    @cached_property
    def pull(self) -> Array:
        """(dimension, 3, handles): the tangent vector that best follows small motions of the handles."""
        jacobian = self.jacobian(self.origin)
        normal = (jacobian.T @ jacobian).toarray() + 1e-6 * np.eye(self.dimension)
        inverse = np.zeros_like(normal)
        for atom in range(self.origin.figure.atoms):  # no handle depends on two atoms
            own = np.ix_(*[np.flatnonzero(self.atom_of == atom)] * 2)
            inverse[own] = np.linalg.inv(normal[own])
        return (jacobian @ inverse).T.reshape(self.dimension, 3, -1)


def distance(first: MRep, second: MRep) -> float:
    """Return the geodesic distance in mm, with spoke lengths taken halfway between the two."""
    chart = Chart(first)
    halfway = Chart(chart.exp(chart.log(second) / 2))
    return float(np.linalg.norm(halfway.log(second) - halfway.log(first)))
