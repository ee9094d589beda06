"""How the atoms and spokes of a slab or a tube are connected.

An atom is a hub, two unit vectors and some lengths.

In a slab, the vectors are the two spokes, which share a length. An edge atom has a third spoke that
bisects them, with a length of its own. Spokes are numbered top, bottom, crest.

In a tube, the vectors are the axis and the first spoke; turning that about the axis gives a cone of
`cols` spokes. Each has its own length, so sections need not be round. The two end atoms have one
more spoke, along the axis. Spokes are numbered ring by ring, then those two.

A host may have subfigures (Pizer et al., 5.4). Their atoms, spokes and lengths follow its own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, wraps
from typing import Literal

import numpy as np
from scipy.linalg import block_diag

from mreps.base.arrays import Array, dot, norm, unit
from mreps.base.errors import InputError

Kind = Literal["slab", "tube"]
MOST_SPOKES = 600  # of one figure
MOST_FIGURES = 8


@dataclass(frozen=True)
class Wiring:
    """The constant index arrays of a figure, which hide a slab from a tube."""

    spoke_atom: Array  # (spokes,) the atom that each spoke leaves
    spoke_length: Array  # (spokes,) its place among the m-rep's lengths
    cells: Array  # (spokes - 2, 4) quads of spokes that close the boundary
    sheet: Array  # (k, 4) quads of atoms; none in a tube
    links: Array  # (k, 2) neighbouring atoms
    rim: Array  # the atoms that have a crest or an end spoke
    sides: Array  # (spokes,) whether a spoke is neither of those, so that it measures thickness
    bisected: Array  # (crests, 2) the spokes that each crest bisects
    bends: Array  # (k, atoms) second differences along the grid
    mirror: Array  # (spokes,) the spoke that each becomes in a mirror image


def _by_figure(
    count: str,
) -> Callable[[Callable[["Figure", Array], Array]], Callable[["Figure", Array], Array]]:
    """Extend a method of one figure, on an array with a row for each of its atoms or spokes, to several."""

    def extend(method: Callable[["Figure", Array], Array]) -> Callable[["Figure", Array], Array]:
        @wraps(method)
        def extended(figure: "Figure", rows: Array) -> Array:
            if not figure.subfigures:
                return method(figure, rows)
            return np.concatenate(list(map(method, figure.parts, figure.split(rows, count))))

        return extended

    return extend


@dataclass(frozen=True)
class Figure:
    """A slab of rows x cols atoms, or a tube of `rows` atoms with `cols` spokes each, and its subfigures.

    The organ is the host and the protrusions, less the indentations. A separate piece is a protrusion that
    does not touch the host, and a cavity is an indentation that does not. Counts include the subfigures'.
    """

    kind: Kind
    rows: int
    cols: int
    indentation: bool = False
    subfigures: "tuple[Figure, ...]" = ()

    def __post_init__(self) -> None:
        ring = self.kind == "tube"
        spokes = self.rows * self.cols + 2 if ring else 2 * (self.rows + 1) * (self.cols + 1) - 6
        if min(self.rows, self.cols) < 3 or spokes > MOST_SPOKES or (ring and self.cols % 2):
            raise InputError(
                f"A {self.rows} x {self.cols} {self.kind} is no m-rep: it needs at least 3 x 3, "
                f"at most {MOST_SPOKES} spokes and, in a tube, an even number in each cone."
            )
        if self.subfigures and (
            self.indentation
            or len(self.subfigures) >= MOST_FIGURES
            or any(one.subfigures for one in self.subfigures)
        ):
            raise InputError(
                f"An m-rep is one host, which is no indentation, and up to {MOST_FIGURES - 1} subfigures."
            )

    def __str__(self) -> str:
        dents = sum(one.indentation for one in self.subfigures)
        counts = (len(self.subfigures) - dents, "protrusion"), (dents, "indentation")
        others = " and ".join(f"{count} {word}{'s' * (count > 1)}" for count, word in counts if count)
        return f"{self.rows} x {self.cols} {self.kind}" + (f" with {others}" if others else "")

    @cached_property
    def parts(self) -> "tuple[Figure, ...]":
        """The host alone, and then each subfigure."""
        return (replace(self, subfigures=()), *self.subfigures)

    @property
    def solids(self) -> int:
        """How many figures are no indentations: the most pieces that the organ can have."""
        return sum(not part.indentation for part in self.parts)

    def split(self, rows: Array, count: str) -> list[Array]:
        """Return each part's rows of an array that has one for each of the "atoms", "spokes" or "lengths"."""
        return np.split(rows, np.cumsum([getattr(part, count) for part in self.parts[:-1]], dtype=int))

    @property
    def wiring(self) -> Wiring:
        if self.subfigures:
            return _joined(self.parts)
        return (_slab if self.kind == "slab" else _tube)(self.rows, self.cols)

    @property
    def atoms(self) -> int:
        return self.wiring.bends.shape[1]

    @property
    def spokes(self) -> int:
        return len(self.wiring.spoke_atom)

    @property
    def lengths(self) -> int:
        return int(self.wiring.spoke_length[-1]) + 1

    @property
    def links(self) -> Array:
        return self.wiring.links

    @property
    def sheet(self) -> Array:
        return self.wiring.sheet

    @_by_figure("atoms")
    def spoke_directions(self, directions: Array) -> Array:
        """Return the unit spokes (spokes, 3) of atoms with these two vectors each, (atoms, 2, 3)."""
        first, second = directions[:, 0], directions[:, 1]
        if self.kind == "slab":
            return np.concatenate([first, second, unit((first + second)[self.wiring.rim])])
        cones = self._turns(first) @ second[:, None, :, None]
        return np.concatenate([cones.reshape(-1, 3), -first[:1], first[-1:]])

    @_by_figure("atoms")
    def spoke_derivatives(self, directions: Array) -> Array:
        """Return (spokes, 2, 3, 3): the derivative of each unit spoke by its atom's two vectors."""
        first, second, atoms = directions[:, 0], directions[:, 1], self.atoms
        slopes = np.zeros((self.spokes, 2, 3, 3))
        if self.kind == "slab":
            both = (first + second)[self.wiring.rim]
            slopes[:atoms, 0] = slopes[atoms : 2 * atoms, 1] = np.eye(3)
            across = np.eye(3) - _outer(unit(both), unit(both))
            slopes[2 * atoms :] = (across / norm(both)[:, None, None])[:, None]
            return slopes
        cos, sin = self._phases()
        along = dot(first, second)[:, None, None] * np.eye(3) + _outer(first, second)
        slopes[:-2, 0] = ((1 - cos) * along[:, None] - sin * _crossing(second)[:, None]).reshape(-1, 3, 3)
        slopes[:-2, 1] = self._turns(first).reshape(-1, 3, 3)
        slopes[-2, 0], slopes[-1, 0] = -np.eye(3), np.eye(3)
        return slopes

    @_by_figure("spokes")
    def directions_for(self, spokes: Array) -> Array:
        """Return the atoms' vectors whose spokes come nearest to these unit ones."""
        if self.kind == "slab":
            return np.stack([spokes[: self.atoms], spokes[self.atoms : 2 * self.atoms]], axis=1)
        cones = spokes[:-2].reshape(self.rows, self.cols, 3)
        axes = unit(np.cross(cones, np.roll(cones, -1, axis=1)).sum(axis=1))
        return np.stack([axes, unit(np.einsum("akij,aki->aj", self._turns(axes), cones))], axis=1)

    def _phases(self) -> tuple[Array, Array]:
        angles = (2 * np.pi * np.arange(self.cols) / self.cols)[:, None, None]
        return np.cos(angles), np.sin(angles)

    def _turns(self, axes: Array) -> Array:
        """Return (atoms, cols, 3, 3): the rotations that carry each first spoke round its cone."""
        cos, sin = self._phases()
        return cos * np.eye(3) + sin * _crossing(axes)[:, None] + (1 - cos) * _outer(axes, axes)[:, None]


