"""Closed surfaces of any topology, by marching cubes."""

import numpy as np

from mreps.imaging.boundary import smooth_sides
from mreps.imaging.masks import padded, tight
from mreps.imaging.surface import Surface
from mreps.imaging.volume import Volume


def zero_level(field: Volume) -> Surface:
    """Return the boundary of a field's positive part, which must not touch the grid's edge."""
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D

    image, cubes = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(*field.grid.shape)
    image.GetPointData().SetScalars(numpy_to_vtk(field.array.ravel("F"), deep=True))
    cubes.SetInputData(image)
    cubes.SetValue(0, 0.0)
    cubes.ComputeNormalsOff()
    cubes.Update()
    mesh = cubes.GetOutput()
    triangles = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray()).reshape(-1, 3).copy()
    return Surface(vtk_to_numpy(mesh.GetPoints().GetData()), triangles).transformed(field.index_to_world)


def surface_of(mask: Volume) -> Surface | None:
    """Return a smooth surface that has just the mask's voxel centres inside it; None if there are none."""
    if not (occupied := tight(mask)):
        return None
    room = padded(occupied, np.full((3, 2), 2))
    return zero_level(room.with_array(smooth_sides(room.array)[0]))
