"""Linear elasticity on a lattice whose faces are held: where the body rests under springs.

Poisson's ratio is 0, since organs fill and empty.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from mreps.base.arrays import Array
from mreps.mechanics.fields import INNER

BENDING = 16.0  # cells²: the stiffness against changes of strain, which keeps a spring from making a spike
_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))


@dataclass(frozen=True, eq=False)
class Springs:
    """Each pulls one place of the body along one direction. Lengths are in cells."""

    places: sparse.csr_array  # (n, nodes), from `fields.interpolation`
    directions: Array  # (n, 3)
    wanted: Array  # (n,) the change that each wants of displacement · direction
    weights: Array  # (n,)

    def on_nodes(self) -> Array:
        """Return (nodes, 9): the forces, and then the six distinct entries of the stiffness."""
        pulls = (self.directions * self.weights[:, None]).T
        columns = [*(pulls * self.wanted), *(pulls[a] * self.directions[:, b] for a, b in _PAIRS)]
        return self.places.T @ np.stack(columns, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Body:
    modulus: Array  # (i, j, k) of shear, 1 in soft tissue

    @cached_property
    def _strides(self) -> tuple[int, int, int]:
        return self.modulus[0].size, self.modulus.shape[2], 1

    @cached_property
    def _free(self) -> Array:
        free = np.zeros(self.modulus.shape, np.float32)
        free[INNER] = 1
        return free.ravel()

    def forces(self, shifts: Array) -> Array:
        """Return the slope of the strain energy at displacements (3, nodes). Rigid motions have none."""
        end = shifts.shape[1] - self._strides[0]
        modulus, forces = self.modulus.ravel()[:end], np.zeros_like(shifts)
        slopes = [shifts[:, stride : end + stride] - shifts[:, :end] for stride in self._strides]

        def push(component: int, axis: int, stress: Array) -> None:
            forces[component, :end] -= stress
            forces[component, self._strides[axis] : end + self._strides[axis]] += stress

        for axis in range(3):
            push(axis, axis, 2 * modulus * slopes[axis][axis])
        for a, b in combinations(range(3), 2):
            shear = modulus * (slopes[a][b] + slopes[b][a])
            push(a, b, shear)
            push(b, a, shear)
        return forces + BENDING * self._laplacian(self._free * self._laplacian(shifts))

    def _laplacian(self, values: Array) -> Array:
        total = -6 * values
        for stride in self._strides:
            total[:, stride:] += values[:, :-stride]
            total[:, :-stride] += values[:, stride:]
        return total

    def settled(self, field: Array, springs: list[Springs], steps: int) -> Array:
        """Return the field after so many steps of conjugate gradients towards rest."""
        pulls = np.ascontiguousarray(np.sum([one.on_nodes() for one in springs], axis=0).T)
        xx, yy, zz, xy, xz, yz = pulls[3:]
        held = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
        modulus = self.modulus.ravel()
        round_about = 3 * modulus + sum(np.roll(modulus, stride) for stride in self._strides)
        scale = self._free / (pulls[3:6] + 4 / 3 * round_about + 42 * BENDING)
        shifts = field.reshape(3, -1).copy()
        residual = pulls[:3] - self.forces(shifts)
        direction, before = np.zeros_like(shifts), 1.0
        for _ in range(steps):
            scaled = scale * residual
            if (size := float(np.vdot(residual, scaled))) < 1e-12:
                break
            direction, before = scaled + size / before * direction, size
            response = self.forces(direction) + np.einsum("abn,bn->an", held, direction)
            stride = size / float(np.vdot(direction, response))
            shifts += stride * direction
            residual -= stride * response
        return shifts.reshape(field.shape)