def require_figures(count: int) -> None:
    if not 1 <= count <= MOST_FIGURES:
        raise InputError(f"An organ may have from 1 to {MOST_FIGURES} figures, not {count}.")


def _outer(a: Array, b: Array) -> Array:
    return a[:, :, None] * b[:, None]


def _crossing(vectors: Array) -> Array:
    """Return the matrices of x -> vector × x."""
    return np.cross(np.eye(3), vectors[:, None])


def _quads(at: Array) -> Array:
    return np.stack([at[:-1, :-1], at[1:, :-1], at[1:, 1:], at[:-1, 1:]], axis=-1).reshape(-1, 4)


def _band(*rings: Array) -> Array:
    """Return the quads between successive closed rings of spokes."""
    stacked = np.stack(rings)
    return _quads(np.column_stack([stacked, stacked[:, 0]]))


def _bends(rows: int, cols: int) -> Array:
    at = np.eye(rows * cols).reshape(rows, cols, -1)
    changes = np.diff(at, 2, 0), np.diff(at, 2, 1), np.diff(np.diff(at, 1, 0), 1, 1)
    return np.concatenate([change.reshape(-1, rows * cols) for change in changes])


@cache
def _joined(parts: tuple[Figure, ...]) -> Wiring:
    def numbered(name: str, count: str) -> Array:
        starts = np.cumsum([0, *(getattr(part, count) for part in parts[:-1])])
        return np.concatenate(
            [getattr(part.wiring, name) + at for part, at in zip(parts, starts, strict=True)]
        )

    return Wiring(
        **{name: numbered(name, "atoms") for name in ("spoke_atom", "sheet", "links", "rim")},
        **{name: numbered(name, "spokes") for name in ("cells", "bisected", "mirror")},
        spoke_length=numbered("spoke_length", "lengths"),
        sides=np.concatenate([part.wiring.sides for part in parts]),
        bends=block_diag(*(part.wiring.bends for part in parts)),
    )


