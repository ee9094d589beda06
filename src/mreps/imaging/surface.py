"""A closed triangle mesh, and the voxels inside it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from mreps.base.arrays import Array, dot, freeze, norm, unit
from mreps.imaging.raster import inside_triangles
from mreps.imaging.transforms import apply
from mreps.imaging.volume import Grid, Volume


@dataclass(frozen=True, eq=False)
class Surface:
    vertices: Array  # (n, 3)
    triangles: Array  # (m, 3), anticlockwise seen from outside

    def __post_init__(self) -> None:
        freeze(self, "vertices", dtype=float)
        freeze(self, "triangles", dtype=np.int64)

    @cached_property
    def area_vectors(self) -> Array:
        """Each triangle's outward normal, as long as its area."""
        a, b, c = self.vertices.take(self.triangles.T, axis=0)
        return np.cross(b - a, c - a) / 2

    @cached_property
    def _vertex_vectors(self) -> Array:
        corners, count = self.triangles.ravel(), len(self.vertices)
        return np.column_stack(
            [np.bincount(corners, each.repeat(3), count) for each in self.area_vectors.T / 3]
        )

    @cached_property
    def normals(self) -> Array:
        """Outward unit normals at the vertices."""
        return unit(self._vertex_vectors)

    @cached_property
    def areas(self) -> Array:
        """The area that each vertex stands for, in mm²."""
        return norm(self._vertex_vectors)

    @property
    def volume_mm3(self) -> float:
        return float(dot(self.vertices - self.vertices.mean(axis=0), self._vertex_vectors).sum() / 3)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.vertices, 32, compact_nodes=False, balanced_tree=False)

    def heights(self, points: Array) -> tuple[Array, Array]:
        """Return the points' signed distances, negative inside, and the vertex nearest to each."""
        vertices = self.tree.query(points)[1]
        return self.heights_over(points, vertices), vertices

    def heights_over(self, points: Array, vertices: Array, coarseness: float = 1.0) -> Array:
        """Return the signed distances from small discs about these vertices, wider if they are few."""
        away = points - self.vertices.take(vertices, axis=0)
        height = dot(away, self.normals.take(vertices, axis=0))
        aside = np.sqrt(np.maximum(dot(away, away) - height**2, 0)) - coarseness * np.sqrt(
            self.areas[vertices]
        )
        return np.copysign(np.hypot(height, np.maximum(aside, 0)), height)

    def offset(self, heights: Array) -> "Surface":
        """Return the surface with each vertex moved along its normal."""
        return Surface(self.vertices + heights[:, None] * self.normals, self.triangles)

    def transformed(self, matrix: Array) -> "Surface":
        mirrored = np.linalg.det(matrix) < 0
        return Surface(apply(matrix, self.vertices), self.triangles[:, :: -1 if mirrored else 1])

    def polydata(self) -> Any:
        """Return the mesh as a new vtkPolyData."""
        from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray
        from vtkmodules.vtkCommonCore import vtkPoints
        from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

        mesh, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
        points.SetData(numpy_to_vtk(self.vertices, deep=True))
        cells.SetData(3, numpy_to_vtkIdTypeArray(self.triangles.ravel(), deep=True))
        mesh.SetPoints(points)
        mesh.SetPolys(cells)
        return mesh

    def fill(self, grid: Grid) -> Volume:
        """Return the mask of the voxels whose centres lie inside, on the whole of `grid`."""
        corners = grid.index(self.vertices).take(self.triangles, axis=0)
        return Volume(inside_triangles(corners, grid.shape), grid.index_to_world)
