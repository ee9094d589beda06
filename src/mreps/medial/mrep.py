"""A discrete m-rep and the boundary that it implies (Pizer et al., 3.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mreps.base.arrays import Array, dot, freeze, norm, unit
from mreps.base.errors import InputError
from mreps.imaging.boundary import Boundary
from mreps.imaging.surface import Surface
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Volume
from mreps.medial.figure import Figure
from mreps.medial.mesh import Mesh, mesh_of
from mreps.medial.union import Union


@dataclass(frozen=True, eq=False)
class MRep:
    """Medial atoms in LPS millimetres. `medial.figure` says how the arrays give the spokes."""

    figure: Figure
    hubs: Array  # (atoms, 3)
    directions: Array  # (atoms, 2, 3), unit vectors
    lengths: Array  # positive; a slab's radii and then its crests, or one for each spoke of a tube

    def __post_init__(self) -> None:
        freeze(self, "hubs", "directions", "lengths", dtype=float)
        atoms = self.figure.atoms
        for name, shape in (
            ("hubs", (atoms, 3)),
            ("directions", (atoms, 2, 3)),
            ("lengths", (self.figure.lengths,)),
        ):
            values = getattr(self, name)
            if values.shape != shape or not np.isfinite(values).all():
                raise InputError(f"This m-rep's {name} must be finite numbers of shape {shape}.")
        if self.lengths.min() <= 0 or np.abs(norm(self.directions) - 1).max() > 1e-3:
            raise InputError("An m-rep's lengths must be positive, and its directions unit vectors.")

    @classmethod
    def reaching(cls, figure: Figure, hubs: Array, tips: Array) -> "MRep":
        """Return the m-rep with these hubs whose spokes come nearest to these tips."""
        wiring = figure.wiring
        spokes = tips - hubs[wiring.spoke_atom]
        lengths = np.bincount(wiring.spoke_length, norm(spokes)) / np.bincount(wiring.spoke_length)
        return cls(figure, hubs, figure.directions_for(unit(spokes)), lengths)

    @classmethod
    def joined(cls, parts: "Sequence[MRep]") -> "MRep":
        """Return the m-rep of a host and its subfigures, each given alone."""
        if len(parts) == 1:
            return parts[0]
        figure = replace(parts[0].figure, subfigures=tuple(part.figure for part in parts[1:]))
        arrays = zip(*((part.hubs, part.directions, part.lengths) for part in parts), strict=True)
        return cls(figure, *map(np.concatenate, arrays))

    @property
    def parts(self) -> "tuple[MRep, ...]":
        """The host alone, and then each subfigure."""
        return self._parts if self.figure.subfigures else (self,)

    @cached_property
    def _parts(self) -> "tuple[MRep, ...]":
        split = self.figure.split
        arrays = split(self.hubs, "atoms"), split(self.directions, "atoms"), split(self.lengths, "lengths")
        return tuple(map(MRep, self.figure.parts, *arrays))

    @property
    def mesh(self) -> Mesh:
        return mesh_of(self.figure)

    @cached_property
    def spoke_directions(self) -> Array:
        return self.figure.spoke_directions(self.directions)

    @property
    def spoke_lengths(self) -> Array:
        return self.lengths[self.figure.wiring.spoke_length]

    @property
    def spoke_hubs(self) -> Array:
        return self.hubs[self.figure.wiring.spoke_atom]

    @cached_property
    def tips(self) -> Array:
        return self.spoke_hubs + self.spoke_lengths[:, None] * self.spoke_directions

    @cached_property
    def handles(self) -> Array:
        """The tips and then the hubs: the points that fix an m-rep."""
        return np.concatenate([self.tips, self.hubs])

    @cached_property
    def radii(self) -> Array:
        """(atoms,) each atom's mean spoke length, without a crest or an end spoke."""
        wiring = self.figure.wiring
        owners = wiring.spoke_atom[wiring.sides]
        return np.bincount(owners, self.spoke_lengths[wiring.sides]) / np.bincount(owners)

    @cached_property
    def implied(self) -> Surface:
        """The boundary that each figure implies, on `mesh`: a vertex is the same place in every case."""
        return Surface(self.mesh.spread(self.tips), self.mesh.triangles)

    @cached_property
    def coarse(self) -> Surface:
        """The first quarter of those vertices, on `mesh.coarse`: enough for most steps of a fit."""
        return Surface(self.mesh.coarse.spread(self.tips), self.mesh.coarse.triangles)

    @cached_property
    def crossings(self) -> Array:
        """(k, 2) the triangles of `implied` that cut each other."""
        return self.mesh.crossings(self.implied)

    @cached_property
    def _union(self) -> Union:
        return Union(self.figure.parts, tuple(part.implied for part in self.parts))

    @cached_property
    def surface(self) -> Surface:
        """The organ's one boundary. That of a single figure is `implied`; several make a new mesh."""
        return self._union.surface() if self.figure.subfigures else self.implied

    def signed_distance(self, grid: Grid, reach_mm: float, vertices: Array | None = None) -> Volume:
        """Return the distance in mm to the boundary at each voxel, positive inside, clipped to the reach.

        Any `vertices` stand in for those of `implied`.
        """
        if vertices is None:
            return self._union.signed_distance(grid, reach_mm)
        pairs = zip(self.parts, self.mesh.parts, strict=True)
        moved = tuple(Surface(vertices[own], part.mesh.triangles) for part, own in pairs)
        return Union(self.figure.parts, moved).signed_distance(grid, reach_mm)

    def inside(self, grid: Grid) -> Array:
        """Return the voxels within the coarse boundary."""
        return self._union.combined(np.where(part.coarse.fill(grid).array, 1, -1) for part in self.parts) > 0

    @cached_property
    def volume_mm3(self) -> float:
        """That within the coarse boundary, which is far quicker to find than `surface`'s."""
        own = self.coarse_boundary
        return float(own.areas @ dot(own.points - own.points.mean(axis=0), own.normals) / 3)

    @cached_property
    def outward(self) -> Array:
        """(vertices,) 1 where `implied` faces out of the organ, -1 where it faces in, 0 where hidden."""
        return (
            np.array([-1 if part.indentation else 1 for part in self.figure.parts])[self.mesh.owners[0]]
            * self.exposed
        )

    @cached_property
    def exposed(self) -> Array:
        """(vertices,) whether each of `implied` is on the organ's boundary, not within another figure."""
        return self._exposed(self.implied, self.mesh)

    @cached_property
    def boundary(self) -> Boundary:
        """The exposed vertices, with normals that point out of the organ."""
        return self._boundary(self.implied, self.mesh, self.exposed)

    @cached_property
    def coarse_exposed(self) -> Array:
        return self._exposed(self.coarse, self.mesh.coarse)

    @cached_property
    def coarse_boundary(self) -> Boundary:
        return self._boundary(self.coarse, self.mesh.coarse, self.coarse_exposed)

    def _exposed(self, surface: Surface, mesh: Mesh) -> Array:
        if not self.figure.subfigures:
            return np.ones(len(surface.vertices), bool)
        union = Union(self.figure.parts, tuple(part.coarse for part in self.parts))
        return union.exposed(surface.vertices, mesh.owners[0])

    def _boundary(self, surface: Surface, mesh: Mesh, exposed: Array) -> Boundary:
        if not self.figure.subfigures:
            return Boundary.of_surface(surface)
        signs = np.array([-1 if part.indentation else 1 for part in self.figure.parts])[mesh.owners[0], None]
        normals, areas = (signs * surface.normals)[exposed], surface.areas[exposed]
        return Boundary(surface.vertices[exposed], normals, areas, np.ones(len(areas)))

    @property
    def leans_deg(self) -> Array:
        """The angle of each exposed spoke from the boundary's normal at its tip."""
        tips = slice(self.figure.spokes)
        cosines = dot(self.spoke_directions, self.implied.normals[tips])[self.exposed[tips]]
        return np.degrees(np.arccos(cosines.clip(-1, 1)))

    @cached_property
    def size_mm(self) -> float:
        """The root mean square distance of the tips from their centre."""
        return float(np.sqrt(self.tips.var(axis=0).sum()))

    def warped(self, warp: Callable[[Array], Array]) -> "MRep":
        """Return the m-rep nearest to this one's image under a map of points. It may be illegal."""
        return MRep.reaching(self.figure, warp(self.hubs), warp(self.tips))

    def transformed(self, old_to_new: Array) -> "MRep":
        """Return the image under a 4 x 4 affine map, which is exact for a similarity.

        In a mirror image the spokes are renumbered, so that the boundary still faces outward.
        """
        tips = self.tips[self.figure.wiring.mirror] if np.linalg.det(old_to_new) < 0 else self.tips
        return MRep.reaching(self.figure, apply(old_to_new, self.hubs), apply(old_to_new, tips))