@cache
def _slab(rows: int, cols: int) -> Wiring:
    atoms = np.arange(rows * cols)
    at, count = atoms.reshape(rows, cols), len(atoms)
    rim = np.concatenate([at[:-1, 0], at[-1, :-1], at[:0:-1, -1], at[0, :0:-1]])
    crest, sheet = np.arange(len(rim)), _quads(at)
    links = [np.stack([grid[:-1], grid[1:]], axis=-1).reshape(-1, 2) for grid in (at, at.T)]
    return Wiring(
        spoke_atom=np.concatenate([atoms, atoms, rim]),
        spoke_length=np.concatenate([atoms, atoms, count + crest]),
        cells=np.concatenate([sheet, sheet[:, ::-1] + count, _band(rim, 2 * count + crest, rim + count)]),
        sheet=sheet,
        links=np.concatenate(links),
        rim=rim,
        sides=np.arange(2 * count + len(rim)) < 2 * count,
        bisected=rim[:, None] + [0, count],
        bends=_bends(rows, cols),
        mirror=np.concatenate([atoms + count, atoms, 2 * count + crest]),
    )


@cache
def _tube(rows: int, cols: int) -> Wiring:
    atoms, rings = np.arange(rows), np.arange(rows * cols).reshape(rows, cols)
    fan = (np.arange(0, cols, 2)[:, None] + np.arange(3)) % cols
    caps = [
        np.insert(rings[0][fan[:, ::-1]], 0, rings.size, 1),
        np.insert(rings[-1][fan], 0, rings.size + 1, 1),
    ]
    return Wiring(
        spoke_atom=np.concatenate([np.repeat(atoms, cols), atoms[[0, -1]]]),
        spoke_length=np.arange(rings.size + 2),
        cells=np.concatenate([_band(*rings)[:, ::-1], *caps]),
        sheet=np.empty((0, 4), int),
        links=np.column_stack([atoms[:-1], atoms[1:]]),
        rim=atoms[[0, -1]],
        sides=np.arange(rings.size + 2) < rings.size,
        bisected=np.empty((0, 2), int),
        bends=_bends(rows, 1),
        mirror=np.append(rings[:, -np.arange(cols)], [rings.size, rings.size + 1]),
    )
